// Package router serves one deployment's subjects for several cells, each of which is a deployment
// of its own. docs/cells.md says what holds across cells.
package router

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/internal/endpoints"
	"github.com/novasched/novasched/worker/internal/pauses"
	"github.com/novasched/novasched/worker/internal/replies"
)

const (
	// mostWaiting bounds the RPCs that wait for all cells, and also the requests that wait for each one. It is a worker's default queue_length.
	mostWaiting = 4096
	// mostPendingBytes is what a subscription may hold: as many requests of the largest size as a worker holds.
	mostPendingBytes = 1024 * messages.MaxRequestBytes
)

// Options configure a router.
type Options struct {
	// Prefix is the subject prefix that callers use.
	Prefix messages.Prefix
	Cells  []messages.Cell
	// DefaultZone, unless "", gives the cell of a request that names neither a zone nor a cell.
	DefaultZone string
	// Timeout is how long to wait for a cell's reply.
	Timeout time.Duration
	// Domain is the JetStream domain of the routers' stream, or "" for the server's own.
	Domain string
	// HTTP, unless "", is the address of /metrics, /healthz and /readyz.
	HTTP string
	// Connect makes the connection to NATS, with further options that the router needs.
	Connect func(...nats.Option) (*nats.Conn, error)
	Log     *slog.Logger
}

type router struct {
	Options
	*layout
	conn   *nats.Conn
	pauses pauses.Detector

	directory directory
	turns     turns
	marks     marks
	moves     moves

	subscriptions []*nats.Subscription
	// busy counts the open subscriptions, and the RPCs that wait for cells.
	busy sync.WaitGroup
	// waiting holds a token for each RPC that waits for all cells.
	waiting chan struct{}
	refused atomic.Uint64
}

// Run routes until the context ends, and then answers what it holds. A mistake
// in the cells is found before anything connects, and satisfies config.IsMistake.
func Run(ctx context.Context, o Options) error {
	l, err := newLayout(o)
	if err != nil {
		return err
	}
	r := &router{Options: o, layout: l, waiting: make(chan struct{}, mostWaiting)}
	closed := make(chan struct{})
	r.conn, err = o.Connect(
		// Without a buffer, nothing is held through an outage and sent long after its caller gave up.
		nats.ReconnectBufSize(-1),
		nats.ReconnectWait(250*time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		nats.ClosedHandler(func(*nats.Conn) { close(closed) }),
		nats.ErrorHandler(r.natsError),
		nats.ReconnectHandler(func(*nats.Conn) { r.missedMessages() }),
		nats.NoEcho(),
	)
	if err != nil {
		return err
	}
	defer r.conn.Close()
	js, err := jetStream(r.conn, o.Domain)
	if err != nil {
		return err
	}
	r.marks = newMarks(js, o)
	r.moves = newMoves(js, o)
	for _, c := range r.cells {
		c.client = client.New(r.conn, client.WithPrefix(c.prefix), client.WithAttempts(1), client.WithTimeout(r.Timeout))
	}
	if r.workerServesPrefix(ctx) {
		return fmt.Errorf("a worker serves the subject prefix %s, and would get some of the router's requests; "+
			"stop it, or give the router another --subject-prefix", r.Prefix)
	}
	return r.routeUntil(ctx, closed)
}

// routeUntil serves until the context ends or the connection is closed.
func (r *router) routeUntil(ctx context.Context, closed <-chan struct{}) error {
	stopDetector := r.pauses.Start(r.conn)
	defer stopDetector()
	// The cells are still watched while the router answers its last messages.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	if err := r.meetCells(ctx); err != nil {
		return err
	}
	for _, c := range r.cells {
		go every(watching, probeEvery, func() { r.probe(watching, c, false) })
	}
	go r.keepDirectory(watching)
	r.meetDownCells(watching)
	if err := r.join(); err != nil {
		return err
	}
	defer r.leave()
	if r.HTTP != "" {
		server, err := endpoints.Listen(r.HTTP, endpoints.Options{Metrics: r.metrics(), Ready: r.trouble, Log: r.Log})
		if err != nil {
			return err
		}
		defer server.Close()
	}
	r.Log.Info("routing", "subject_prefix", r.Prefix, "cells", len(r.cells), "server", r.conn.ConnectedAddr())
	select {
	case <-ctx.Done():
		return nil
	case <-closed:
		return fmt.Errorf("NATS closed the connection: %w", r.conn.LastError())
	}
}

// meetCells fills the directory from the cells that are up, before the first request is taken.
func (r *router) meetCells(ctx context.Context) error {
	var meeting sync.WaitGroup
	for _, c := range r.cells {
		meeting.Go(func() {
			r.probe(ctx, c, true)
			r.list(ctx, c)
		})
	}
	meeting.Wait()
	if err := r.conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		return fmt.Errorf("this NATS user lacks the router role of docs/cells.md: %w", err)
	}
	return nil
}

// meetDownCells fills the directory from the journals of the cells that could not be listed.
// It waits no longer than for a reply. The reading then goes on while the router serves.
func (r *router) meetDownCells(ctx context.Context) {
	waiting, stopWaiting := context.WithTimeout(ctx, r.Timeout)
	defer stopWaiting()
	var firstTries sync.WaitGroup
	for _, c := range r.cells {
		firstTries.Add(1)
		go r.learnFromJournal(ctx, c, sync.OnceFunc(firstTries.Done))
	}
	go func() {
		firstTries.Wait()
		stopWaiting()
	}()
	<-waiting.Done()
}

// workerServesPrefix says whether RPCs are answered by something that is no router. It
// looks for routers before and after, since one may be starting or stopping just now.
func (r *router) workerServesPrefix(ctx context.Context) bool {
	own := client.New(r.conn, client.WithPrefix(r.Prefix), client.WithTimeout(r.Timeout))
	if len(own.Cells(ctx).Cells) > 0 {
		return false
	}
	_, err := r.conn.Request(r.Prefix.RPC(messages.MethodAggregates), []byte(probe), r.Timeout)
	return err == nil && len(own.Cells(ctx).Cells) == 0
}

// join enters the queue group.
func (r *router) join() error {
	receivers := map[string]nats.MsgHandler{
		r.Prefix.RPC(messages.MethodSelectDestinations): r.forward,
		r.Prefix.RPC(messages.MethodCells):              r.listCells,
		r.Prefix.Report(">"):                            r.refuseReport,
		r.Prefix.Heartbeat(">"):                         r.refuseHeartbeat,
	}
	for method, handle := range r.handlers() {
		receivers[r.Prefix.RPC(method)] = func(msg *nats.Msg) { r.serve(method, handle, msg) }
	}
	for subject, receive := range receivers {
		sub, err := r.conn.QueueSubscribe(subject, messages.QueueGroup, func(msg *nats.Msg) {
			if r.mayReplyTo(msg.Reply) {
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

// mayReplyTo is false for a subject on which a reply would act in the name of a worker or a router.
func (r *router) mayReplyTo(subject string) bool {
	for _, c := range r.cells {
		if replies.Forbidden(c.prefix, subject) {
			return false
		}
	}
	return !replies.Forbidden(r.Prefix, subject)
}

// leave quits the queue group, and answers what was already sent to this router.
func (r *router) leave() {
	for _, sub := range r.subscriptions {
		_ = sub.Drain() // it fails only with the connection, which ends the subscription too
	}
	ctx, done := context.WithTimeout(context.Background(), 3*r.Timeout)
	go func() {
		r.busy.Wait()
		_ = r.conn.FlushWithContext(ctx) // callers retry what is lost
		done()
	}()
	<-ctx.Done()
}
