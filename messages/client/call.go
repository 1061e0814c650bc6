package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/novasched/novasched/messages"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 2 * time.Second
)

// always and ifUndelivered say after which errors a call may be sent again.
func always(err error) bool { return errors.Is(err, ErrUnavailable) }

func ifUndelivered(err error) bool {
	return errors.Is(err, nats.ErrNoResponders) || errors.Is(err, nats.ErrDisconnected)
}

// call sends an RPC and reads its final reply into reply, unless that is nil.
func (c *Client) call(ctx context.Context, method messages.Method, request, reply any, again func(error) bool) error {
	var header nats.Header
	if messages.MethodOfChange(request) != "" {
		// Every try carries this id, so one that arrives late cannot undo a newer change.
		header = nats.Header{messages.ChangeIDHeader: {c.changePrefix + nuid.Next()}}
	}
	return c.callWithHeader(ctx, method, header, request, reply, again)
}

func (c *Client) callWithHeader(ctx context.Context, method messages.Method, header nats.Header, request, reply any, again func(error) bool) error {
	payload, err := messages.MessagePack.Marshal(request)
	if err != nil {
		return coded(messages.InvalidRequest, "%w", err)
	}
	return c.retry(ctx, again, func() error {
		answer, err := c.exchange(ctx, c.prefix.RPC(method), header, payload)
		if err != nil {
			return err
		}
		return c.readReply(answer, reply)
	})
}

// readReply leaves reply alone when the answer is Unavailable, so that nothing
// of one attempt shows in the reply of the next.
func (c *Client) readReply(answer *nats.Msg, reply any) error {
	if ack, isAck := parseStreamAck(answer.Data); isAck {
		return fmt.Errorf("the JetStream stream %q answered in place of the scheduler, which may have acted all the same: "+
			"no stream may take the subjects %s and %s", ack.Stream, c.prefix.RPC(">"), c.prefix.Heartbeat(">"))
	}
	var outcome struct {
		Error    *messages.Error `json:"error"`
		Warnings []string        `json:"warnings"`
	}
	err := messages.Unmarshal(answer.Data, &outcome)
	if err == nil && reply != nil && (outcome.Error == nil || outcome.Error.Code != messages.Unavailable) {
		err = messages.Unmarshal(answer.Data, reply)
	}
	for _, warning := range outcome.Warnings {
		(*c.warn)(warning)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the reply is not novasched's: %.100q", answer.Data)
	case outcome.Error != nil:
		return codedError{details: outcome.Error}
	}
	return nil
}

func (c *Client) retry(ctx context.Context, again func(error) bool, attempt func() error) error {
	pause := firstPause
	for n := 1; ; n++ {
		err := attempt()
		if !again(err) || n >= c.attempts {
			return err
		}
		select {
		case <-ctx.Done():
			details, _ := errors.AsType[*messages.Error](err)
			return codedError{details, errors.Join(err, ctx.Err())}
		case <-time.After(pause/2 + rand.N(pause/2)):
			pause = min(2*pause, longestPause)
		}
	}
}

// exchange makes one attempt.
func (c *Client) exchange(ctx context.Context, subject string, header nats.Header, payload []byte) (*nats.Msg, error) {
	// NATS would hold the message back and send it on reconnecting, perhaps long after the caller gave up.
	if status := c.conn.Status(); status == nats.RECONNECTING || status == nats.CONNECTING {
		return nil, coded(messages.Unavailable, "%w", nats.ErrDisconnected)
	}
	attempt, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	earlier := c.conn.LastError()
	look := time.AfterFunc(denialDelay, func() {
		if c.denial(subject, earlier) != nil {
			cancel()
		}
	})
	defer look.Stop()
	answer, err := c.conn.RequestMsgWithContext(attempt, &nats.Msg{Subject: subject, Header: header, Data: payload})
	switch {
	case err == nil:
		return answer, nil
	case errors.Is(err, nats.ErrMaxPayload):
		return nil, coded(messages.InvalidRequest, "payload: must be at most %d bytes, not %d", c.conn.MaxPayload(), len(payload))
	case errors.Is(err, nats.ErrNoResponders):
		return nil, coded(messages.Unavailable, "%w on %s", err, subject)
	case attempt.Err() == nil:
		return nil, fmt.Errorf("%s: %w", subject, err)
	}
	if err := c.denial(subject, earlier); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, coded(messages.Unavailable, "no reply on %s: %w", subject, ctx.Err())
	}
	return nil, coded(messages.Unavailable, "no reply on %s within %v: %w", subject, c.timeout, nats.ErrTimeout)
}
