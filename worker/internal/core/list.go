package core

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

const (
	defaultPage   = 1000
	largestPage   = 10_000
	maxUnreported = 100
	// replyOverhead is room for a reply's own fields around its rows.
	replyOverhead = 4096
)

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
		rows := fleet.Claims(q.Host, q.After, pageLimit(q.Limit)+1)
		return page(c, t, rows, q.Limit, func(row messages.ClaimRow) string { return row.InstanceUUID },
			func(rows []messages.ClaimRow, next string) any {
				return &messages.ClaimsReply{Claims: rows, Next: next}
			})
	case *messages.AggregatesQuery:
		return c.listAggregates(t, q)
	case *messages.InstancesQuery:
		return c.listInstances(t, q)
	case *messages.JournalQuery:
		return fixed(c.journalStatus())
	}
	panic(fmt.Sprintf("core: no RPC lists by a %T", t.List))
}

// listInstances counts instances against the limit, and not rows, so that the rows of one stay together.
func (c *Core) listInstances(t *Task, q *messages.InstancesQuery) listing {
	var warnings []string
	if c.fleet.Format() < 2 {
		if q.ProjectID != "" || q.Name != "" {
			return fixed(&messages.Reply{Error: state.NeedsUpgrade("finding instances by name or project")})
		}
		warnings = []string{state.NeedsUpgrade("knowing more of an instance than its place").Message}
	}
	var instances [][]messages.InstanceRow
	for _, row := range c.fleet.Instances(*q, pageLimit(q.Limit)+1) {
		if last := len(instances) - 1; last >= 0 && instances[last][0].InstanceUUID == row.InstanceUUID {
			instances[last] = append(instances[last], row)
		} else {
			instances = append(instances, []messages.InstanceRow{row})
		}
	}
	return page(c, t, instances, q.Limit, func(rows []messages.InstanceRow) string { return rows[0].InstanceUUID },
		func(instances [][]messages.InstanceRow, next string) any {
			return &messages.InstancesReply{Instances: append([]messages.InstanceRow{}, slices.Concat(instances...)...), Next: next, Warnings: warnings}
		})
}

func pageLimit(limit int64) int { return int(min(cmp.Or(limit, defaultPage), largestPage)) }

// page cuts rows, of which there is one more than the limit if the list goes on, to what fits a message.
func page[Row any](c *Core, t *Task, rows []Row, limit int64, cursor func(Row) string, wrap func([]Row, string) any) listing {
	encoding, most := t.Encoding, c.MaxPayload
	return func() any {
		for n := min(len(rows), pageLimit(limit)); ; n /= 2 {
			next := ""
			if n < len(rows) {
				next = cursor(rows[n-1])
			}
			if reply := wrap(rows[:n], next); n <= 1 || encodedSize(encoding, reply) <= most {
				return reply
			}
		}
	}
}

// A host's name holds no space, so a space can end it in a cursor.
func hostCursor(row messages.HostRow) string { return row.Host + " " + row.Node }

func (c *Core) listHosts(t *Task, q *HostsQuery) listing {
	nodes := c.fleet.Nodes()
	if q.Host != "" {
		nodes = c.fleet.NodesOf(q.Host)
	}
	var unreported []messages.UnreportedHost
	if q.After == "" {
		unreported = slices.DeleteFunc(c.fleet.Unreported(), func(h messages.UnreportedHost) bool { return q.Host != "" && h.Host != q.Host })
		unreported = unreported[:min(len(unreported), maxUnreported)]
	} else {
		host, node, hasNode := strings.Cut(q.After, " ")
		nodes = nodes[sort.Search(len(nodes), func(i int) bool {
			return nodes[i].Host() > host || hasNode && nodes[i].Host() == host && nodes[i].Node() > node
		}):]
	}
	rows := make([]messages.HostRow, min(len(nodes), pageLimit(q.Limit)+1))
	downTime, ratios := c.Settings.DownTime(), c.Settings.Ratios()
	row := func(h *state.HostState) messages.HostRow { return h.Row(downTime, ratios) }
	if q.Detail {
		row = scheduler.NewMeter(c.Settings).Row
	}
	for i := range rows {
		rows[i] = row(nodes[i])
	}
	return page(c, t, rows, q.Limit, hostCursor, func(rows []messages.HostRow, next string) any {
		return &messages.HostsReply{Hosts: rows, Next: next, Unreported: unreported}
	})
}

func (c *Core) listAggregates(t *Task, q *messages.AggregatesQuery) listing {
	rows := []messages.Aggregate{}
	for _, a := range c.fleet.Aggregates() {
		if a.Name > q.After && len(rows) <= pageLimit(q.Limit) {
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
