package router

import (
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/novasched/novasched/messages"
)

// otherAccount begins the reply subject that NATS makes for a caller in another account. No client may send a request with it.
const otherAccount = "_R_."

// placement is a request for hosts on its way through the router.
type placement struct {
	msg     *nats.Msg
	request messages.Request
	// changed says that request is no longer what msg holds.
	changed   bool
	instances []string
	// newID says that the request's id was made up for it, so that no other request has had it.
	newID bool
	// to is the request's cell. It is nil until that is known.
	to *cell
}

// forward sends a request to its cell. A request whose ids are all new, and whose
// group has no rule that another cell could break, goes there at once.
func (r *router) forward(msg *nats.Msg) {
	p := &placement{msg: msg, newID: msg.Header.Get(messages.NewIDHeader) != ""}
	if refusal := r.admit(msg, &p.request); refusal != nil {
		r.refuse(p, refusal)
		return
	}
	if p.request.RequestID == "" && len(p.request.InstanceUUIDs) == 0 {
		// The instances' ids follow from the request's, and the directory needs them.
		p.request.RequestID = "req-" + nuid.Next()
		p.newID = true
		p.changed = true
	}
	p.instances = instancesOf(&p.request)
	if followsInstance(&p.request) {
		r.background(r.waiting, msg, p.request.RequestID, func() { r.placeAcrossCells(p) })
		return
	}
	if refusal := r.routeByContent(p); refusal != nil {
		r.refuse(p, refusal)
		return
	}
	allNew := r.directory.noteRequest(&p.request, p.instances, p.to) && !slices.ContainsFunc(r.cells, (*cell).unknown)
	if !allNew || concernsRunningInstance(&p.request) || ruleOf(p.request.InstanceGroup, &p.request).spansCells() {
		r.background(p.to.relays, msg, p.request.RequestID, func() { r.placeAcrossCells(p) })
		return
	}
	r.pass(p)
}

func concernsRunningInstance(request *messages.Request) bool {
	return request.Resize || request.Inherit || request.Move != nil
}

// followsInstance says that a request belongs in the cell where its instance runs, since it names no other place.
func followsInstance(request *messages.Request) bool {
	namesCell := request.RequestedDestination != nil && request.RequestedDestination.Cell != ""
	return concernsRunningInstance(request) && request.AvailabilityZone == "" && !namesCell
}

func (r *router) routeByContent(p *placement) *messages.Error {
	to, refusal := r.route(&p.request)
	if refusal != nil {
		return refusal
	}
	p.to = to
	if forgetCellName(&p.request, to) {
		p.changed = true
	}
	return nil
}

// forgetCellName takes the name of its own cell out of a request, and says whether it was there.
// A worker would look for that name in its nodes' reports, but every node of its journal is in the cell.
func forgetCellName(request *messages.Request, own *cell) bool {
	named := request.RequestedDestination
	if named == nil || named.Cell != own.Name {
		return false
	}
	named.Cell = ""
	return true
}

func (r *router) refuse(p *placement, refusal *messages.Error) {
	r.refused.Add(1)
	r.fail(p.msg, p.request.RequestID, refusal)
}

// message is what the request's cell gets.
func (p *placement) message() *nats.Msg {
	out := &nats.Msg{Subject: p.to.selectSubject, Header: p.msg.Header, Data: p.msg.Data}
	if p.changed {
		out.Data, _ = messages.EncodingOf(p.msg.Data).Marshal(&p.request) // it was decoded, so it encodes
	}
	return out
}

// pass hands on the caller's reply subject, so that the router handles one message and is not in the
// reply's way. It waits for the reply itself only for a caller in another account, and for one
// whose cell is not up: NATS tells only the sender that nobody listens, so the caller would wait in vain.
func (r *router) pass(p *placement) {
	p.to.routed.Add(1)
	out := p.message()
	if p.to.up.Load() && !strings.HasPrefix(p.msg.Reply, otherAccount) {
		out.Reply = p.msg.Reply
		if err := r.conn.PublishMsg(out); err != nil {
			r.fail(p.msg, p.request.RequestID, unanswered(p.to, err))
		}
		return
	}
	r.background(p.to.relays, p.msg, p.request.RequestID, func() {
		answer, err := r.conn.RequestMsg(out, r.Timeout)
		if err != nil {
			r.fail(p.msg, p.request.RequestID, unanswered(p.to, err))
			return
		}
		r.relay(p, answer)
	})
}

// relay gives a cell's answer to the caller.
func (r *router) relay(p *placement, answer *nats.Msg) {
	if p.msg.Reply != "" {
		_ = r.conn.PublishMsg(&nats.Msg{Subject: p.msg.Reply, Header: answer.Header, Data: answer.Data}) // the caller retries
	}
}
