package router

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// The directory learns in two ways. The router overhears what anybody sends to a cell, which
// is before the cell acts on it. And it lists each cell's instances whenever it may have
// missed something, and from time to time, so that it can forget what the cells have forgotten.
const (
	relistEvery = 10 * time.Minute
	// rereadEvery is how often the router tries the journal of a cell that has been down since its start.
	rereadEvery = 5 * time.Second
	// spareEntries is how far the directory may grow, beyond half of its size, before it is renewed early.
	spareEntries = 1 << 20
	// listingPage is the most that a page may hold. A cell cuts it to fit a message.
	listingPage = 10_000
)

// instancesOf returns a request's instances as its cell will name them, or nil if the cell is to make up their ids.
func instancesOf(request *messages.Request) []string {
	if len(request.InstanceUUIDs) > 0 || request.RequestID == "" {
		return request.InstanceUUIDs
	}
	return scheduler.NewJob(request).Request.InstanceUUIDs
}

// overhear subscribes to the RPCs that bring instances into a cell. The router's own messages do not come back to it.
func (r *router) overhear(c *cell) error {
	listeners := map[messages.Method]nats.MsgHandler{
		messages.MethodSelectDestinations: func(msg *nats.Msg) {
			var request messages.Request
			if messages.Unmarshal(msg.Data, &request) == nil {
				r.directory.noteRequest(&request, instancesOf(&request), c)
			}
		},
		messages.MethodDescribeInstances: func(msg *nats.Msg) {
			var described messages.DescribeInstances
			if messages.Unmarshal(msg.Data, &described) == nil {
				r.directory.noteDescriptions(described.Instances, c)
			}
		},
	}
	for method, listen := range listeners {
		sub, err := r.conn.Subscribe(c.prefix.RPC(method), listen)
		if err != nil {
			r.stopOverhearing(c)
			return err
		}
		c.overheard = append(c.overheard, sub)
	}
	return nil
}

// stopOverhearing lets NATS tell a caller at once that nobody serves the cell.
func (r *router) stopOverhearing(c *cell) {
	for _, sub := range c.overheard {
		_ = sub.Unsubscribe() // it fails only with the connection, which ends the subscription too
	}
	c.overheard = nil
}

// missedMessages has every cell listed again.
func (r *router) missedMessages() {
	for _, c := range r.cells {
		c.needsListing.Store(true)
	}
}

// natsError is told of what goes wrong with no call to report it.
func (r *router) natsError(_ *nats.Conn, _ *nats.Subscription, err error) {
	if errors.Is(err, nats.ErrSlowConsumer) {
		r.missedMessages()
	}
	r.Log.Warn("NATS reports an error", "cause", err)
}

// list notes all of a cell's instances, and says whether it could.
func (r *router) list(ctx context.Context, c *cell) bool {
	if !c.up.Load() {
		return false
	}
	c.needsListing.Store(false)
	for row, err := range c.client.Instances(ctx, messages.InstancesQuery{Limit: listingPage}) {
		if err != nil {
			c.needsListing.Store(true)
			r.Log.Warn("a cell's instances could not be listed", "cell", c.Name, "cause", err)
			return false
		}
		r.directory.noteRow(&row, c)
	}
	c.wasListed.Store(true)
	return true
}

// learnFromJournal tries until the router knows what a cell holds. It calls tried after each try.
func (r *router) learnFromJournal(ctx context.Context, c *cell, tried func()) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var warning sync.Once
	every(ctx, rereadEvery, func() {
		defer tried()
		if !c.unknown() {
			stop()
			return
		}
		if err := r.readJournal(ctx, c); err != nil && ctx.Err() == nil {
			warning.Do(func() {
				r.Log.Warn("a cell is down and its journal cannot be read, so requests with ids that it may hold are refused", "cell", c.Name, "cause", err)
			})
		}
	})
}

// readJournal stands in for a listing, since it needs no worker.
func (r *router) readJournal(ctx context.Context, c *cell) error {
	stored, err := fleet.Journal{Conn: r.conn, Prefix: c.prefix, Domain: r.Domain}.Load(ctx, fleet.Options{})
	if err != nil {
		return err
	}
	for rows := range stored.State().FindInstances(messages.InstancesQuery{}, math.MaxInt32) {
		for i := range rows {
			r.directory.noteRow(&rows[i], c)
		}
	}
	c.wasListed.Store(true)
	r.Log.Info("read the journal of a cell that is down", "cell", c.Name)
	return nil
}

// keepDirectory runs until the context ends.
func (r *router) keepDirectory(ctx context.Context) {
	renewedAt := time.Now()
	size := r.directory.size.Load()
	every(ctx, probeEvery, func() {
		renew := time.Since(renewedAt) > relistEvery || r.directory.size.Load() > size+size/2+spareEntries
		var unlisted cellSet
		for _, c := range r.cells {
			if (renew || c.needsListing.Load()) && !r.list(ctx, c) {
				unlisted |= c.bit
			}
		}
		if renew {
			r.directory.forget(unlisted)
			renewedAt = time.Now()
			size = r.directory.size.Load()
		}
	})
}
