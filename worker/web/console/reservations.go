package console

import (
	"context"
	"net/url"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// reservationsPage is the view Reservations.
type reservationsPage struct {
	// Rows holds the first reservations by name, or only the one that the query names.
	Rows []reservationRow
	More int
	// Named says that the query names one, whose nodes are then listed.
	Named  bool
	Events []*messages.Event
}

type reservationRow struct {
	messages.ReservationRow
	Purpose, Standing string
}

func gatherReservations(_ context.Context, r *replica, query url.Values) (any, error) {
	var rows []messages.ReservationRow
	var err error
	r.View(func(f *fleet.Fleet) { rows, err = f.Reservations() })
	if err != nil {
		return nil, err
	}
	name := field(query, "name")
	page := &reservationsPage{Named: name != ""}
	for _, row := range rows {
		switch {
		case page.Named && row.Name != name:
		case len(page.Rows) == maxRows:
			page.More++
		default:
			page.Rows = append(page.Rows, reservationRow{row, view.ReservationPurpose(&row), view.ReservationStanding(&row)})
		}
	}
	page.Events = r.recent.find(maxHostEvents, func(e *messages.Event) bool {
		return e.Reservation != "" && (!page.Named || e.Reservation == name)
	})
	return page, nil
}
