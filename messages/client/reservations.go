package client

import (
	"context"
	"iter"

	"github.com/novasched/novasched/messages"
)

// Reserve holds room for a project or for the loss of a host. If a project's
// room does not fit whole, nothing is held, and the error matches ErrNoValidHost.
func (c *Client) Reserve(ctx context.Context, reserve messages.Reserve) (messages.ReservationRow, error) {
	var reply messages.ReserveReply
	err := c.call(ctx, messages.MethodReserve, &reserve, &reply, always)
	return reply.Reservation, err
}

// Unreserve ends a reservation, and says whether there was one of that name.
func (c *Client) Unreserve(ctx context.Context, name string) (deleted bool, err error) {
	var reply messages.UnreserveReply
	err = c.call(ctx, messages.MethodUnreserve, &messages.Unreserve{Name: name}, &reply, always)
	return reply.Deleted, err
}

// Reservations yields the reservations in order of name, as Hosts does nodes.
func (c *Client) Reservations(ctx context.Context, query messages.ReservationsQuery) iter.Seq2[messages.ReservationRow, error] {
	return rows(query.After, func(after string) ([]messages.ReservationRow, string, error) {
		next := query
		next.After = after
		var page messages.ReservationsReply
		err := c.call(ctx, messages.MethodReservations, &next, &page, always)
		return page.Reservations, page.Next, err
	})
}
