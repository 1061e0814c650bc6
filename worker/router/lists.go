package router

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/paging"
)

const leftOut = "the list leaves it out"

// merger makes one page of the cells' pages. Every cell sorts by the same key and takes the same
// cursor, so the router's cursor is a worker's, and the next page may go to any router.
type merger[Row any] struct {
	key  func(Row) string
	rows []Row
	// horizon is the least cursor of the cells that have more. Rows past it wait for the next page, since rows before them may be missing.
	horizon string
}

func (m *merger[Row]) add(rows []Row, next string) {
	m.rows = append(m.rows, rows...)
	if next != "" && (m.horizon == "" || next < m.horizon) {
		m.horizon = next
	}
}

// page keeps rows of one key together, after join has seen them, and is cut to fit a message.
func (m *merger[Row]) page(r *router, c *call, limit int64, join func([]Row) []Row, wrap func(rows []Row, next string) any) any {
	byKey := map[string][]Row{}
	for _, row := range m.rows {
		if key := m.key(row); m.horizon == "" || key <= m.horizon {
			byKey[key] = append(byKey[key], row)
		}
	}
	var groups [][]Row
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		groups = append(groups, join(byKey[key]))
	}
	page := paging.Page[[]Row]{
		Limit:    limit,
		Encoding: messages.EncodingOf(c.msg.Data),
		MaxBytes: int(r.conn.MaxPayload()),
		Cursor:   func(group []Row) string { return m.key(group[0]) },
		Reply: func(groups [][]Row, next string) any {
			rows := append([]Row{}, slices.Concat(groups...)...)
			return wrap(rows, cmp.Or(next, m.horizon))
		},
	}
	return page.Cut(groups)
}

func asTheyAre[Row any](rows []Row) []Row { return rows }

func (r *router) hosts(c *call) (any, *messages.Error) {
	pages, failure := someOf(c, gather[messages.HostsReply](r, c, r.cells), leftOut)
	if failure != nil {
		return nil, failure
	}
	m := merger[messages.HostRow]{key: paging.HostCursor}
	var unreported []messages.UnreportedHost
	for _, page := range pages {
		m.add(page.Hosts, page.Next)
		unreported = append(unreported, page.Unreported...)
	}
	slices.SortStableFunc(unreported, func(a, b messages.UnreportedHost) int { return strings.Compare(a.Host, b.Host) })
	var twice bool
	join := func(rows []messages.HostRow) []messages.HostRow {
		if len(rows) > 1 && !twice {
			twice = true
			c.warn(fmt.Sprintf("the host %q is in several cells, and each counts all of its room; a node must report to one cell only", rows[0].Host))
		}
		return rows
	}
	return m.page(r, c, c.payload.(*messages.Query).Limit, join, func(rows []messages.HostRow, next string) any {
		return struct {
			messages.HostsReply
			messages.ChangeReply
		}{
			messages.HostsReply{Hosts: rows, Next: next, Unreported: unreported[:min(len(unreported), paging.MostUnreported)]},
			messages.ChangeReply{Warnings: c.warnings},
		}
	}), nil
}

func (r *router) claims(c *call) (any, *messages.Error) {
	pages, failure := someOf(c, gather[messages.ClaimsReply](r, c, r.cells), leftOut)
	if failure != nil {
		return nil, failure
	}
	m := merger[messages.ClaimRow]{key: func(row messages.ClaimRow) string { return row.InstanceUUID }}
	for _, page := range pages {
		m.add(page.Claims, page.Next)
	}
	return m.page(r, c, c.payload.(*messages.Query).Limit, asTheyAre, func(rows []messages.ClaimRow, next string) any {
		return struct {
			messages.ClaimsReply
			messages.ChangeReply
		}{messages.ClaimsReply{Claims: rows, Next: next}, messages.ChangeReply{Warnings: c.warnings}}
	}), nil
}

