package console

import (
	"cmp"
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/novasched/novasched/worker/view"
	"github.com/novasched/novasched/worker/web/page"
)

const (
	// mostHostsInURL is the size of the largest group whose link to a plan names its hosts.
	mostHostsInURL = 100
	// namedFullest is how many of its fullest nodes a group names, when its cells are too small for names.
	namedFullest = 5
)

// group is the nodes of one zone, or of one value of an aggregate key.
type group struct {
	Name, Link, PlanLink string
	view.Usage
	Heat template.HTML
	// Matching counts the nodes that pass the filters, and Hidden those of them that Heat leaves out.
	Matching, Hidden int
	Fullest          []*cell

	// value is the zone or the key's value, or "" for the nodes that lack the key.
	value string
	cells []*cell
	// hosts stops growing once they are too many for a URL.
	hosts []string
}

// cell is a node in a heat map.
type cell struct {
	Host, Name string
	status     view.Status
	// share is the use of class, and is below 0 if the node lacks the class that was asked for.
	share float64
	class string
	// held says that reservations hold room on the node.
	held bool
}

func newCell(node *view.Node, class string) *cell {
	c := &cell{Host: node.Host, Name: view.NodeName(node.Host, node.Node), status: node.Status, share: -1}
	c.held = slices.ContainsFunc(node.Stocks, func(s view.Stock) bool { return s.Held > 0 })
	if stock, found := node.Fullest(class); found {
		c.share = stock.Share()
		c.class = stock.Class
	}
	return c
}

// Figure words the node's use, or why it has none.
func (c *cell) Figure() string {
	switch {
	case c.status != view.Up:
		return c.status.String()
	case c.share < 0:
		return "none"
	}
	return fmt.Sprintf("%.0f%% %s", view.WholePercent(c.share), view.ClassLabel(c.class))
}

// shade is the cell's class in console.css.
func (c *cell) shade() string {
	switch {
	case c.status != view.Up:
		return "off"
	case c.share < 0:
		return "none"
	}
	return fmt.Sprint("h", int(10*min(c.share, 1)))
}

// add counts a node, and draws it if it has a cell.
func (g *group) add(node *view.Node, drawn *cell) {
	g.Add(node)
	if g.Hosts > len(g.hosts) && len(g.hosts) <= mostHostsInURL {
		g.hosts = append(g.hosts, node.Host)
	}
	if drawn != nil {
		g.cells = append(g.cells, drawn)
	}
}

// Headroom lists the group's first classes.
func (g *group) Headroom() stockList { return firstStocks(g.Stocks()) }

// stockList is the start of a list of stocks, and the number of those that it leaves out.
type stockList struct {
	First []view.Stock
	More  int
}

func firstStocks(all []view.Stock) stockList {
	return stockList{all[:min(len(all), maxClasses)], max(0, len(all)-maxClasses)}
}

func (g *group) label(q fleetQuery, query url.Values) {
	name := g.value
	g.Name = cmp.Or(name, "no "+q.by)
	if name != "" && (name != q.group || q.by != q.groupKey) {
		g.Link = refined("/", query, "group", name, "of", q.by)
	}
	if q.by == zoneKey {
		g.PlanLink = link("/plans", "zone", name)
	} else if len(g.hosts) <= mostHostsInURL {
		g.PlanLink = refined("/plans", url.Values{"host": g.hosts})
	}
}

// draw writes at most so many cells. It does so by hand, since a template would take ten times as long over 10,000 of them.
// Only the first of the small ones is a stop for the Tab key; console.js lets the arrow keys reach the others.
func (g *group) draw(most int, named, fullestFirst bool) {
	g.Matching = len(g.cells)
	g.Hidden = max(0, len(g.cells)-most)
	if !named {
		g.findFullest()
	}
	if g.Hidden > 0 {
		// The nodes that are out of service and the fullest ones are those that must not be left out.
		slices.SortStableFunc(g.cells, func(a, b *cell) int { return cmp.Or(cmp.Compare(b.status, a.status), cmp.Compare(b.share, a.share)) })
		g.cells = g.cells[:most]
	}
	if fullestFirst {
		slices.SortStableFunc(g.cells, compareUse)
	}
	var out strings.Builder
	for i, c := range g.cells {
		name := template.HTMLEscapeString(page.Plain(c.Name))
		figure := template.HTMLEscapeString(page.Plain(c.Figure()))
		class, title := c.shade(), name+": "+figure
		if c.held {
			class += " held"
			title += ", with held room"
		}
		out.WriteString(`<a href="/host?name=` + url.QueryEscape(c.Host) + `" class="` + class + `" title="` + title + `"`)
		switch {
		case named:
			out.WriteString("><b>" + template.HTMLEscapeString(page.Plain(shortName(c.Name))) + "</b> " + figure + "</a>")
		case i > 0:
			out.WriteString(` tabindex="-1"></a>`)
		default:
			out.WriteString("></a>")
		}
	}
	g.Heat = template.HTML(out.String())
}

// shortName makes a long name fit a tile. It keeps the start and the end of what comes
// before the domain, since hosts mostly differ in a number there, and a node's name after it.
func shortName(name string) string {
	const most, start = 24, 8
	if utf8.RuneCountInString(name) <= most {
		return name
	}
	if !strings.Contains(name, "/") {
		if label, _, found := strings.Cut(name, "."); found {
			name = label + "…"
		}
	}
	runes := []rune(name)
	if len(runes) <= most {
		return name
	}
	return string(runes[:start]) + "…" + string(runes[len(runes)-(most-start-1):])
}

// compareUse puts the nodes that are in service first, and of them the fullest.
func compareUse(a, b *cell) int {
	return cmp.Or(cmp.Compare(a.status, b.status), cmp.Compare(b.share, a.share))
}

func (g *group) findFullest() {
	for _, c := range g.cells {
		at := len(g.Fullest)
		for at > 0 && c.share > g.Fullest[at-1].share {
			at--
		}
		if c.status == view.Up && c.share >= 0 && at < namedFullest {
			g.Fullest = slices.Insert(g.Fullest, at, c)
			g.Fullest = g.Fullest[:min(len(g.Fullest), namedFullest)]
		}
	}
}
