package replay

import (
	"errors"
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/recording"
)

// askedReservation returns what a line asks to reserve, with its change id, or nil if it is another kind of line.
func askedReservation(op any) (asked *messages.Reserve, changeID string) {
	if once, ok := op.(*state.Once); ok {
		op = once.Op
		changeID = once.ID
	}
	asked, _ = op.(*messages.Reserve)
	return asked, changeID
}

func (p *Player) playReservation(s *recording.Step, changeID string, asked *messages.Reserve) error {
	if err := p.tend(positionOf(s)); err != nil {
		return err
	}
	err := p.fleet.Reserve(positionOf(s), changeID, asked)
	if refusal, refused := errors.AsType[*messages.Error](err); refused {
		p.reader.WarnAt(s.Line, "it changes nothing: "+refusal.Message)
		return nil
	}
	return err
}

// tending is when a scenario's reservations were last looked after.
type tending struct {
	stirs uint64
	clock int64
	seq   uint64
	// short says that a project's reservation was left waiting for room, which it must get before any request does.
	short bool
}

// tend does before a decision what workers do all the while. Looking after a failover reservation visits every
// node, so where only usage has changed, it waits for a number of lines that follows the size of the fleet.
func (p *Player) tend(at fleet.Position) error {
	last := p.tending
	now := tending{stirs: p.state.ReservationStirs(), clock: p.state.Clock(), seq: p.state.Seq()}
	usageDue := now.seq-last.seq > uint64(p.state.Len()/4)
	if last.short && now.seq != last.seq {
		usageDue = true
	}
	if p.IsRecording() || now.stirs == last.stirs && now.clock-last.clock < int64(time.Second) && !usageDue {
		return nil
	}
	err := p.fleet.TendReservations(at)
	now.short = slices.ContainsFunc(p.state.Reservations(), func(r *state.Reservation) bool { return !r.Terms.Failover && r.Short() > 0 })
	p.tending = now
	return err
}
