package router

import (
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
)

// otherAccount begins the reply subject that NATS makes for a caller in another account. No client may send a request with it.
const otherAccount = "_R_."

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
		answer, err := r.conn.RequestMsg(&out, r.Timeout)
		if err != nil {
			r.fail(msg, requestID, unanswered(to, err))
		} else if msg.Reply != "" {
			_ = r.conn.PublishMsg(&nats.Msg{Subject: msg.Reply, Header: answer.Header, Data: answer.Data}) // the caller retries
		}
	})
}
