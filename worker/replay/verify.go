package replay

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/recording"
)

// Tally counts the decisions that were verified.
type Tally struct {
	// Placed, Refused, Lost and Other were reproduced. Other counts repeats, and decisions that came too late.
	Placed, Refused, Lost, Other int
	// BeforeStart were made on a state from before the recording's start. Only the fold's verdict on them was checked.
	BeforeStart int
}

// Tally counts what Options.Verify has checked so far.
func (p *Player) Tally() Tally { return p.tally }

// Difference is a recorded decision that was not reproduced.
type Difference struct {
	Line      int
	RequestID string
	// What names the first thing that differs.
	What, Recorded, Replayed string
	// Hint is a likely cause, or "".
	Hint string
}

func (d *Difference) Error() string {
	return strings.TrimSpace(fmt.Sprintf("line %d: request %s differs in %s\n  recorded: %s\n  replayed: %s\n%s",
		d.Line, d.RequestID, d.What, d.Recorded, d.Replayed, d.Hint))
}

func (p *Player) verify(a *attempt, outcome state.Outcome) error {
	var difference *Difference
	if a.err == nil {
		difference = a.decisionDiffers()
	} else if !errors.Is(a.err, errBeforeStart) {
		return p.reader.ErrorAt(a.line, fmt.Errorf("request %s cannot be reproduced: %w", a.Request.RequestID, a.err))
	}
	if difference == nil {
		difference = a.foldDiffers(outcome)
	}
	switch {
	case difference != nil:
		difference.Hint = strings.TrimSpace(p.lacking(a.batch))
		return difference
	case a.err != nil:
		p.tally.BeforeStart++
	case outcome.Status == state.Placed:
		p.tally.Placed++
	case outcome.Status == state.Refused:
		p.tally.Refused++
	case outcome.Status == state.Lost:
		p.tally.Lost++
	default:
		p.tally.Other++
	}
	return nil
}

func (a *attempt) differs(what, recorded, replayed string) *Difference {
	if recorded == replayed {
		return nil
	}
	return &Difference{Line: a.line, RequestID: a.Request.RequestID, What: what, Recorded: recorded, Replayed: replayed}
}

// decisionDiffers compares all but the wording of a refusal, which a release may improve.
func (a *attempt) decisionDiffers() *Difference {
	was, now := a.Decision, a.again
	switch {
	case now == nil:
		return a.differs("its outcome", describe(was), describeError(a.againReply.Error))
	case was.Claim == nil || now.Claim == nil:
		return a.differs("its outcome", describe(was), describe(now))
	case bytes.Equal(a.encode(was.Claim), a.encode(now.Claim)):
		return nil
	}
	for i, placement := range was.Claim.Placements[:min(len(was.Claim.Placements), len(now.Claim.Placements))] {
		if d := a.rankingDiffers(placement, now.Claim.Placements[i]); d != nil {
			return d
		}
	}
	return a.differs("its claim", asJSON(recording.AsRecorded(was.Claim)), asJSON(recording.AsRecorded(now.Claim)))
}

// encode gives what the attempt's worker could store of a claim.
func (a *attempt) encode(c *state.Claim) []byte {
	return (&state.Batch{Format: min(a.format, a.batch.Format)}).AppendOp(nil, &state.Decision{Claim: c})
}

func (a *attempt) rankingDiffers(was, now state.Placement) *Difference {
	for rank := range max(len(was.Candidates), len(now.Candidates)) {
		what := fmt.Sprintf("choice %d for instance %s", rank+1, was.Instance)
		if d := a.differs(what, describeCandidate(was, rank), describeCandidate(now, rank)); d != nil {
			return d
		}
	}
	if slices.Equal(was.Alternates, now.Alternates) {
		return nil
	}
	return a.differs("the alternates for instance "+was.Instance, asJSON(was.Alternates), asJSON(now.Alternates))
}

// foldDiffers compares the fold's verdict on the recorded decision with the recorded reply.
func (a *attempt) foldDiffers(outcome state.Outcome) *Difference {
	if d := a.differs("the verdict on its claim", string(a.Outcome), string(outcome.Status)); d != nil || a.Reply == nil {
		return d
	}
	switch outcome.Status {
	case state.Conflict:
		return nil
	case state.Refused:
		return a.differs("its reply", describeError(a.Reply.Error), describeError(a.Decision.Refusal))
	default:
		return a.differs("its reply", asJSON(a.Reply), asJSON(messages.Reply{RequestID: a.Request.RequestID, Selections: outcome.Selections}))
	}
}

func describe(d *state.Decision) string {
	if d.Claim == nil || len(d.Claim.Placements) == 0 {
		return describeError(d.Refusal)
	}
	return describeCandidate(d.Claim.Placements[0], 0)
}

func describeCandidate(p state.Placement, rank int) string {
	if rank >= len(p.Candidates) {
		return "no host"
	}
	c := p.Candidates[rank]
	if c.Node != c.Host {
		c.Host += " (node " + c.Node + ")"
	}
	return fmt.Sprintf("%s, weight %v", c.Host, c.Weight)
}

func describeError(e *messages.Error) string {
	switch {
	case e == nil:
		return "no refusal"
	case e.Code != messages.NoValidHost:
		return e.Error()
	}
	var counts []string
	for _, f := range e.Filters {
		counts = append(counts, fmt.Sprintf("%s %d -> %d", f.Name, f.Start, f.End))
	}
	return fmt.Sprintf("%s (%s)", e.Code, strings.Join(counts, ", "))
}

func asJSON(value any) string {
	text, err := messages.JSON.Marshal(value)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
