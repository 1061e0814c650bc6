package replay

import (
	"errors"
	"strconv"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Schedule answers one more request, and claims for it unless it is a dry run.
// It fails only if the settings in force need a plug-in that this program lacks.
func (p *Player) Schedule(request messages.Request) (messages.Reply, error) {
	answer, err := p.playTyped(&step{seq: p.fleet.Seq() + 1, time: p.fleet.Time()}, asReceived(&request))
	if err != nil {
		return messages.Reply{}, err
	}
	return answer.Reply, nil
}

// asReceived holds a program's request to the rules of the wire.
func asReceived(request *messages.Request) *typedRequest {
	typed := new(typedRequest)
	payload, err := messages.MessagePack.Marshal(request)
	typed.err = err
	if err == nil {
		typed.err = messages.Unmarshal(payload, &typed.request)
	}
	return typed
}

func (p *Player) playTyped(s *step, typed *typedRequest) (*Answer, error) {
	answer := &Answer{Line: s.line, Time: s.time, Request: &typed.request}
	p.identify(&typed.request)
	if typed.err != nil {
		answer.Reply = invalid(typed.request.RequestID, typed.err)
		return answer, nil //nolint:nilerr // the error is the reply
	}
	decider, err := p.schedulers.now()
	if err != nil {
		return nil, err
	}
	if !typed.request.DryRun && p.fleet.Format() < state.NewestFormat {
		// No worker ever saw this request, so it is decided as in a scenario, whatever the recording's format.
		p.fleet.Apply(&state.Record{Seq: s.seq, Time: s.time, Batch: state.Batch{Format: state.NewestFormat}})
	}
	job := scheduler.NewJob(&typed.request)
	var repeat bool
	answer.Reply, repeat = decider.Repeat(job)
	if repeat {
		return answer, nil
	}
	var decision *state.Decision
	decision, answer.Reply = decider.Decide(job, 1)
	if p.options.Explain != nil && p.options.Explain(answer) {
		answer.Explanation = p.explain(decider, &typed.request, decision)
	}
	if decision != nil {
		var final bool
		answer.Reply, final = scheduler.Settle(answer.Reply, p.apply(s, decision))
		if !final {
			return nil, p.file.errorAt(s.line, errors.New("the fold rejects the node that the filters chose; this is a bug in novasched or a plug-in"))
		}
		if decision.Claim != nil {
			p.start(s, decision.Claim, answer.Reply.Selections)
		}
	}
	return answer, nil
}

// identify numbers a request that has no id. The id seeds the random choice,
// so it must not change when a comment or a report is added to the file.
func (p *Player) identify(request *messages.Request) {
	p.typedRequests++
	if request.RequestID == "" {
		request.RequestID = "replay-" + strconv.Itoa(p.typedRequests)
	}
}

func invalid(requestID string, err error) messages.Reply {
	cause, ok := errors.AsType[*messages.Error](err)
	if !ok {
		cause = messages.Errorf(messages.InvalidRequest, "%v", err)
	}
	return messages.Reply{RequestID: requestID, Error: cause}
}

// sweeper says when to look for dead nodes.
type sweeper struct {
	due int64 // by the fold's clock
	// credit bounds the nodes that are visited for each line. Without it, one
	// silent node that holds a claim would cost a scan of the fleet every line.
	credit int
}

const nodesSweptPerLine = 256

// advance does before a typed line what workers do as time passes.
func (p *Player) advance(s *step) {
	if p.fleet.Seq() == 0 || !s.time.Equal(p.fleet.Time()) {
		p.apply(s, nil)
	}
	w := &p.sweeper
	w.credit += nodesSweptPerLine
	if p.fleet.Clock() < w.due || w.credit < p.fleet.Len() {
		return
	}
	w.credit -= p.fleet.Len()
	wait := time.Hour
	if silence := p.Settings().Seconds(options.NodeExpiry); silence > 0 {
		var dead []*state.DeadNode
		dead, wait = p.fleet.DeadNodes(silence, 0)
		for _, op := range dead {
			p.apply(s, op)
		}
		p.forgetRemovedNodes()
	}
	w.due = p.fleet.Clock() + int64(wait)
}
