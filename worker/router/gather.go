package router

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
)

// downPatience is how long an RPC for all cells waits for one that failed its last probe, so that a frozen cell slows the others little.
const downPatience = 500 * time.Millisecond

// call is one RPC that the router answers by asking cells.
type call struct {
	method messages.Method
	msg    *nats.Msg
	// payload is the decoded message, of the method's type.
	payload any
	// warnings go into the reply. They are the cells' and the router's own, each once.
	warnings []string
}

func (c *call) warn(texts ...string) {
	for _, text := range texts {
		if !slices.Contains(c.warnings, text) {
			c.warnings = append(c.warnings, text)
		}
	}
}

// answer is one cell's reply, or why there is none.
type answer[Reply any] struct {
	cell    *cell
	reply   Reply
	failure *messages.Error
}

// ask makes one try. It is the caller that retries, under its own request id or change id.
func (r *router) ask(c *cell, method messages.Method, header nats.Header, data []byte, timeout time.Duration, replies ...any) *messages.Error {
	msg, err := r.conn.RequestMsg(&nats.Msg{Subject: c.prefix.RPC(method), Header: header, Data: data}, timeout)
	if err != nil {
		return unanswered(c, err)
	}
	var outcome struct {
		Error *messages.Error `json:"error"`
		// Stream is set in JetStream's acknowledgement, which is what a stream that captures the subject answers.
		Stream string `json:"stream"`
	}
	for _, reply := range append(replies, &outcome) {
		if messages.Unmarshal(msg.Data, reply) != nil || outcome.Stream != "" {
			return foreignReply(c, msg)
		}
	}
	if outcome.Error != nil {
		outcome.Error.Message = fmt.Sprintf("in the cell %s: %s", c, outcome.Error.Message)
		return outcome.Error
	}
	return nil
}

func foreignReply(c *cell, msg *nats.Msg) *messages.Error {
	return messages.Errorf(messages.Unavailable, "the reply from the cell %s is not novasched's: %.100q", c, msg.Data)
}

// gather sends a call to cells, all at once, with the caller's headers.
func gather[Reply any](r *router, c *call, cells []*cell) []answer[Reply] {
	return gatherEach[Reply](r, c, cells, func(*cell) []byte { return c.msg.Data })
}

// gatherEach is gather with a payload for each cell.
func gatherEach[Reply any](r *router, c *call, cells []*cell, payload func(*cell) []byte) []answer[Reply] {
	answers, notes := make([]answer[Reply], len(cells)), make([]messages.ChangeReply, len(cells))
	var asking sync.WaitGroup
	for i, to := range cells {
		asking.Go(func() {
			timeout := r.Timeout
			if !to.up.Load() {
				timeout = min(timeout, downPatience)
			}
			a := &answers[i]
			a.cell, a.failure = to, r.ask(to, c.method, c.msg.Header, payload(to), timeout, &a.reply, &notes[i])
		})
	}
	asking.Wait()
	for _, note := range notes {
		c.warn(note.Warnings...)
	}
	return answers
}

// allOf returns nil if every cell replied. Otherwise it returns the first failure, and says where a change did take effect.
func allOf[Reply any](c *call, answers []answer[Reply]) *messages.Error {
	var done []string
	var first *messages.Error
	for _, a := range answers {
		if a.failure == nil {
			done = append(done, a.cell.Name)
		} else if first == nil {
			first = a.failure
		}
	}
	if first == nil || done == nil || messages.MethodOfChange(c.payload) == "" {
		return first
	}
	return messages.Errorf(first.Code, "%s. The change was made in %s; repeat it for the rest", first.Message, strings.Join(done, ", "))
}

// someOf returns the replies of the cells that are up, and warns of the others.
// It fails if there is none, or if a cell found the call invalid.
func someOf[Reply any](c *call, answers []answer[Reply], consequence string) (replies []Reply, failure *messages.Error) {
	for _, a := range answers {
		switch {
		case a.failure == nil:
			replies = append(replies, a.reply)
		case a.failure.Code != messages.Unavailable:
			return nil, a.failure
		default:
			c.warn("the cell " + a.cell.String() + " is unavailable, so " + consequence)
		}
	}
	if replies == nil {
		return nil, answers[0].failure
	}
	return replies, nil
}
