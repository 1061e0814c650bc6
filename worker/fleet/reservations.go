package fleet

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Reserve makes a reservation as a worker would. The change id may be empty. A refusal is a *messages.Error.
func (f *Fleet) Reserve(at Position, changeID string, asked *messages.Reserve) error {
	decider, err := f.configs.current()
	if err != nil {
		return err
	}
	f.upgrade(at)
	if changeID != "" && f.state.Made(&state.Once{ID: changeID, Op: scheduler.Proposal(asked)}) {
		return nil
	}
	held, _, refusal := decider.Reserve(asked)
	if refusal != nil {
		return refusal
	}
	var op state.Op = held
	if changeID != "" {
		op = &state.Once{ID: changeID, Op: held}
	}
	switch outcome := f.Apply(at, op); outcome.Status {
	case state.Lost:
		return ErrFoldRejects
	case state.OverLimit:
		return messages.Errorf(messages.InvalidRequest, "%s; nothing changed", outcome.Limit)
	default:
		return nil
	}
}

// TendReservations moves and makes up slots, as workers do every second.
func (f *Fleet) TendReservations(at Position) error {
	if !f.state.HasReservations() {
		return nil
	}
	decider, err := f.configs.current()
	if err != nil {
		return err
	}
	for _, r := range f.state.Reservations() {
		if op := decider.Tend(r); op != nil {
			f.Apply(at, op)
		}
	}
	return nil
}

// Reservations lists the reservations as their RPC does.
func (f *Fleet) Reservations() ([]messages.ReservationRow, error) {
	rows := []messages.ReservationRow{}
	if !f.state.HasReservations() {
		return rows, nil
	}
	decider, err := f.configs.current()
	if err != nil {
		return nil, err
	}
	for _, r := range f.state.Reservations() {
		rows = append(rows, decider.Row(r))
	}
	return rows, nil
}
