package router

import (
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
)

// reserve sends a reservation to the cell that a request with its fields would go to.
// A failover reservation without a zone goes to every cell, and each then covers its own hosts.
func (r *router) reserve(c *call) (any, *messages.Error) {
	asked := c.payload.(*messages.Reserve)
	cells := r.cells
	if !asked.Failover || asked.AvailabilityZone != "" {
		to, refusal := r.route(&asked.Request)
		if refusal != nil {
			return nil, refusal
		}
		forgetCellName(&asked.Request, to)
		cells = []*cell{to}
	}
	holders, failure := r.holdersOf(c, asked.Name)
	if failure != nil {
		return nil, failure
	}
	for _, holder := range holders {
		if !slices.Contains(cells, holder) {
			return nil, messages.Errorf(messages.InvalidRequest,
				"name: %q is another reservation, in the cell %s; delete that first, or choose another name", asked.Name, holder)
		}
	}
	data, _ := messages.MessagePack.Marshal(asked) // it was decoded, so it encodes
	answers := gatherEach[messages.ReserveReply](r, c, cells, func(*cell) []byte { return data })
	if refusal := r.undoIfRefused(asked.Name, answers, holders); refusal != nil {
		return nil, refusal
	}
	if failure := allOf(c, answers); failure != nil {
		return nil, failure
	}
	var rows []messages.ReservationRow
	for _, a := range answers {
		rows = append(rows, a.reply.Reservation)
	}
	return messages.ReserveReply{Reservation: joinReservations(rows)[0], Warnings: c.warnings}, nil
}

// holdersOf lists the cells that have a reservation of this name.
func (r *router) holdersOf(c *call, name string) (holders []*cell, failure *messages.Error) {
	found := lookUp[messages.ReservationsReply](r, r.cells, messages.MethodReservations, messages.ReservationsQuery{Name: name})
	for _, a := range found {
		if len(a.reply.Reservations) > 0 {
			holders = append(holders, a.cell)
		}
	}
	_, failure = someOf(c, found, "it may have another reservation of this name")
	return holders, failure
}

// undoIfRefused returns the first refusal of any cell, after ending the reservation
// in the cells that have just made it. The holders had it before, and keep it.
func (r *router) undoIfRefused(name string, answers []answer[messages.ReserveReply], holders []*cell) *messages.Error {
	var refusal *messages.Error
	var made []*cell
	for _, a := range answers {
		switch {
		case a.failure == nil && !slices.Contains(holders, a.cell):
			made = append(made, a.cell)
		case a.failure != nil && a.failure.Code != messages.Unavailable && refusal == nil:
			refusal = a.failure
		}
	}
	if refusal == nil {
		return nil
	}
	for _, a := range lookUp[messages.UnreserveReply](r, made, messages.MethodUnreserve, messages.Unreserve{Name: name}) {
		if a.failure != nil {
			return messages.Errorf(refusal.Code, "%s. The cell %s may still hold its part, so delete the reservation", refusal.Message, a.cell)
		}
	}
	return refusal
}

func (r *router) unreserve(c *call) (any, *messages.Error) {
	answers := gather[messages.UnreserveReply](r, c, r.cells)
	deleted := slices.ContainsFunc(answers, func(a answer[messages.UnreserveReply]) bool { return a.reply.Deleted })
	return messages.UnreserveReply{Deleted: deleted}, allOf(c, answers)
}

func (r *router) reservations(c *call) (any, *messages.Error) {
	pages, failure := someOf(c, gather[messages.ReservationsReply](r, c, r.cells), leftOut)
	if failure != nil {
		return nil, failure
	}
	m := merger[messages.ReservationRow]{key: func(row messages.ReservationRow) string { return row.Name }}
	for _, page := range pages {
		m.add(page.Reservations, page.Next)
	}
	return m.page(r, c, c.payload.(*messages.ReservationsQuery).Limit, joinReservations, func(rows []messages.ReservationRow, next string) any {
		return struct {
			messages.ReservationsReply
			messages.ChangeReply
		}{messages.ReservationsReply{Reservations: rows, Next: next}, messages.ChangeReply{Warnings: c.warnings}}
	}), nil
}

// joinReservations makes one row of the cells' parts of a failover reservation without a zone. Any other rows of one name stay apart.
func joinReservations(parts []messages.ReservationRow) []messages.ReservationRow {
	// These are the most that a worker's row lists.
	const mostNodes, mostUncovered = 1000, 100
	if slices.ContainsFunc(parts, func(part messages.ReservationRow) bool { return !part.Failover || part.AvailabilityZone != "" }) {
		return parts
	}
	joined := parts[0]
	joined.Resources = map[string]int64{}
	maps.Copy(joined.Resources, parts[0].Resources)
	for _, part := range parts[1:] {
		joined.Short += part.Short
		joined.Nodes = append(joined.Nodes, part.Nodes...)
		joined.Uncovered = append(joined.Uncovered, part.Uncovered...)
		joined.MoreUncovered = joined.MoreUncovered || part.MoreUncovered
		for class, amount := range part.Resources {
			joined.Resources[class] += amount
		}
	}
	joined.MoreUncovered = joined.MoreUncovered || len(joined.Uncovered) > mostUncovered
	joined.Uncovered = joined.Uncovered[:min(len(joined.Uncovered), mostUncovered)]
	joined.Nodes = joined.Nodes[:min(len(joined.Nodes), mostNodes)]
	return []messages.ReservationRow{joined}
}
