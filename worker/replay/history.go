package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/recording"
)

// window is how many records the reader is ahead of the state.
const window = 128

// history decides recorded requests again, each on the state that its worker
// saw: the fleet at its basis, plus that worker's claims in flight. A decision
// comes after its basis in the file, so the reader runs ahead of the fold; the
// few decisions that lag by more than the window are fetched beforehand.
type history struct {
	*Player
	// startSeq is the last record that the state at the recording's start includes.
	startSeq uint64
	// waiting is sorted by basis, worker and line.
	waiting []*attempt
	// claims holds the attempts that have a claim and are not yet folded.
	claims map[claimKey]*attempt
	// early holds, by line, the attempts that were fetched beforehand.
	early map[int]*attempt
	// assumed is the first claim in flight that the fleet shows as a draft, and upTo the serial after the last.
	assumed claimKey
	upTo    uint64
}

type claimKey struct {
	worker string
	serial uint64
}

var (
	errBeforeStart = errors.New("it was made on a state from before the recording's start")
	errNoBasis     = errors.New("its basis is not among the records before it")
)

func newHistory(p *Player) *history {
	h := &history{Player: p, startSeq: p.reader.Seq(), claims: map[claimKey]*attempt{}, early: map[int]*attempt{}}
	p.reader.Preview(window, func(s recording.Step) {
		switch op := playable(s).(type) {
		case *attempt:
			h.early[op.line] = op
			h.expect(op)
		case *state.Config:
			p.fleet.Configs().Learn(op)
		}
	})
	return h
}

func (h *history) readAhead() {
	for h.reader.Seq() <= h.state.Seq()+window || len(h.queue.steps) == 0 {
		steps := h.queue.readRecord()
		if steps == nil {
			return
		}
		for i, s := range steps {
			if a, ok := s.Op.(*attempt); ok && h.early[a.line] != nil {
				steps[i].Op = h.early[a.line]
				delete(h.early, a.line)
			} else if ok {
				h.expect(a)
			}
		}
	}
}

func (h *history) expect(a *attempt) {
	d := a.Decision
	if d.Claim != nil {
		h.claims[claimKey{a.batch.Worker, d.Serial}] = a
	}
	a.wanted = h.wants(a)
	switch {
	case d.Basis < h.startSeq:
		a.err = errBeforeStart
	case d.Basis < h.state.Seq() || d.Basis >= a.batch.Seq:
		a.err = errNoBasis
	case a.wanted:
		at, _ := slices.BinarySearchFunc(h.waiting, a, func(a, b *attempt) int {
			return cmp.Or(cmp.Compare(a.Decision.Basis, b.Decision.Basis), strings.Compare(a.batch.Worker, b.batch.Worker), a.line-b.line)
		})
		h.waiting = slices.Insert(h.waiting, at, a)
	}
}

// decideBefore decides the attempts whose basis the fleet is about to leave for a record.
func (h *history) decideBefore(seq uint64) {
	for len(h.waiting) > 0 && h.waiting[0].Decision.Basis < seq {
		a := h.waiting[0]
		h.waiting[0], h.waiting = nil, h.waiting[1:]
		a.err = h.assume(a)
		if a.err == nil {
			h.decideAgain(a)
		}
	}
	h.state.DiscardDrafts()
	h.assumed, h.upTo = claimKey{}, 0
}

// assume drafts the claims that were in flight. It keeps those of the attempt before, if it can.
func (h *history) assume(a *attempt) error {
	d := a.Decision
	if d.InFlight > d.Serial {
		return errors.New("it counts more claims in flight than its worker had made")
	}
	if first := (claimKey{a.batch.Worker, d.Serial - d.InFlight}); first != h.assumed || h.upTo > d.Serial {
		h.state.DiscardDrafts()
		h.assumed, h.upTo = first, first.serial
	}
	for ; h.upTo < d.Serial; h.upTo++ {
		claim := h.claims[claimKey{a.batch.Worker, h.upTo}]
		if claim == nil {
			return fmt.Errorf("claim %d of its worker, which was in flight, is not in the recording", h.upTo)
		}
		h.state.Assume(claim.Decision)
	}
	return nil
}

func (h *history) forget(a *attempt) {
	if key := (claimKey{a.batch.Worker, a.Decision.Serial}); h.claims[key] == a {
		delete(h.claims, key)
	}
}
