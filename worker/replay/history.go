package replay

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/state"
)

// window is how many records the reader is ahead of the state.
const window = 128

// history decides recorded requests again, each on the state that its worker
// saw: the fleet at its basis, plus that worker's claims in flight. A decision
// comes after its basis in the file, so the reader runs ahead of the fold; the
// few decisions that lag by more than the window are fetched beforehand.
type history struct {
	*Player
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
	h := &history{Player: p, claims: map[claimKey]*attempt{}, early: map[int]*attempt{}}
	h.fetchEarly()
	return h
}

// fetchEarly is the first pass. It parses only headings, and leaves errors to the second.
func (h *history) fetchEarly() {
	r := &reader{scanner: h.file.scan(), start: h.reader.start, decoder: state.NewDecoder(1), warn: func(int, string) {}}
	for {
		text, err := r.next()
		if err != nil {
			return
		}
		if !bytes.Contains(text, []byte(topicBatch)) && !bytes.Contains(text, []byte(topicConfig)) {
			continue
		}
		var batch batchData
		switch l, err := r.split(text); {
		case err != nil:
			return
		case l.topic == topicConfig:
			if op, err := r.readOp(l, nil); err == nil {
				h.schedulers.learn(op.(*state.Config))
			}
		case l.topic == topicBatch && r.decode(l, &batch) == nil && batch.Lag >= window && r.readBatch(l) == nil:
			for _, s := range r.queue {
				switch op := s.op.(type) {
				case *attempt:
					h.early[op.line] = op
					h.expect(op)
				case *state.Config:
					h.schedulers.learn(op)
				}
			}
			r.queue = nil
		}
	}
}

func (h *history) readAhead() {
	for h.reader.seq <= h.fleet.Seq()+window || len(h.reader.queue) == 0 {
		steps := h.reader.readRecord()
		if steps == nil {
			return
		}
		for i, s := range steps {
			if a, ok := s.op.(*attempt); ok && h.early[a.line] != nil {
				steps[i].op = h.early[a.line]
				delete(h.early, a.line)
			} else if ok {
				h.expect(a)
			}
		}
	}
}

func (h *history) expect(a *attempt) {
	d := a.decision
	if d.Claim != nil {
		h.claims[claimKey{a.batch.Worker, d.Serial}] = a
	}
	a.wanted = h.wants(a)
	switch {
	case d.Basis < h.reader.start.Seq:
		a.err = errBeforeStart
	case d.Basis < h.fleet.Seq() || d.Basis >= a.batch.Seq:
		a.err = errNoBasis
	case a.wanted:
		at, _ := slices.BinarySearchFunc(h.waiting, a, func(a, b *attempt) int {
			return cmp.Or(cmp.Compare(a.decision.Basis, b.decision.Basis), strings.Compare(a.batch.Worker, b.batch.Worker), a.line-b.line)
		})
		h.waiting = slices.Insert(h.waiting, at, a)
	}
}

// decideBefore decides the attempts whose basis the fleet is about to leave for a record.
func (h *history) decideBefore(seq uint64) {
	for len(h.waiting) > 0 && h.waiting[0].decision.Basis < seq {
		a := h.waiting[0]
		h.waiting[0], h.waiting = nil, h.waiting[1:]
		a.err = h.assume(a)
		if a.err == nil {
			h.decideAgain(a)
		}
	}
	h.fleet.DiscardDrafts()
	h.assumed, h.upTo = claimKey{}, 0
}

// assume drafts the claims that were in flight. It keeps those of the attempt before, if it can.
func (h *history) assume(a *attempt) error {
	d := a.decision
	if d.InFlight > d.Serial {
		return errors.New("it counts more claims in flight than its worker had made")
	}
	if first := (claimKey{a.batch.Worker, d.Serial - d.InFlight}); first != h.assumed || h.upTo > d.Serial {
		h.fleet.DiscardDrafts()
		h.assumed, h.upTo = first, first.serial
	}
	for ; h.upTo < d.Serial; h.upTo++ {
		claim := h.claims[claimKey{a.batch.Worker, h.upTo}]
		if claim == nil {
			return fmt.Errorf("claim %d of its worker, which was in flight, is not in the recording", h.upTo)
		}
		h.fleet.Assume(claim.decision)
	}
	return nil
}

func (h *history) forget(a *attempt) {
	if key := (claimKey{a.batch.Worker, a.decision.Serial}); h.claims[key] == a {
		delete(h.claims, key)
	}
}
