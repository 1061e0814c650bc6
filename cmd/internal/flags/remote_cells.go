package flags

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

// Cells asks a prefix for its cells. There are none unless a router answers.
func Cells(ctx context.Context, conn *nats.Conn, prefix messages.Prefix) messages.CellsReply {
	return client.New(conn, client.WithPrefix(prefix)).Cells(ctx)
}
