package importer

import (
	"cmp"
	"slices"
	"strings"
)

// This file matches the names of nodes with those of their hosts.

// completeNames gives a host to each row that names only a node, and the reverse.
func (in *Inventory) completeNames() {
	hostsOf := map[string][]string{}
	nodesOf := map[string][]string{}
	for _, n := range in.nodes {
		if host, name := n.text("host"), n.text("node"); host != "" && name != "" {
			hostsOf[name] = append(hostsOf[name], host)
			nodesOf[host] = append(nodesOf[host], name)
		}
	}
	serviceHosts := in.serviceHosts()
	for _, n := range in.nodes {
		name := n.name()
		if !n.has("node") {
			n.facts["node"] = cmp.Or(onlyName(nodesOf[name]), name)
		}
		if host := onlyName(hostsOf[name]); host != "" {
			n.fill(facts{"host": host})
		}
		if n.has("host") {
			continue
		}
		n.facts["host"] = name
		if !n.fromNova || len(serviceHosts) == 0 {
			continue
		}
		if alike := serviceHosts[firstLabel(name)]; !slices.Contains(alike, name) {
			n.facts["host"] = cmp.Or(onlyName(alike), name)
		}
		in.notes.add("no file gives the service host, by which services, aggregates and servers name a hypervisor, so it was guessed "+
			"from the name (`openstack hypervisor show` and /os-hypervisors/detail give it)", name+" on "+n.text("host"))
	}
}

// serviceHosts indexes by firstLabel the hosts that services and aggregates name, or else that servers do.
func (in *Inventory) serviceHosts() map[string][]string {
	hosts := sortedKeys(in.services)
	for _, aggregate := range in.aggregates {
		hosts = append(hosts, aggregate.Hosts...)
	}
	index := map[string][]string{}
	for _, host := range sortedSet(hosts) {
		index[firstLabel(host)] = append(index[firstLabel(host)], host)
	}
	for label, hosts := range in.hostsOfServers() {
		if index[label] == nil {
			index[label] = hosts
		}
	}
	return index
}

// hostsOfServers indexes by firstLabel the servers' hosts that resemble a node's name. One that
// is a node's very name tells nothing, since some versions of the client print the node there.
func (in *Inventory) hostsOfServers() map[string][]string {
	isNode := map[string]bool{}
	isLabel := map[string]bool{}
	for _, n := range in.nodes {
		isNode[n.name()] = true
		isLabel[firstLabel(n.name())] = true
	}
	index := map[string][]string{}
	for _, s := range in.servers {
		if label := firstLabel(s.host); isLabel[label] && !isNode[s.host] && !slices.Contains(index[label], s.host) {
			index[label] = append(index[label], s.host)
		}
	}
	return index
}

func firstLabel(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return label
}

// onlyName is empty unless all the names are one.
func onlyName(names []string) string {
	names = sortedSet(names)
	if len(names) == 1 {
		return names[0]
	}
	return ""
}

// shortNames finds the node that a sheet of VMs names in another letter case, or with or without its domain.
type shortNames map[string][]*node

func (s shortNames) add(n *node) {
	label := strings.ToLower(firstLabel(n.name()))
	s[label] = append(s[label], n)
}

// find never takes one domain for another.
func (s shortNames) find(name string) []*node {
	return slices.DeleteFunc(slices.Clone(s[strings.ToLower(firstLabel(name))]), func(n *node) bool {
		return strings.Contains(name, ".") && strings.Contains(n.name(), ".") && !strings.EqualFold(name, n.name())
	})
}
