package admin

import (
	"context"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/fleet"
)

// Reservations lists every reservation or, unless name is "", the one of that name, which must exist.
func (a Admin) Reservations(ctx context.Context, name string) ([]messages.ReservationRow, error) {
	rows, err := Collect(a.Client.Reservations(ctx, messages.ReservationsQuery{Name: name}))
	if err != nil || len(rows) > 0 || name == "" {
		return rows, err
	}
	all, err := Collect(a.Client.Reservations(ctx, messages.ReservationsQuery{}))
	if err != nil {
		return nil, err
	}
	return reservationsNamed(all, name)
}

// ReservationsOf is Admin.Reservations for a fleet in memory.
func ReservationsOf(f *fleet.Fleet, name string) ([]messages.ReservationRow, error) {
	all, err := f.Reservations()
	if err != nil || name == "" {
		return all, err
	}
	return reservationsNamed(all, name)
}

func reservationsNamed(all []messages.ReservationRow, name string) ([]messages.ReservationRow, error) {
	var known []string
	for _, row := range all {
		known = append(known, row.Name)
	}
	if !slices.Contains(known, name) {
		return nil, fleet.Unknown("reservation", name, known)
	}
	return slices.DeleteFunc(all, func(row messages.ReservationRow) bool { return row.Name != name }), nil
}

// DeleteReservation fails if there is no reservation of the name. It looks first,
// because the reply to a retry says that there is none when the first try has deleted it.
func (a Admin) DeleteReservation(ctx context.Context, name string) error {
	if name == "" {
		return config.Mistakef("name the reservation; 'novasched reservation list' shows them")
	}
	if _, err := a.Reservations(ctx, name); err != nil {
		return err
	}
	_, err := a.Client.Unreserve(ctx, name)
	return err
}
