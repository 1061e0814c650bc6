// Package router serves one deployment's subjects for several cells, each of which is a deployment
// of its own. It stores nothing. docs/cells.md says what holds across cells.
package router

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/messages"
)

const (
	// mostWaiting bounds the RPCs that wait for all cells, and also the requests that are relayed to one. It is a worker's default queue_length.
	mostWaiting = 4096
	// otherAccount begins the reply subject that NATS makes for a caller in another account. No client may send a request with it.
	otherAccount = "_R_."
	// mostPendingBytes is what a subscription may hold: as many requests of the largest size as a worker holds.
	mostPendingBytes = 1024 * messages.MaxRequestBytes
)

type router struct {
	*layout
	conn   *nats.Conn
	prefix messages.Prefix
	log    *slog.Logger
	// timeout is how long to wait for a cell's reply.
	timeout time.Duration

	// handledUntil is a time since began. Whatever NATS had sent to the router by then has been handled.
	began        time.Time
	handledUntil atomic.Int64

	subscriptions []*nats.Subscription
	// busy counts the open subscriptions, and the RPCs that wait for cells.
	busy    sync.WaitGroup
	waiting chan struct{}
	refused atomic.Uint64
}

// handler answers one RPC, whose payload is valid, by asking the cells.
type handler func(*call) (any, *messages.Error)

func (r *router) handlers() map[messages.Method]handler {
	return map[messages.Method]handler{
		messages.MethodHosts:             r.hosts,
		messages.MethodClaims:            r.claims,
		messages.MethodAggregates:        r.aggregates,
		messages.MethodInstances:         r.instances,
		messages.MethodRelease:           r.release,
		messages.MethodDescribeInstances: r.describe,
		messages.MethodUpdateAggregates:  r.updateAggregates,
		messages.MethodDeleteAggregate:   r.deleteAggregate,
		messages.MethodUpdateService:     r.updateService,
		messages.MethodDeleteNode:        r.deleteNode,
		messages.MethodJournalStatus:     r.journal,
		messages.MethodUpgradeJournal:    r.journal,
	}
}

// join enters the queue group.
func (r *router) join() error {
	receivers := map[string]nats.MsgHandler{
		r.prefix.RPC(messages.MethodSelectDestinations): r.forward,
		r.prefix.RPC(flags.MethodCells):                 r.listCells,
		r.prefix.Report(">"):                            r.refuseReport,
		r.prefix.Heartbeat(">"):                         func(msg *nats.Msg) { r.fail(msg, "", r.notForNodes()) },
	}
	for method, handle := range r.handlers() {
		receivers[r.prefix.RPC(method)] = func(msg *nats.Msg) { r.serve(method, handle, msg) }
	}
	for subject, receive := range receivers {
		sub, err := r.conn.QueueSubscribe(subject, messages.QueueGroup, func(msg *nats.Msg) {
			// A reply to such a subject would act in the name of a worker or a router.
			if !strings.HasPrefix(msg.Reply, "$") && !r.owns(r.prefix, msg.Reply) {
				receive(msg)
			}
		})
		if err != nil {
			return err
		}
		r.busy.Add(1)
		sub.SetClosedHandler(func(string) { r.busy.Done() })
		if err := sub.SetPendingLimits(-1, mostPendingBytes); err != nil {
			return err
		}
		r.subscriptions = append(r.subscriptions, sub)
	}
	return r.conn.Flush()
}

// leave quits the queue group, and answers what was already sent to this router.
func (r *router) leave() {
	for _, sub := range r.subscriptions {
		_ = sub.Drain() // it fails only with the connection, which ends the subscription too
	}
	ctx, done := context.WithTimeout(context.Background(), 3*r.timeout)
	go func() {
		r.busy.Wait()
		_ = r.conn.FlushWithContext(ctx) // callers retry what is lost
		done()
	}()
	<-ctx.Done()
}

// forward sends a request to its cell. Normally it passes on the caller's reply subject, so the
// router handles one message for each placement, keeps nothing, and is not in the reply's way.
func (r *router) forward(msg *nats.Msg) {
	var request messages.Request
	var to *cell
	refusal := r.admit(msg, &request)
	if refusal == nil {
		to, refusal = r.route(&request)
	}
	if refusal != nil {
		r.refused.Add(1)
		r.fail(msg, request.RequestID, refusal)
		return
	}
	to.routed.Add(1)
	out := nats.Msg{Subject: to.selectSubject, Reply: msg.Reply, Header: msg.Header, Data: msg.Data}
	var err error
	if named := request.RequestedDestination; named != nil && named.Cell == to.Name {
		// A worker would look for that name in its nodes' reports, but every node of this journal is in the cell.
		named.Cell = ""
		out.Data, err = messages.EncodingOf(msg.Data).Marshal(&request)
	}
	switch {
	case err != nil:
	case to.up.Load() && !strings.HasPrefix(msg.Reply, otherAccount):
		err = r.conn.PublishMsg(&out)
	default:
		r.relay(to, msg, out, request.RequestID)
	}
	if err != nil {
		r.fail(msg, request.RequestID, unanswered(to, err))
	}
}

