package console

import (
	"cmp"
	"context"
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/novasched/novasched/cmd/internal/report"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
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
)

// fleetPage is the view Fleet.
type fleetPage struct {
	// Keys are those that it can be grouped by.
	Keys []string
	// Whole counts every node, and Shown those that match the search.
	Whole              group
	Shown              int
	Instances, Pending int64
	Groups             []*group
	MoreGroups         int
	// Size is the class of the heat maps.
	Size string
	// Found are the instances whose id or name was searched for.
	Found []messages.InstanceRow
}

// group is the nodes of one zone, or of one value of an aggregate key.
type group struct {
	Name, Link, PlanLink string
	Up, Down, Disabled   int
	Heat                 template.HTML
	// Hidden counts the nodes that Heat leaves out.
	Hidden int

	cells []*cell
	// stocks add up the nodes that are in service, by class.
	stocks map[string]*stock
}

// cell is a node in the heat map.
type cell struct {
	host, name string
	status     view.Status
	// share is the use of class, and is below 0 if the node lacks the class that was asked for.
	share float64
	class string
}

func gatherFleet(_ context.Context, r *replica, query url.Values) (any, error) {
	page := new(fleetPage)
	groups := map[string]*group{}
	r.View(func(p *fleet.Fleet) { page.read(p, query, groups) })

	page.Size = "dots"
	if page.Shown <= maxTiles {
		page.Size = "named"
	} else if page.Shown <= maxSquares {
		page.Size = "squares"
	}
	names := slices.Sorted(maps.Keys(groups))
	if len(names) > 0 && names[0] == "" {
		names = append(names[1:], "")
	}
	names, page.MoreGroups = names[:min(len(names), maxGroups)], max(0, len(names)-maxGroups)
	cells := 0
	for _, name := range names {
		cells += len(groups[name].cells)
	}
	for _, name := range names {
		g := groups[name]
		g.label(name, query)
		g.draw(max(1, len(g.cells)*maxCells/cells), page.Size == "named")
		page.Groups = append(page.Groups, g)
	}
	return page, nil
}

// read does all that needs the fleet, in one pass over its nodes.
func (page *fleetPage) read(p *fleet.Fleet, query url.Values, groups map[string]*group) {
	fleet := p.State()
	meter := p.Meter()
	downTime := p.Settings().DownTime()
	by := query.Get("by")
	colour := query.Get("colour")
	status := query.Get("status")
	only := query.Get("group")
	matches := page.search(fleet, field(query, "q"))
	page.Keys, page.Pending = aggregateKeys(fleet), int64(fleet.PendingClaims())
	var in []*group
	for _, h := range fleet.Nodes() {
		c := &cell{host: h.Host(), name: view.NodeName(h.Host(), h.Node()), share: -1}
		c.status = min(view.Disabled, view.StatusOf(&messages.HostRow{Up: h.Up(downTime), Disabled: h.Service().Disabled}))
		page.Instances += h.NumInstances()
		in = append(in[:0], &page.Whole)
		for _, name := range groupsOf(h, meter, by) {
			if (only == "" || only == name) && (status == "" || status == statusNames[c.status]) && matches(h, c.name) {
				if groups[name] == nil {
					groups[name] = new(group)
				}
				in, groups[name].cells = append(in, groups[name]), append(groups[name].cells, c)
			}
		}
		if len(in) > 1 {
			page.Shown++
		}
		for _, g := range in {
			*[...]*int{view.Up: &g.Up, view.Down: &g.Down, view.Disabled: &g.Disabled}[c.status]++
		}
		for class, usage := range meter.Resources(h) {
			if share := view.Share(usage); (colour == "" || colour == class) && share > c.share {
				c.share, c.class = share, class
			}
			for _, g := range in {
				g.count(class, usage, c.status)
			}
		}
	}
}

var statusNames = [...]string{view.Up: "up", view.Down: "down", view.Disabled: "disabled"}

