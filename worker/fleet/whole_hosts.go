package fleet

import (
	"errors"
	"slices"
)

// WholeHosts returns the hosts that have a selected node, as a plan needs them, or none if nothing is selected by.
// widened says that some of these hosts have further nodes.
func (s *Selection) WholeHosts(f *Fleet) (hosts []string, widened bool, err error) {
	if f.State().Len() == 0 {
		return nil, false, errors.New("no node has reported, so there is nothing to plan")
	}
	if !s.Given() {
		return nil, false, nil
	}
	nodes, err := s.Nodes(DirectoryOf(f))
	if err != nil {
		return nil, false, err
	}
	if len(nodes) == 0 {
		return nil, false, errors.New("no host that has reported is in that selection; 'novasched hosts' lists them")
	}
	for _, node := range nodes {
		hosts = append(hosts, node.Host)
	}
	hosts = slices.Compact(hosts)
	allNodes := 0
	for _, host := range hosts {
		allNodes += len(f.State().NodesOf(host))
	}
	return hosts, allNodes > len(nodes), nil
}
