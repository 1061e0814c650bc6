package replay

import (
	"fmt"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// attempt is a recorded decision.
type attempt struct {
	line    int
	batch   *batchData
	request messages.Request
	// invalid is set only if the request was edited.
	invalid  error
	decision *state.Decision
	outcome  state.Status
	// reply is nil unless the attempt gave the caller a new answer.
	reply *messages.Reply

	// wanted says that it is to be decided again, and explain that it is to be explained too.
	wanted, explain bool
	// What deciding it again gave, or why that cannot be done.
	again       *state.Decision
	againReply  messages.Reply
	explanation *Explanation
	err         error
}

func (a *attempt) answer() *Answer {
	return &Answer{Line: a.line, Time: a.batch.time, Request: &a.request, Reply: *a.reply, Recorded: a.reply}
}

// wants says whether the attempt must be decided again.
func (p *Player) wants(a *attempt) bool {
	if a.reply == nil || a.outcome == state.Conflict {
		return p.options.Verify
	}
	if p.IsWhatIf() {
		return true // Options.Explain is asked once the new reply is known
	}
	a.explain = p.picks(a, *a.reply)
	return a.explain || p.options.Verify
}

// picks asks Options.Explain about the attempt with this reply.
func (p *Player) picks(a *attempt, reply messages.Reply) bool {
	answer := a.answer()
	answer.Reply = reply
	return p.options.Explain != nil && p.options.Explain(answer)
}

// decideAgain decides on the fleet as it is now.
func (p *Player) decideAgain(a *attempt) {
	decider, err := p.schedulers.of(uint64(a.batch.Config))
	if err != nil {
		a.err = err
		return
	}
	if a.invalid != nil {
		a.againReply = invalid(a.request.RequestID, a.invalid)
		return
	}
	candidates := 1
	if c := a.decision.Claim; c != nil && len(c.Placements) > 0 {
		candidates = max(1, len(c.Placements[0].Candidates))
	}
	job := scheduler.NewJob(&a.request)
	job.Unbudgeted = true
	a.again, a.againReply = decider.Decide(job, candidates)
	if p.IsWhatIf() {
		a.explain = p.picks(a, a.againReply)
	}
	if a.explain {
		a.explanation = p.explain(decider, &a.request, a.again)
	}
	if a.explanation != nil && !p.IsWhatIf() && a.decisionDiffers() != nil {
		a.explanation.Caveat = "This is not quite the recorded decision: the file was changed, or the worker was another program." + p.schedulers.lacking(a.batch.Config)
	}
}

func (p *Player) playAttempt(s *step, a *attempt) (answer *Answer, err error) {
	if a.reply != nil {
		answer = a.answer()
	}
	if p.history != nil {
		p.history.forget(a)
	}
	if p.history != nil && a.wanted && !p.options.Verify {
		p.revise(a, answer)
		if a.err != nil && p.IsWhatIf() {
			return nil, p.file.errorAt(a.line, fmt.Errorf("request %s cannot be decided again: %w", a.request.RequestID, a.err))
		}
	}
	outcome := p.apply(s, a.decision)
	if a.explanation != nil {
		answer.Explanation = a.explanation
		if !p.IsWhatIf() {
			answer.Explanation.Taken = outcome.Rank
		}
	}
	if p.options.Verify {
		return answer, p.verify(a, outcome)
	}
	if !p.diverged && a.foldDiffers(outcome) != nil {
		p.diverged = true
		p.warn(a.line, "the state no longer gives the recorded reply, so the file was changed; replay --verify shows the first difference")
	}
	return answer, nil
}

// revise decides an attempt now if that could not be done at its basis, and
// gives a what-if its new reply. The fleet is just before the recorded decision.
func (p *Player) revise(a *attempt, answer *Answer) {
	if cause := a.err; cause != nil {
		a.err = nil
		p.decideAgain(a)
		if a.err != nil && p.picks(a, *a.reply) {
			a.explanation = &Explanation{Err: a.err}
		} else if a.explanation != nil {
			a.explanation.Caveat = fmt.Sprintf("This is the state just before the decision was stored, which may differ from what its worker saw: %v.", cause)
		}
	}
	if p.IsWhatIf() {
		var final bool
		answer.Reply, final = p.settle(a)
		if !final {
			p.decideAgain(a)
			answer.Reply, _ = p.settle(a)
		}
	}
}

// settle lets the new claim meet the races that the recorded one met.
func (p *Player) settle(a *attempt) (reply messages.Reply, final bool) {
	if a.again == nil {
		return a.againReply, true
	}
	outcome := p.fleet.Judge(a.again)
	if a.explanation != nil {
		a.explanation.Taken = outcome.Rank
	}
	return scheduler.Settle(a.againReply, outcome)
}