// relay waits for the reply itself. That serves a caller in another account, and one whose cell is
// not up: NATS tells only the sender that nobody listens, so the caller would wait in vain.
func (r *router) relay(to *cell, msg *nats.Msg, out nats.Msg, requestID string) {
	r.background(to.relays, msg, requestID, func() {
		answer, err := r.conn.RequestMsg(&out, r.timeout)
		if err != nil {
			r.fail(msg, requestID, unanswered(to, err))
		} else if msg.Reply != "" {
			_ = r.conn.PublishMsg(&nats.Msg{Subject: msg.Reply, Header: answer.Header, Data: answer.Data}) // the caller retries
		}
	})
}

// serve answers an RPC that is not a request for hosts.
func (r *router) serve(method messages.Method, handle handler, msg *nats.Msg) {
	payload, _ := method.NewPayload()
	if refusal := r.admit(msg, payload); refusal != nil {
		r.fail(msg, "", refusal)
		return
	}
	r.background(r.waiting, msg, "", func() {
		reply, failure := handle(&call{method: method, msg: msg, payload: payload})
		if failure == nil {
			if err := r.reply(msg, nil, reply); err != nil {
				failure = messages.Errorf(messages.Unavailable, "the reply could not be sent: %v", err)
			}
		}
		if failure != nil {
			r.fail(msg, "", failure)
		}
	})
}

// admit reads a payload. It refuses one that may have waited so long that its caller has since tried again and moved on.
func (r *router) admit(msg *nats.Msg, payload any) *messages.Error {
	if err := messages.Unmarshal(msg.Data, payload); err != nil {
		invalid, _ := errors.AsType[*messages.Error](err)
		return invalid
	}
	if r.behind() {
		return messages.Errorf(messages.Unavailable, "the router was paused or is far behind; nothing changed, so retry")
	}
	return nil
}

// background does work that waits for cells, if one of the slots is free.
func (r *router) background(slots chan struct{}, msg *nats.Msg, requestID string, work func()) {
	select {
	case slots <- struct{}{}:
		r.busy.Go(func() {
			work()
			<-slots
		})
	default:
		r.fail(msg, requestID, messages.Errorf(messages.Unavailable, "the router is overloaded, with %d RPCs waiting for cells; nothing changed, so retry later", cap(slots)))
	}
}

func (r *router) reply(msg *nats.Msg, header nats.Header, message any) error {
	data, err := messages.EncodingOf(msg.Data).Marshal(message)
	if err != nil || msg.Reply == "" {
		return err
	}
	return r.conn.PublishMsg(&nats.Msg{Subject: msg.Reply, Header: header, Data: data})
}

// fail replies with an error, and with the headers that a worker's error has.
func (r *router) fail(msg *nats.Msg, requestID string, failure *messages.Error) {
	const longestHeader = 400
	text := strconv.QuoteToASCII(failure.Message)
	header := nats.Header{
		micro.ErrorHeader:     {text[1:min(len(text)-1, longestHeader)]},
		micro.ErrorCodeHeader: {strconv.Itoa(failure.Code.Status())},
	}
	_ = r.reply(msg, header, &messages.Reply{RequestID: requestID, Error: failure}) // without NATS, nobody can be told
}

func (r *router) listCells(msg *nats.Msg) {
	reply := flags.CellsReply{DefaultZone: r.defaultZone}
	for _, c := range r.cells {
		reply.Cells = append(reply.Cells, c.Cell)
	}
	_ = r.reply(msg, nil, reply) // without NATS, nobody can be told
}

func (r *router) notForNodes() *messages.Error {
	return messages.Errorf(messages.InvalidRequest, "%s is a router's subject prefix; a node reports to its own cell's (--subject-prefix). %s", r.prefix, r.choices())
}

// refuseReport answers as JetStream would, since that is what a node expects.
func (r *router) refuseReport(msg *nats.Msg) {
	ack, _ := json.Marshal(map[string]any{"error": map[string]any{"code": http.StatusBadRequest, "description": r.notForNodes().Message}})
	_ = msg.Respond(ack) // the node may have asked for no reply
}

// unanswered is the error for a cell that gave no reply.
func unanswered(c *cell, err error) *messages.Error {
	if errors.Is(err, nats.ErrMaxPayload) {
		return messages.Errorf(messages.InvalidRequest, "payload: is too large for a NATS message to the cell %s", c.Name)
	}
	cause := fmt.Sprint(err)
	if errors.Is(err, nats.ErrNoResponders) {
		cause = "it has no worker"
	}
	return messages.Errorf(messages.Unavailable, "the cell %s does not answer: %s", c, cause)
}
