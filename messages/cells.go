package messages

// MethodCells is the RPC that only a router serves, so Methods does not list it. Its reply is a CellsReply.
const MethodCells Method = "cells"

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
