package fleet

import (
	"slices"

	"github.com/novasched/novasched/messages"
)

// Selection picks nodes by name, by aggregate and by zone. A node must meet each
// of the three that is given, and any one value of it.
type Selection struct {
	// Names are as Directory.Find takes them. The command sets them from its arguments.
	Names             []string
	Aggregates, Zones []string
}

// Given says whether anything is selected by. If nothing is, Nodes returns every node.
func (s *Selection) Given() bool { return len(s.Names)+len(s.Aggregates)+len(s.Zones) > 0 }

// Nodes returns the selected nodes, in the directory's order. An unknown name is an error that offers the nearest.
func (s *Selection) Nodes(d *Directory) ([]messages.HostRow, error) {
	found, unknown := d.Find(s.Names)
	if len(unknown) > 0 {
		return nil, d.Unknown(unknown[0])
	}
	named, members := map[messages.NodeName]bool{}, map[string]bool{}
	for _, name := range found {
		named[name] = true
	}
	for _, name := range s.Aggregates {
		aggregate, err := d.Aggregate(name)
		if err != nil {
			return nil, err
		}
		for _, host := range aggregate.Hosts {
			members[host] = true
		}
	}
	if err := d.CheckZones(s.Zones); err != nil {
		return nil, err
	}
	wanted := func(zone string) bool { return slices.Contains(s.Zones, zone) }
	nodes := []messages.HostRow{}
	for _, row := range d.Nodes {
		if (len(s.Names) == 0 || named[messages.NodeName{Host: row.Host}] || named[messages.NodeName{Host: row.Host, Node: row.Node}]) &&
			(len(s.Aggregates) == 0 || members[row.Host]) &&
			(len(s.Zones) == 0 || slices.ContainsFunc(zonesOf(&row), wanted)) {
			nodes = append(nodes, row)
		}
	}
	return nodes, nil
}

// CheckZones fails for a zone that the fleet does not have.
func (d *Directory) CheckZones(zones []string) error {
	if len(zones) == 0 {
		return nil
	}
	known := d.Zones()
	for _, zone := range zones {
		if !slices.Contains(known, zone) {
			return Unknown("zone", zone, known)
		}
	}
	return nil
}
