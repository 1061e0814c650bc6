package router

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/replies"
)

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
		messages.MethodReserve:           r.reserve,
		messages.MethodUnreserve:         r.unreserve,
		messages.MethodReservations:      r.reservations,
		messages.MethodJournalStatus:     r.journal,
		messages.MethodUpgradeJournal:    r.journal,
	}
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
	if r.pauses.Stale(time.Now()) {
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
	_ = r.reply(msg, replies.ErrorHeader(failure), &messages.Reply{RequestID: requestID, Error: failure}) // without NATS, nobody can be told
}

func (r *router) listCells(msg *nats.Msg) {
	reply := messages.CellsReply{DefaultZone: r.DefaultZone}
	for _, c := range r.cells {
		reply.Cells = append(reply.Cells, c.Cell)
	}
	_ = r.reply(msg, nil, reply) // without NATS, nobody can be told
}

func (r *router) notForNodes() *messages.Error {
	return messages.Errorf(messages.InvalidRequest, "%s is a router's subject prefix; a node reports to its own cell's (--subject-prefix). %s", r.Prefix, r.choices())
}

func (r *router) refuseHeartbeat(msg *nats.Msg) { r.fail(msg, "", r.notForNodes()) }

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
