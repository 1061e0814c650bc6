package core

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/paging"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// replyOverhead is room for a reply's own fields around its rows.
const replyOverhead = 4096

// listOne answers the oldest listing, unless the one before is still being sent. It only
// copies the rows. Fitting them to a message and encoding them, which cost far more, are offloaded.
func (c *Core) listOne() {
	if c.sendingListing || len(c.listings) == 0 {
		return
	}
	t := c.listings[0]
	c.listings[0], c.listings = nil, c.listings[1:]
	if t.answered {
		return
	}
	reply := c.list(t)
	if c.Offload == nil {
		t.answer(reply())
		return
	}
	t.answered, c.sendingListing = true, true
	c.Offload(func() { t.Reply(reply()) })
}

// ListingSent answers Offload.
func (c *Core) ListingSent() { c.sendingListing = false }

// A listing returns a reply. It reads nothing that the Core may change, so any goroutine may call it.
type listing func() any

func fixed(reply any) listing { return func() any { return reply } }

func (c *Core) list(t *Task) listing {
	fleet := c.Fleet()
	switch q := t.List.(type) {
	case *HostsQuery:
		return c.listHosts(t, q)
	case *ClaimsQuery:
		rows := fleet.Claims(q.Host, q.After, paging.Limit(q.Limit)+1)
		return page(c, t, rows, q.Limit, func(row messages.ClaimRow) string { return row.InstanceUUID },
			func(rows []messages.ClaimRow, next string) any {
				return &messages.ClaimsReply{Claims: rows, Next: next}
			})
	case *messages.AggregatesQuery:
		return c.listAggregates(t, q)
	case *messages.InstancesQuery:
		return c.listInstances(t, q)
	case *messages.ReservationsQuery:
		return c.listReservations(t, q)
	case *messages.JournalQuery:
		return fixed(c.journalStatus())
	}
	panic(fmt.Sprintf("core: no RPC lists by a %T", t.List))
}

// listInstances counts instances against the limit, and not rows, so that the rows of one stay together.
// It decodes no more descriptions than a message could hold.
func (c *Core) listInstances(t *Task, q *messages.InstancesQuery) listing {
	var instances [][]messages.InstanceRow
	limit := q.Limit
	room := c.MaxPayload
	for rows, bytes := range c.fleet.FindInstances(*q, paging.Limit(limit)+1) {
		instances = append(instances, rows)
		room -= bytes
		if room < 0 && len(instances) > 1 {
			limit = int64(len(instances) - 1)
			break
		}
	}
	for i := 0; q.Violations && i < len(instances); i++ {
		c.Violations().Mark(instances[i])
	}
	return page(c, t, instances, limit, func(rows []messages.InstanceRow) string { return rows[0].InstanceUUID },
		func(instances [][]messages.InstanceRow, next string) any {
			return &messages.InstancesReply{Instances: append([]messages.InstanceRow{}, slices.Concat(instances...)...), Next: next}
		})
}

// page cuts rows to what fits a message. If the list goes on, there must be one more of them than the page can have.
func page[Row any](c *Core, t *Task, rows []Row, limit int64, cursor func(Row) string, wrap func([]Row, string) any) listing {
	p := paging.Page[Row]{Limit: limit, Encoding: t.Encoding, MaxBytes: c.MaxPayload, Cursor: cursor, Reply: wrap}
	return func() any { return p.Cut(rows) }
}

func (c *Core) listHosts(t *Task, q *HostsQuery) listing {
	nodes := c.fleet.Nodes()
	if q.Host != "" {
		nodes = c.fleet.NodesOf(q.Host)
	}
	var unreported []messages.UnreportedHost
	if q.After == "" {
		unreported = slices.DeleteFunc(c.fleet.Unreported(), func(h messages.UnreportedHost) bool { return q.Host != "" && h.Host != q.Host })
		unreported = unreported[:min(len(unreported), paging.MostUnreported)]
	} else {
		host, node, hasNode := strings.Cut(q.After, " ")
		nodes = nodes[sort.Search(len(nodes), func(i int) bool {
			return nodes[i].Host() > host || hasNode && nodes[i].Host() == host && nodes[i].Node() > node
		}):]
	}
	rows := make([]messages.HostRow, min(len(nodes), paging.Limit(q.Limit)+1))
	downTime, ratios := c.Settings.DownTime(), c.Settings.Ratios()
	row := func(h *state.HostState) messages.HostRow { return h.Row(downTime, ratios) }
	if q.Detail {
		row = scheduler.NewMeter(c.Settings).Row
	}
	for i := range rows {
		rows[i] = row(nodes[i])
	}
	return page(c, t, rows, q.Limit, paging.HostCursor, func(rows []messages.HostRow, next string) any {
		return &messages.HostsReply{Hosts: rows, Next: next, Unreported: unreported}
	})
}

func (c *Core) listAggregates(t *Task, q *messages.AggregatesQuery) listing {
	rows := []messages.Aggregate{}
	for _, a := range c.fleet.Aggregates() {
		if a.Name > q.After && len(rows) <= paging.Limit(q.Limit) {
			rows = append(rows, aggregateRow(*a))
		}
	}
	return page(c, t, rows, q.Limit, func(a messages.Aggregate) string { return a.Name },
		func(rows []messages.Aggregate, next string) any {
			return &messages.AggregatesReply{Aggregates: rows, Next: next}
		})
}

// aggregateRow has an empty list and map where a reply would otherwise say null.
func aggregateRow(a messages.Aggregate) messages.Aggregate {
	if a.Hosts == nil {
		a.Hosts = []string{}
	}
	if a.Metadata == nil {
		a.Metadata = map[string]string{}
	}
	return a
}

// checkListable refuses an aggregate that could be stored, but never listed.
func (c *Core) checkListable(update *messages.UpdateAggregates) *messages.Error {
	for i, a := range update.Aggregates {
		if size, most := encodedSize(messages.JSON, a), c.MaxPayload-replyOverhead; size > most {
			return messages.Errorf(messages.InvalidRequest, "aggregates[%d]: must have at most %d bytes as JSON, to fit a reply, not %d", i, most, size)
		}
	}
	return nil
}
