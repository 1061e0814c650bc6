package console

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/internal/scheduler"
	"github.com/novasched/novasched/worker/view"
)

// The most that one page of the fleet draws.
const (
	maxCells   = 20_000
	maxGroups  = 300
	maxClasses = 12
	// Up to maxTiles nodes are drawn with their names, and up to maxSquares large enough to point at with ease.
	maxTiles   = 240
	maxSquares = 2500
	// maxListed bounds the lists above the maps.
	maxListed = 20
)

// zoneKey groups by zone. It is the default.
const zoneKey = "availability_zone"

// fleetPage is the view Fleet.
type fleetPage struct {
	// Keys are those that it can be grouped by, and Classes those that it can be coloured by.
	Keys, Classes []string
	// Whole counts every node, and Shown those that pass the filters.
	Whole view.Usage
	Shown int
	// GroupKey is the key of which the query's group is a value.
	GroupKey   string
	Groups     []*group
	MoreGroups int
	// Size is the class of the heat maps.
	Size   string
	Search *search
	// Unreported are hosts that have sent only invalid reports.
	Unreported     []messages.UnreportedHost
	MoreUnreported int
	Findings       findings
}

// fleetQuery is what the view's URL asks for.
type fleetQuery struct {
	// by is the key to group by, and colour the class to colour by.
	by, colour   string
	fullestFirst bool
	// The rest choose the nodes to draw. group is a value of groupKey.
	text, status, group, groupKey string
}

func gatherFleet(ctx context.Context, r *replica, query url.Values) (any, error) {
	q := fleetQuery{
		by: cmp.Or(query.Get("by"), zoneKey), colour: query.Get("colour"), fullestFirst: query.Get("order") == "fullest",
		text: field(query, "q"), status: query.Get("status"), group: query.Get("group"),
	}
	q.groupKey = cmp.Or(query.Get("of"), q.by)
	page := &fleetPage{GroupKey: q.groupKey, Findings: r.check.latest(ctx, r)}
	r.View(func(f *fleet.Fleet) { page.read(f, q) })
	for _, stock := range page.Whole.Stocks() {
		page.Classes = append(page.Classes, stock.Class)
	}
	switch {
	case page.Shown <= maxTiles:
		page.Size = "named"
	case page.Shown <= maxSquares:
		page.Size = "squares"
	default:
		page.Size = "dots"
	}
	page.draw(q, query)
	return page, nil
}

// read does all that needs the fleet. The filters choose which nodes get a cell, and so which groups are drawn.
func (page *fleetPage) read(f *fleet.Fleet, q fleetQuery) {
	meter := f.Meter()
	page.Keys = aggregateKeys(f.State())
	page.Search = newSearch(f.State(), q.text)
	page.readUnreported(f.State())
	// cells has an entry for each node, which is nil if it is not drawn.
	cells := make([]*cell, 0, f.State().Len())
	names := map[string]bool{}
	for h, node := range f.NodeUsage() {
		page.Whole.Add(node)
		if !q.admits(h, node, meter) || !page.Search.matches(h) {
			cells = append(cells, nil)
			continue
		}
		page.Shown++
		cells = append(cells, newCell(node, q.colour))
		for _, name := range groupsOf(h, meter, q.by) {
			names[name] = true
		}
	}
	groups := page.chooseGroups(names, q)
	// A group's usage is that of all its nodes, drawn or not.
	next := 0
	for h, node := range f.NodeUsage() {
		for _, name := range groupsOf(h, meter, q.by) {
			if g := groups[name]; g != nil {
				g.add(node, cells[next])
			}
		}
		next++
	}
}

// chooseGroups makes the page's groups, in order and with the nodes that lack the key last. It returns them by value.
func (page *fleetPage) chooseGroups(values map[string]bool, q fleetQuery) map[string]*group {
	if q.group != "" && q.groupKey == q.by {
		// The hosts of the chosen group may be in others too.
		maps.DeleteFunc(values, func(value string, _ bool) bool { return value != q.group })
	}
	sorted := slices.Sorted(maps.Keys(values))
	if len(sorted) > 0 && sorted[0] == "" {
		sorted = append(sorted[1:], "")
	}
	page.MoreGroups = max(0, len(sorted)-maxGroups)
	groups := map[string]*group{}
	for _, value := range sorted[:min(len(sorted), maxGroups)] {
		groups[value] = &group{value: value}
		page.Groups = append(page.Groups, groups[value])
	}
	return groups
}

func (page *fleetPage) readUnreported(m *state.HostStateMap) {
	hosts := slices.DeleteFunc(m.Unreported(), func(u messages.UnreportedHost) bool { return !page.Search.isIn(u.Host) })
	page.Unreported = hosts[:min(len(hosts), maxListed)]
	page.MoreUnreported = len(hosts) - len(page.Unreported)
}

// admits applies the filters by status and by group.
func (q *fleetQuery) admits(h *state.HostState, node *view.Node, meter *scheduler.Meter) bool {
	if q.group != "" && !slices.Contains(groupsOf(h, meter, q.groupKey), q.group) {
		return false
	}
	switch q.status {
	case "up":
		return node.Status == view.Up
	case "down":
		return node.Status&view.Down != 0
	case "disabled":
		return node.Status&view.Disabled != 0
	}
	return q.status == ""
}

// draw gives each group its share of the cells that a page may have.
func (page *fleetPage) draw(q fleetQuery, query url.Values) {
	cells := 0
	for _, g := range page.Groups {
		cells += len(g.cells)
	}
	for _, g := range page.Groups {
		g.label(q, query)
		g.draw(max(1, len(g.cells)*maxCells/cells), page.Size == "named", q.fullestFirst)
	}
}

// aggregateKeys lists the keys of the aggregates' metadata, but for the zone's.
func aggregateKeys(m *state.HostStateMap) []string {
	keys := map[string]bool{}
	for _, aggregate := range m.Aggregates() {
		for key := range aggregate.Metadata {
			keys[key] = true
		}
	}
	delete(keys, zoneKey)
	return slices.Sorted(maps.Keys(keys))
}

var noValue = []string{""}

func groupsOf(h *state.HostState, meter *scheduler.Meter, key string) []string {
	if key == zoneKey {
		return meter.Zones(h)
	}
	if values := h.AggregateValuesOf(key); len(values) > 0 {
		return values
	}
	return noValue
}
