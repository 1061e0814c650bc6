// Package client calls novasched over NATS, for programs that place instances
// and for compute nodes.
//
// A call retries, with growing pauses, after a time-out, "no responders" or an
// Unavailable reply, until its attempts are spent or its context ends. The two
// calls that a repeat could make harmful say how they differ.
package client

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/novasched/novasched/messages"
)

// Client calls one deployment. It is safe for concurrent use.
type Client struct {
	conn     *nats.Conn
	prefix   messages.Prefix
	attempts int
	timeout  time.Duration
	// changePrefix begins the id of each change.
	changePrefix string
	// warn is a pointer so that a Client stays comparable, as programs may expect.
	warn *func(text string)
}

// Option changes a default of New.
type Option func(*Client)

// WithPrefix names the deployment's [novasched] subject_prefix. The default is nova.
func WithPrefix(prefix messages.Prefix) Option {
	return func(c *Client) { c.prefix = cmp.Or(prefix, messages.DefaultPrefix) }
}

// WithAttempts sets how often a call is tried; 1 turns retries off. The
// default, 15, outlasts about 15 seconds without a worker.
func WithAttempts(n int) Option {
	return func(c *Client) { c.attempts = n }
}

// WithTimeout sets how long one attempt waits for its reply. The default is 3 seconds.
func WithTimeout(timeout time.Duration) Option {
	return func(c *Client) { c.timeout = timeout }
}

// WithWarnings has a function told of each warning in any reply, in the goroutine that made the call.
func WithWarnings(warn func(text string)) Option {
	return func(c *Client) { c.warn = &warn }
}

// AsMirror is for a cloud's mirror, which alone may change the services and the aggregates that it has published.
func AsMirror() Option {
	return func(c *Client) { c.changePrefix = messages.MirrorChangePrefix }
}

// New returns a client on a connection, which stays the caller's to close.
// Connect with nats.MaxReconnects(-1), or NATS gives up after 60 tries.
func New(conn *nats.Conn, options ...Option) *Client {
	c := &Client{conn: conn, prefix: messages.DefaultPrefix, attempts: 15, timeout: 3 * time.Second, warn: new(func(string) {})}
	for _, option := range options {
		option(c)
	}
	return c
}

// With returns a client on the same connection, with some options changed.
func (c *Client) With(options ...Option) *Client {
	changed := *c
	for _, option := range options {
		option(&changed)
	}
	return &changed
}

// Schedule claims a node for each instance of a request, or for none. Every
// attempt carries one request id, generated if the request has none, so the
// claims are made at most once.
//
// The reply is of use with an error too. After ErrUnavailable the outcome is
// unknown: repeat the request under the reply's RequestID to learn it. After
// ErrNoValidHost it holds the explanation, if one was asked for.
func (c *Client) Schedule(ctx context.Context, request messages.Request) (messages.Reply, error) {
	var header nats.Header
	if request.RequestID == "" {
		request.RequestID = "req-" + nuid.Next()
		header = nats.Header{messages.NewIDHeader: {"true"}}
	}
	var reply messages.Reply
	err := c.callWithHeader(ctx, messages.MethodSelectDestinations, header, &request, &reply, always)
	reply.RequestID = request.RequestID
	return reply, err
}

// Release ends pending claims, and returns the instances that had one. After a
// retry, the list lacks those that an unanswered attempt released.
//
// Without a RequestID, a repeat could end a newer claim for the same instance.
// Such a release is retried only when it cannot have reached a worker.
func (c *Client) Release(ctx context.Context, release messages.Release) ([]string, error) {
	when := always
	if release.RequestID == "" {
		when = ifUndelivered
	}
	var reply messages.ReleaseReply
	err := c.call(ctx, messages.MethodRelease, &release, &reply, when)
	return reply.Released, err
}

// UpdateAggregates creates aggregates, or replaces each whole.
func (c *Client) UpdateAggregates(ctx context.Context, aggregates ...messages.Aggregate) error {
	update := messages.UpdateAggregates{Aggregates: append([]messages.Aggregate{}, aggregates...)}
	return c.call(ctx, messages.MethodUpdateAggregates, &update, nil, always)
}

// DeleteAggregate removes an aggregate, if there is one of that name.
func (c *Client) DeleteAggregate(ctx context.Context, name string) error {
	return c.call(ctx, messages.MethodDeleteAggregate, &messages.DeleteAggregate{Name: name}, nil, always)
}

// UpdateService disables, enables or forces down a host.
func (c *Client) UpdateService(ctx context.Context, update messages.UpdateService) error {
	return c.call(ctx, messages.MethodUpdateService, &update, nil, always)
}

// DeleteNode drops a node and its claims. A repeat could drop the claims of a
// node that has since come back, so the call is retried only when it cannot
// have reached a worker.
func (c *Client) DeleteNode(ctx context.Context, node messages.DeleteNode) error {
	return c.call(ctx, messages.MethodDeleteNode, &node, nil, ifUndelivered)
}
