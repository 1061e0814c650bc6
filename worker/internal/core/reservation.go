package core

import (
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/paging"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// reserve chooses a new reservation's slots, and puts them in the open batch. It returns false if the task must wait for room.
func (c *Core) reserve(t *Task, asked *messages.Reserve) bool {
	if t.ChangeID != "" && c.fleet.Made(&state.Once{ID: t.ChangeID, Op: scheduler.Proposal(asked)}) {
		t.answer(c.reserveReply(t, asked))
		return true
	}
	c.assumeInFlight()
	op, warnings, refusal := c.scheduler.Reserve(asked)
	if refusal != nil && len(c.inFlight) > 0 {
		// The claims in flight may yet be lost, so they never cause a refusal.
		c.Fleet()
		op, warnings, refusal = c.scheduler.Reserve(asked)
	}
	if refusal != nil {
		t.Fail(refusal)
		return true
	}
	t.decided.Warnings = warnings
	return c.addChange(op, t)
}

func (c *Core) reserveReply(t *Task, asked *messages.Reserve) any {
	r := c.Fleet().Reservation(asked.Name)
	if r == nil {
		return &messages.Reply{Error: messages.Errorf(messages.Superseded, "the reservation %q was made, and has since ended", asked.Name)}
	}
	return &messages.ReserveReply{Reservation: c.scheduler.Row(r), Warnings: t.decided.Warnings}
}

// TendReservations proposes to move the slots that are stranded, and to make up those that are missing. The fold
// takes only the first proposal for a reservation, so every worker may do this. It should be called about once a second.
func (c *Core) TendReservations(deadline time.Time) {
	for _, r := range c.Fleet().Reservations() {
		if op := c.scheduler.Tend(r); op != nil {
			c.Submit(&Task{Op: op, Deadline: deadline})
		}
	}
}

// wanting is the reservations that wait for room.
type wanting struct {
	names []string
	// stirs is the map's ReservationStirs when they were listed, and seq its last record when some were tended.
	stirs, seq uint64
	// turn is how many have been tended, since they take turns.
	turn int
}

// mostTendedAtOnce bounds the work that reservations which are short can add to each record.
const mostTendedAtOnce = 8

// putReservationsFirst runs before a decision. It offers the room that the last records have
// freed to the reservations that wait for some, so that their slots come before the claim in the journal.
func (c *Core) putReservationsFirst() {
	w := &c.wanting
	if !c.fleet.HasReservations() || w.seq == c.fleet.Seq() {
		return
	}
	w.seq = c.Fleet().Seq()
	if w.stirs != c.fleet.ReservationStirs() {
		w.stirs = c.fleet.ReservationStirs()
		w.names = nil
		for _, r := range c.scheduler.Wanting() {
			w.names = append(w.names, r.Name)
		}
	}
	for range min(len(w.names), mostTendedAtOnce) {
		w.turn++
		r := c.fleet.Reservation(w.names[w.turn%len(w.names)])
		if r == nil {
			continue
		}
		if op := c.scheduler.Tend(r); op != nil {
			c.add(op, &Task{Op: op})
		}
	}
}

func (c *Core) listReservations(t *Task, q *messages.ReservationsQuery) listing {
	rows := []messages.ReservationRow{}
	for _, r := range c.fleet.Reservations() {
		if r.Name > q.After && (q.Name == "" || q.Name == r.Name) && len(rows) <= paging.Limit(q.Limit) {
			rows = append(rows, c.scheduler.Row(r))
		}
	}
	return page(c, t, rows, q.Limit, func(row messages.ReservationRow) string { return row.Name },
		func(rows []messages.ReservationRow, next string) any {
			return &messages.ReservationsReply{Reservations: rows, Next: next}
		})
}

// ReservationStirs returns the map's, and says whether there are reservations at all. Unlike Fleet, it leaves the drafts in place.
func (c *Core) ReservationStirs() (stirs uint64, exist bool) {
	return c.fleet.ReservationStirs(), c.fleet.HasReservations()
}
