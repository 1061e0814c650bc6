package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/view"
)

// Directory lists a fleet's nodes and aggregates, to look up the names that a user types.
type Directory struct {
	Nodes      []messages.HostRow
	Aggregates []messages.Aggregate

	// names is made on first use. It holds nil for a node's name that several hosts have.
	names map[string]*messages.NodeName
}

// DirectoryOf lists a fleet.
func DirectoryOf(f *Fleet) *Directory {
	d := &Directory{Nodes: make([]messages.HostRow, f.state.Len())}
	meter := f.Meter()
	for i, h := range f.state.Nodes() {
		d.Nodes[i] = meter.Row(h)
	}
	for _, aggregate := range f.state.Aggregates() {
		d.Aggregates = append(d.Aggregates, *aggregate)
	}
	return d
}

// Find looks up names as our tables print them: a host, host/node, a node alone, or a list of those
// with commas or spaces between. A whole host has no Node. Each is returned once, in the order given.
func (d *Directory) Find(args []string) (found []messages.NodeName, unknown []string) {
	d.index()
	seen := map[messages.NodeName]bool{}
	for _, arg := range args {
		names := []string{arg}
		if d.names[arg] == nil { // a name may itself hold a comma
			names = strings.FieldsFunc(arg, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		}
		for _, name := range names {
			switch node := d.names[name]; {
			case node != nil && !seen[*node]:
				seen[*node], found = true, append(found, *node)
			case node == nil && !seen[messages.NodeName{Node: name}]:
				seen[messages.NodeName{Node: name}], unknown = true, append(unknown, name)
			}
		}
	}
	return found, unknown
}

// index gives a host's own name precedence over host/node, and that over a node's name.
func (d *Directory) index() {
	if d.names != nil {
		return
	}
	d.names = map[string]*messages.NodeName{}
	for _, row := range d.Nodes {
		_, taken := d.names[row.Node]
		d.names[row.Node] = nil
		if !taken {
			d.names[row.Node] = &messages.NodeName{Host: row.Host, Node: row.Node}
		}
	}
	for _, row := range d.Nodes {
		node := &messages.NodeName{Host: row.Host, Node: row.Node}
		d.names[row.Host+"/"+row.Node], d.names[view.Safe(view.NodeName(row.Host, row.Node))] = node, node
	}
	for _, row := range d.Nodes {
		host := &messages.NodeName{Host: row.Host}
		d.names[view.Safe(row.Host)], d.names[row.Host] = host, host
	}
}

// Unknown is the error for a name that Find did not find.
func (d *Directory) Unknown(name string) error {
	d.index()
	if d.names[name] == nil && slices.ContainsFunc(d.Nodes, func(row messages.HostRow) bool { return row.Node == name }) {
		return fmt.Errorf("several hosts have a node named %q; name it as HOST/NODE", name)
	}
	known := make([]string, len(d.Nodes))
	for i, row := range d.Nodes {
		known[i] = row.Host
		if strings.Contains(name, "/") {
			known[i] = view.NodeName(row.Host, row.Node)
		}
	}
	return Unknown("host", name, known)
}

// Aggregate returns the aggregate of a name. If a router lists several, since its cells disagree, it has the hosts of all.
func (d *Directory) Aggregate(name string) (found messages.Aggregate, err error) {
	var known []string
	for _, a := range d.Aggregates {
		known = append(known, a.Name)
		if a.Name == name {
			found = messages.Aggregate{Name: name, Hosts: slices.Concat(found.Hosts, a.Hosts), Metadata: a.Metadata}
		}
	}
	if !slices.Contains(known, name) {
		err = Unknown("aggregate", name, known)
	}
	return found, err
}

// Zones lists, in order, the zones that have a node or an aggregate.
func (d *Directory) Zones() []string {
	zones := map[string]bool{}
	for _, row := range d.Nodes {
		for _, zone := range zonesOf(&row) {
			zones[zone] = true
		}
	}
	for _, aggregate := range d.Aggregates {
		for _, zone := range Values(aggregate.Metadata["availability_zone"]) {
			zones[zone] = true
		}
	}
	return slices.Sorted(maps.Keys(zones))
}

// Unknown is the error for a name that is not among the known ones. It offers the nearest.
func Unknown(kind, name string, known []string) error {
	if nearest := messages.Nearest(name, known); nearest != "" {
		return fmt.Errorf("no %s is named %q; the nearest is %q", kind, name, nearest)
	}
	return fmt.Errorf("no %s is named %q", kind, name)
}

func zonesOf(row *messages.HostRow) []string {
	if row.Detail == nil {
		return nil
	}
	return row.Detail.Zones
}

// Values splits the value of an aggregate's key at its commas, as the filters do.
func Values(text string) (values []string) {
	for value := range strings.SplitSeq(text, ",") {
		value = strings.TrimSpace(value)
		if value != "" {
			values = append(values, value)
		}
	}
	return values
}
