package client

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
)

// denialDelay is how long a request is unanswered before the client looks whether the server has denied it.
const denialDelay = 200 * time.Millisecond

// denial is the server's refusal of a request's subject since the connection's
// error was earlier, or its refusal of the inbox, which it gives only once. To the
// request itself, either is only silence.
func (c *Client) denial(subject string, earlier error) error {
	last := c.conn.LastError()
	switch {
	case !errors.Is(last, nats.ErrPermissionViolation):
		return nil
	case !errors.Is(last, earlier) && strings.Contains(last.Error(), strconv.Quote(subject)):
		return fmt.Errorf("this NATS user lacks %s of nats-roles.conf: %w", c.roleFor(subject), last)
	case strings.Contains(last.Error(), `Subscription to "`+cmp.Or(c.conn.Opts.InboxPrefix, "_INBOX")+"."):
		return fmt.Errorf("this NATS user may not receive replies; it needs %s of nats-roles.conf, or another inbox prefix: %w", c.roleFor(subject), last)
	}
	return nil
}

// roleFor names the least of the shipped roles that may publish on a subject.
func (c *Client) roleFor(subject string) string {
	method, isRPC := strings.CutPrefix(subject, c.prefix.RPC(""))
	if !isRPC {
		return "this host's node role, or the operator role"
	}
	switch messages.Method(method) {
	case messages.MethodSelectDestinations, messages.MethodRelease,
		messages.MethodHosts, messages.MethodClaims, messages.MethodAggregates:
		return "the caller role"
	default:
		return "the operator role"
	}
}
