package fleet

import (
	"errors"
	"fmt"
	"slices"
)

// WholeHosts returns the hosts that have a selected node, as a plan needs them, or none if nothing is selected by.
// A host that is named but lies outside the selected zones or aggregates is an error, since a plan would leave it out.
func (s *Selection) WholeHosts(f *Fleet, warn func(text string)) (hosts []string, err error) {
	if f.State().Len() == 0 {
		return nil, errors.New("no node has reported, so there is nothing to plan")
	}
	if !s.Given() {
		return nil, nil
	}
	directory := DirectoryOf(f)
	nodes, err := s.Nodes(directory)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		hosts = append(hosts, node.Host)
	}
	hosts = slices.Compact(hosts)
	if err := s.checkNamed(directory, hosts); err != nil {
		return nil, err
	}
	if len(hosts) == 0 {
		return nil, errors.New("no host that has reported is in that selection; 'novasched hosts' lists them")
	}
	allNodes := 0
	for _, host := range hosts {
		allNodes += len(f.State().NodesOf(host))
	}
	if allNodes > len(nodes) {
		warn("a plan is for whole hosts, so it covers their other nodes too")
	}
	return hosts, nil
}

// checkNamed fails for a named host that is not among the selected ones, which are in order.
func (s *Selection) checkNamed(d *Directory, selected []string) error {
	named, _ := d.Find(s.Names)
	for _, name := range named {
		if _, found := slices.BinarySearch(selected, name.Host); !found {
			return fmt.Errorf("the host %s is not in the chosen zone or aggregate, so the plan would leave it out; choose only by name, or only by place", name.Host)
		}
	}
	return nil
}
