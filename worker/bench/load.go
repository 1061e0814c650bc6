package bench

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
)

// releaseSize is the most claims that one release ends.
const releaseSize = 256

// load is the callers. Its calls are numbered as the workload's requests are.
type load struct {
	pipe
	*requests
	fleet *fleet
	sent  int
	// pending holds the requests that have or may have a claim, oldest first.
	pending []int
	// releasing holds the requests of each release in flight, under the call's number, which is negative.
	releasing map[int][]int
}

func (l *load) nextRequest() call {
	l.sent++
	return call{subject: l.fleet.prefix.RPC(messages.MethodSelectDestinations), payload: l.payload(l.sent - 1), n: l.sent - 1}
}

func (l *load) release(numbers []int) *messages.Release {
	ids := make([]string, len(numbers))
	for i, n := range numbers {
		ids[i] = l.Instance(n)
	}
	return &messages.Release{InstanceUUIDs: ids}
}

// place measures requests, and releases the oldest claims so that as many stay pending as there are hosts.
func (l *load) place(ctx context.Context, m *meter) error {
	size := min(releaseSize, l.Hosts)
	var unfit error
	err := l.run(ctx, func() (call, bool) {
		if m.over() {
			return call{}, false
		}
		if len(l.pending) < l.Hosts+size {
			m.sent++
			return l.nextRequest(), true
		}
		c := call{subject: l.fleet.prefix.RPC(messages.MethodRelease), n: -1 - l.pending[0]}
		l.releasing[c.n], l.pending = l.pending[:size], l.pending[size:]
		c.payload, unfit = messages.MessagePack.Marshal(l.release(l.releasing[c.n]))
		return c, unfit == nil
	}, func(c call, reply *nats.Msg) error {
		if c.n >= 0 {
			return l.judge(c, reply, m)
		}
		numbers := l.releasing[c.n]
		delete(l.releasing, c.n)
		if errorCode(reply) == "" {
			return nil
		}
		l.pending = append(l.pending, numbers...)
		if errorCode(reply) == "503" {
			return nil
		}
		return failure(c, reply)
	})
	return cmp.Or(err, unfit)
}

// judge tells a reply's outcome without decoding it.
func (l *load) judge(c call, reply *nats.Msg, m *meter) error {
	switch code := errorCode(reply); {
	case code == "" && bytes.Contains(reply.Data, []byte("selections")):
		m.succeeded(time.Since(c.sent))
		l.pending = append(l.pending, c.n)
	case code == "409":
		m.refused++
	case code == "503":
		m.unavailable++
		l.pending = append(l.pending, c.n)
	default:
		return failure(c, reply)
	}
	return nil
}

// populate places instances and has their nodes report them, a round at a time.
func (l *load) populate(ctx context.Context, count int) error {
	l.fleet.progress.Begin("starting instances", count)
	for l.sent < count {
		end, started := min(count, l.sent+2*l.Hosts), running{}
		err := l.run(ctx, func() (call, bool) {
			l.fleet.progress.Set(l.sent)
			if l.sent == end {
				return call{}, false
			}
			c := l.nextRequest()
			c.insist = true
			return c, true
		}, func(c call, answer *nats.Msg) error {
			l.pending = append(l.pending, c.n)
			var reply messages.Reply
			if messages.Unmarshal(answer.Data, &reply) != nil || len(reply.Selections) != 1 {
				return failure(c, answer)
			}
			if host := reply.Selections[0].Host; l.fleet.reports[host] != nil {
				started[host], l.pending = append(started[host], l.request(c.n)), l.pending[:len(l.pending)-1]
			}
			return nil
		})
		if err != nil {
			return err
		}
		if err := l.fleet.confirm(ctx, started); err != nil {
			return err
		}
	}
	return nil
}

// releaseAll ends the claims too that a forced run made on a deployment's own nodes.
func (l *load) releaseAll(ctx context.Context) error {
	chunks := slices.Collect(slices.Chunk(l.pending, releaseSize))
	for _, numbers := range l.releasing {
		chunks = append(chunks, numbers)
	}
	return l.each(ctx, len(chunks), func(n int) (string, any) {
		return l.fleet.prefix.RPC(messages.MethodRelease), l.release(chunks[n])
	})
}

// echo measures the same requests against a responder that only sends them back.
func (l *load) echo(ctx context.Context, responder *nats.Conn, m *meter) error {
	subject := responder.NewInbox()
	subscription, err := responder.Subscribe(subject, func(request *nats.Msg) { _ = request.Respond(request.Data) })
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	if err := responder.Flush(); err != nil {
		return err
	}
	return l.run(ctx, func() (call, bool) {
		if m.over() {
			return call{}, false
		}
		m.sent++
		return call{subject: subject, payload: l.payload(m.sent)}, true
	}, func(c call, _ *nats.Msg) error {
		m.succeeded(time.Since(c.sent))
		return nil
	})
}