// search matches a part of a node's name, an aggregate's whole name, or the id or name of an instance on the node.
func (page *fleetPage) search(fleet *state.HostStateMap, text string) func(h *state.HostState, name string) bool {
	const mostInstances = 20
	if text == "" {
		return func(*state.HostState, string) bool { return true }
	}
	page.Found = fleet.Instances(messages.InstancesQuery{InstanceUUID: text}, 1)
	if len(page.Found) == 0 {
		page.Found = fleet.Instances(messages.InstancesQuery{Name: text}, mostInstances)
	}
	hosts, lower := map[string]bool{}, strings.ToLower(text)
	for _, row := range page.Found {
		hosts[row.Host] = true
	}
	for _, aggregate := range fleet.Aggregates() {
		if strings.EqualFold(aggregate.Name, text) {
			for _, host := range aggregate.Hosts {
				hosts[host] = true
			}
		}
	}
	return func(h *state.HostState, name string) bool {
		return hosts[h.Host()] || strings.Contains(strings.ToLower(name), lower)
	}
}

// aggregateKeys lists the keys of the aggregates' metadata, but for the zone's.
func aggregateKeys(fleet *state.HostStateMap) []string {
	keys := map[string]bool{}
	for _, aggregate := range fleet.Aggregates() {
		for key := range aggregate.Metadata {
			keys[key] = true
		}
	}
	delete(keys, "availability_zone")
	return firstChoices(slices.Sorted(maps.Keys(keys)))
}

// firstChoices keeps a form's list short. What it leaves out can still be typed, or put in the URL.
func firstChoices(all []string) []string { return all[:min(len(all), 500)] }

var noValue = []string{""}

func groupsOf(h *state.HostState, meter interface {
	Zones(*state.HostState) []string
}, key string) []string {
	if key == "" {
		return meter.Zones(h)
	}
	if values := h.AggregateValuesOf(key); len(values) > 0 {
		return values[:min(len(values), maxClasses)]
	}
	return noValue
}

func (g *group) count(class string, usage messages.ResourceUsage, status view.Status) {
	s := g.stocks[class]
	if s == nil {
		s = (&stock{Class: class})
		if g.stocks == nil {
			g.stocks = map[string]*stock{}
		}
		g.stocks[class] = s
	}
	if status == view.Up {
		s.add(usage)
	}
}

// Stocks lists the group's headroom.
func (g *group) Stocks() []*stock { return sortedStocks(g.stocks) }

// Nodes counts the group's nodes.
func (g *group) Nodes() int { return g.Up + g.Down + g.Disabled }

func (g *group) label(name string, query url.Values) {
	const mostInURL = 100
	by := query.Get("by")
	g.Name = cmp.Or(name, "no "+by)
	if name != "" && !query.Has("group") {
		g.Link = link("/", "by", by, "colour", query.Get("colour"), "group", name)
	}
	if by == "" && field(query, "q") == "" && query.Get("status") == "" {
		g.PlanLink = link("/plans", "zone", name)
	} else if len(g.cells) <= mostInURL {
		var hosts []string
		for _, c := range g.cells {
			hosts = append(hosts, c.host)
		}
		g.PlanLink = link("/plans", "hosts", strings.Join(slices.Compact(hosts), " "))
	}
}

// draw writes the cells by hand, since a template would take ten times as long over 10,000 of them.
// Only the first of the small ones is a stop for the Tab key; console.js lets the arrow keys reach the others.
func (g *group) draw(most int, named bool) {
	g.Hidden = max(0, len(g.cells)-most)
	if g.Hidden > 0 {
		slices.SortStableFunc(g.cells, func(a, b *cell) int { return cmp.Or(cmp.Compare(b.status, a.status), cmp.Compare(b.share, a.share)) })
	}
	var out strings.Builder
	for i, c := range g.cells[:len(g.cells)-g.Hidden] {
		name := template.HTMLEscapeString(report.Plain(c.name))
		shade := "none"
		figure := "none"
		if c.status != view.Up {
			shade, figure = "off", statusNames[c.status]
		} else if c.share >= 0 {
			shade = fmt.Sprint("h", int(10*min(c.share, 1)))
			figure = fmt.Sprintf("%.0f%% %s", 100*c.share, template.HTMLEscapeString(report.Plain(classLabel(c.class))))
		}
		out.WriteString(`<a href="/host?name=` + url.QueryEscape(c.host) + `" class="` + shade + `" title="` + name + ": " + figure + `"`)
		switch {
		case named:
			out.WriteString("><b>" + name + "</b> " + figure + "</a>")
		case i > 0:
			out.WriteString(` tabindex="-1"></a>`)
		default:
			out.WriteString("></a>")
		}
	}
	g.Heat = template.HTML(out.String())
}
