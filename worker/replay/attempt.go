package replay

import (
	"fmt"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/internal/scheduler"
	"github.com/novasched/novasched/worker/recording"
)

// attempt is a recorded decision, with what playing it adds.
type attempt struct {
	*recording.Attempt
	line  int
	time  time.Time
	batch *recording.Batch

	// wanted says that it is to be decided again, and explain that it is to be explained too.
	wanted, explain bool
	// What deciding it again gave, or why that cannot be done.
	again       *state.Decision
	againReply  messages.Reply
	explanation *fleet.Explanation
	err         error
	// format is that of the state that it was decided on. Around an upgrade, its batch may have a later one.
	format int
}

func (a *attempt) answer() *fleet.Answer {
	return &fleet.Answer{Line: a.line, Time: a.time, Request: &a.Request, Reply: *a.Reply, Recorded: a.Reply}
}

// wants says whether the attempt must be decided again.
func (p *Player) wants(a *attempt) bool {
	if a.Reply == nil || a.Outcome == state.Conflict {
		return p.options.Verify
	}
	if p.IsWhatIf() {
		return true // Options.Explain is asked once the new reply is known
	}
	a.explain = p.picks(a, *a.Reply)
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
	decider, err := p.fleet.Configs().Scheduler(uint64(a.batch.Config))
	if err != nil {
		a.err = err
		return
	}
	if a.Invalid != nil {
		a.againReply = fleet.InvalidReply(a.Request.RequestID, a.Invalid)
		return
	}
	candidates := 1
	if c := a.Decision.Claim; c != nil && len(c.Placements) > 0 {
		candidates = max(1, len(c.Placements[0].Candidates))
	}
	job := scheduler.NewJob(&a.Request)
	job.Unbudgeted = true
	a.format = p.fleet.State().Format()
	a.again, a.againReply = decider.Decide(job, candidates)
	if p.IsWhatIf() {
		a.explain = p.picks(a, a.againReply)
	}
	if a.explain {
		a.explanation = p.fleet.Explain(decider, &a.Request, a.again, p.focus())
	}
	if a.explanation != nil && !p.IsWhatIf() && a.decisionDiffers() != nil {
		a.explanation.Caveat = "This is not quite the recorded decision: the file was changed, or the worker was another program." + p.lacking(a.batch)
	}
}

func (p *Player) playAttempt(s *recording.Step, a *attempt) (answer *fleet.Answer, err error) {
	if a.Reply != nil {
		answer = a.answer()
	}
	if p.history != nil {
		p.history.forget(a)
	}
	if p.history != nil && a.wanted && !p.options.Verify {
		p.revise(a, answer)
		if a.err != nil && p.IsWhatIf() {
			return nil, p.reader.ErrorAt(a.line, fmt.Errorf("request %s cannot be decided again: %w", a.Request.RequestID, a.err))
		}
	}
	outcome := p.apply(s, a.Decision)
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
		p.reader.WarnAt(a.line, "the state no longer gives the recorded reply, so the file was changed; replay --verify shows the first difference")
	}
	return answer, nil
}

// revise decides an attempt now if that could not be done at its basis, and
// gives a what-if its new reply. The fleet is just before the recorded decision.
func (p *Player) revise(a *attempt, answer *fleet.Answer) {
	if cause := a.err; cause != nil {
		a.err = nil
		p.decideAgain(a)
		if a.err != nil && p.picks(a, *a.Reply) {
			a.explanation = &fleet.Explanation{Err: a.err}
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
	outcome := p.state.Judge(a.again)
	if a.explanation != nil {
		a.explanation.Taken = outcome.Rank
	}
	return scheduler.Settle(a.againReply, outcome)
}
