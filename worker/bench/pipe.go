package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
)

const (
	// patience is how long a reply may take before the run fails.
	patience = time.Minute
	// absence is how long there may be no worker: one that has fallen behind leaves for a moment.
	absence = 3 * time.Second
)

// call is one request.
type call struct {
	subject string
	payload []byte
	// n is for the sender to know its call by.
	n    int
	sent time.Time
	// insist has the call repeated while it gets Unavailable.
	insist bool
}

func noResponders(reply *nats.Msg) bool { return reply.Header.Get("Status") == "503" }

func (c call) worthRepeating(reply *nats.Msg) bool {
	return noResponders(reply) && time.Since(c.sent) < absence || c.insist && errorCode(reply) == "503" && time.Since(c.sent) < patience/2
}

// pipe keeps calls in flight from one goroutine, with one inbox for all replies.
// The load often shares its cores with what it measures, so it must cost little.
type pipe struct {
	conn  *nats.Conn
	width int
}

// run sends what next gives until it gives nothing, ctx ends or answered fails.
// It then awaits the calls in flight, so that none lands after cleaning up.
func (p pipe) run(ctx context.Context, next func() (call, bool), answered func(call, *nats.Msg) error) error {
	inbox, replies := p.conn.NewInbox()+".", make(chan *nats.Msg, 2*p.width)
	subscription, err := p.conn.ChanSubscribe(inbox+"*", replies)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	flying, earlier := make(map[string]call, p.width), p.conn.LastError()
	send := func(replyTo string) {
		err = cmp.Or(err, ctx.Err())
		if err != nil {
			return
		}
		if c, more := next(); more {
			c.sent = time.Now()
			err = p.conn.PublishRequest(c.subject, replyTo, c.payload)
			if err == nil {
				flying[replyTo] = c
			}
		}
	}
	for slot := range p.width {
		send(inbox + strconv.Itoa(slot))
	}
	watchdog := time.NewTicker(time.Second)
	defer watchdog.Stop()
	for len(flying) > 0 {
		select {
		case reply := <-replies:
			c, awaited := flying[reply.Subject]
			if !awaited {
				continue
			}
			if cmp.Or(err, ctx.Err()) == nil && c.worthRepeating(reply) {
				time.Sleep(time.Millisecond)
				err = p.conn.PublishRequest(c.subject, reply.Subject, c.payload)
				if err == nil {
					continue
				}
			}
			delete(flying, reply.Subject)
			if noResponders(reply) {
				err = cmp.Or(err, fmt.Errorf("%w on %s", nats.ErrNoResponders, c.subject))
			} else {
				err = cmp.Or(err, answered(c, reply))
			}
			send(reply.Subject)
		case <-watchdog.C:
			if stalled := p.stalled(flying, earlier); stalled != nil {
				return cmp.Or(err, stalled)
			}
		}
	}
	return err
}

// stalled says why replies will not come. earlier is the connection's error from before the calls.
func (p pipe) stalled(flying map[string]call, earlier error) error {
	if !p.conn.IsConnected() {
		return nats.ErrDisconnected
	}
	if err := p.conn.LastError(); err != nil && !errors.Is(err, earlier) {
		return err // such as a missing permission, which to a call is only silence
	}
	for _, c := range flying {
		if time.Since(c.sent) > patience {
			return fmt.Errorf("no reply on %s within %v", c.subject, patience)
		}
	}
	return nil
}

// each sends count messages, all of which must succeed. A nil message is an empty payload.
func (p pipe) each(ctx context.Context, count int, message func(n int) (subject string, data any)) error {
	var sent int
	var unfit error
	err := p.run(ctx, func() (c call, more bool) {
		if sent == count || unfit != nil {
			return c, false
		}
		var data any
		c.subject, data = message(sent)
		if data != nil {
			c.payload, unfit = messages.MessagePack.Marshal(data)
		}
		sent, c.insist = sent+1, true
		return c, unfit == nil
	}, func(c call, reply *nats.Msg) error {
		if errorCode(reply) != "" || bytes.HasPrefix(reply.Data, []byte(`{"error"`)) { // the second is JetStream's form
			return failure(c, reply)
		}
		return nil
	})
	return cmp.Or(err, unfit)
}

func errorCode(reply *nats.Msg) string { return reply.Header.Get("Nats-Service-Error-Code") }

func failure(c call, reply *nats.Msg) error {
	var outcome messages.Reply
	if messages.Unmarshal(reply.Data, &outcome) == nil && outcome.Error != nil && outcome.Error.Message != "" {
		return fmt.Errorf("%s: %w", c.subject, outcome.Error)
	}
	return fmt.Errorf("%s: unexpected reply %.200q", c.subject, reply.Data)
}
