package flags

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
)

// MethodCells is the RPC that only a router serves. Its reply is a CellsReply.
const MethodCells messages.Method = "cells"

// CellsReply lists a router's cells.
type CellsReply struct {
	Cells []Cell `json:"cells"`
	// DefaultZone is the router's default_schedule_zone.
	DefaultZone string `json:"default_schedule_zone,omitempty"`
}

// Cell is a deployment behind a router. Its name is its subject prefix.
type Cell struct {
	Name  string   `json:"name"`
	Zones []string `json:"zones"`
}

// Cells asks a prefix for its cells. There are none unless a router answers.
func Cells(ctx context.Context, conn *nats.Conn, prefix messages.Prefix) (reply CellsReply) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	answer, err := conn.RequestWithContext(ctx, prefix.RPC(MethodCells), nil)
	if err != nil || messages.Unmarshal(answer.Data, &reply) != nil {
		return CellsReply{}
	}
	return reply
}
