package client

import (
	"context"

	"github.com/novasched/novasched/messages"
)

// Cells lists the cells behind the client's subject prefix. There are none unless
// a router answers. It asks only once, since nobody answers for a single deployment.
func (c *Client) Cells(ctx context.Context) messages.CellsReply {
	var reply messages.CellsReply
	never := func(error) bool { return false }
	if err := c.call(ctx, messages.MethodCells, struct{}{}, &reply, never); err != nil {
		return messages.CellsReply{}
	}
	return reply
}