func (r *router) instances(c *call) (any, *messages.Error) {
	pages, failure := someOf(c, gather[messages.InstancesReply](r, c, r.cells), leftOut)
	if failure != nil {
		return nil, failure
	}
	m := merger[messages.InstanceRow]{key: func(row messages.InstanceRow) string { return row.InstanceUUID }}
	// Cells do not know of each other's instances, so only here can one be seen to be in two.
	inCells := map[string]int{}
	for _, page := range pages {
		m.add(page.Instances, page.Next)
		for i, row := range page.Instances {
			if i == 0 || page.Instances[i-1].InstanceUUID != row.InstanceUUID {
				inCells[row.InstanceUUID]++
			}
		}
	}
	recentMoves := sync.OnceValue(func() map[string]uint64 { return r.moves.recent(r.Timeout / 2) })
	arrived := func(row messages.InstanceRow) bool {
		return row.RequestID != "" && recentMoves()[r.moves.subject(row.RequestID, row.InstanceUUID)] > 0
	}
	join := func(rows []messages.InstanceRow) []messages.InstanceRow {
		if inCells[rows[0].InstanceUUID] > 1 {
			flagAcrossCells(rows, arrived)
		}
		return rows
	}
	return m.page(r, c, c.payload.(*messages.InstancesQuery).Limit, join, func(rows []messages.InstanceRow, next string) any {
		return messages.InstancesReply{Instances: rows, Next: next, Warnings: c.warnings}
	}), nil
}

// flagAcrossCells marks an instance that several cells have. As within a cell, a stopped copy of one that is awake elsewhere is a leftover.
// Otherwise it is moving if it runs on one host and has one claim, if one of its two hosts is busy with it, or if it has just arrived on one.
func flagAcrossCells(rows []messages.InstanceRow, arrived func(messages.InstanceRow) bool) {
	awake := slices.ContainsFunc(rows, isAwake)
	var places []messages.InstanceRow
	for i := range rows {
		row := &rows[i]
		if awake && row.State == messages.StateStopped && !row.Pending && !arrived(*row) {
			row.Leftover = true
		}
		if !row.Leftover {
			places = append(places, *row)
		}
	}
	busy := slices.ContainsFunc(places, func(row messages.InstanceRow) bool { return row.State == messages.StateBusy })
	moving := len(places) == 2 && (busy || places[0].Pending != places[1].Pending || slices.ContainsFunc(places, arrived))
	for i := range rows {
		several := len(places) > 1 && !rows[i].Leftover
		rows[i].Moving = several && moving
		rows[i].Duplicate = several && !moving
	}
}

// isAwake says whether a row's node lists the instance in another state than stopped.
func isAwake(row messages.InstanceRow) bool {
	return row.State != "" && row.State != messages.StateStopped
}

func (r *router) aggregates(c *call) (any, *messages.Error) {
	pages, failure := someOf(c, gather[messages.AggregatesReply](r, c, r.cells), leftOut)
	if failure != nil {
		return nil, failure
	}
	m := merger[messages.Aggregate]{key: func(a messages.Aggregate) string { return a.Name }}
	for _, page := range pages {
		m.add(page.Aggregates, page.Next)
	}
	return m.page(r, c, c.payload.(*messages.AggregatesQuery).Limit, joinAggregates, func(rows []messages.Aggregate, next string) any {
		return struct {
			messages.AggregatesReply
			messages.ChangeReply
		}{messages.AggregatesReply{Aggregates: rows, Next: next}, messages.ChangeReply{Warnings: c.warnings}}
	}), nil
}

// joinAggregates makes one of the cells' aggregates of a name, with all their hosts. Those with
// hosts and different metadata stay apart, so that no host is shown with metadata that it lacks.
func joinAggregates(copies []messages.Aggregate) (joined []messages.Aggregate) {
	for _, a := range copies {
		at := slices.IndexFunc(joined, func(other messages.Aggregate) bool { return maps.Equal(other.Metadata, a.Metadata) })
		if at >= 0 {
			joined[at].Hosts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(joined[at].Hosts, a.Hosts))))
		} else if len(a.Hosts) > 0 {
			joined = append(joined, a)
		}
	}
	if joined == nil {
		return copies[:1]
	}
	return joined
}
