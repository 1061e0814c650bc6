package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/novasched/novasched/worker/importer/sheet"
)

// node is a row of hosts, and after mergeNodes all the rows of one node.
type node struct {
	facts
	path, place string
	// listing numbers the table or the JSON document that the row is from.
	listing int
	// id is the hypervisor's, which from microversion 2.53 is its resource provider's too.
	id string
	// fromNova says that the row is a hypervisor, whose name need not be its service's host.
	fromNova bool
	// leftOut says that the node has no capacity, and so is no part of the fleet.
	leftOut bool
}

func (n *node) name() string { return cmp.Or(n.text("node"), n.text("host")) }

func (in *Inventory) addNode(path string, r *sheet.Row) {
	headers := r.Cells
	if len(in.options.columns) > 0 {
		headers = slices.Clone(headers)
		remap(r, in.options.columns, in.foundColumns)
	}
	r.Err = refuseLookalike(path, r)
	if r.Err != nil {
		return
	}
	in.readAsVHost(path, r)
	checkCapacities(r)
	if c := r.Find("service"); c != nil {
		service := as[map[string]any](r.Structure(c))
		r.Add("service.host", service["host"])
		r.Add("disabled_reason", service["disabled_reason"])
	}
	n := &node{facts: readFacts(r), path: path, place: r.Place, listing: in.listings, fromNova: r.HasAll("hypervisorhostname", "id")}
	switch {
	case r.Err != nil:
	case !r.Has(nameKeys...):
		r.Err = fmt.Errorf("%s: this is %w, and no column names a host (they are: %s); if one does, say which with "+
			"--column host=HEADER; a cloud's hosts come from: %s", path, sheet.ErrUnknown, sheet.HeadersOf(headers), exportHypervisors)
		return
	case n.name() == "":
		r.Err = fmt.Errorf("%s: the host has no name", r.Place)
	case n.fromNova:
		n.id = r.Text("id")
	default:
		in.noteColumns(path, r)
	}
	in.nodes = append(in.nodes, n)
}

// completeNames gives a host to each row that names only a node, and the reverse.
func (in *Inventory) completeNames() {
	hostsOf, nodesOf := map[string][]string{}, map[string][]string{}
	for _, n := range in.nodes {
		if host, name := n.text("host"), n.text("node"); host != "" && name != "" {
			hostsOf[name], nodesOf[host] = append(hostsOf[name], host), append(nodesOf[host], name)
		}
	}
	serviceHosts := in.serviceHosts()
	for _, n := range in.nodes {
		name := n.name()
		if !n.has("node") {
			n.facts["node"] = cmp.Or(only(nodesOf[name]), name)
		}
		if host := only(hostsOf[name]); host != "" {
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
			n.facts["host"] = cmp.Or(only(alike), name)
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
	isNode, isLabel := map[string]bool{}, map[string]bool{}
	for _, n := range in.nodes {
		isNode[n.name()], isLabel[firstLabel(n.name())] = true, true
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

// only is empty unless all the names are one.
func only(names []string) string {
	names = sortedSet(names)
	if len(names) == 1 {
		return names[0]
	}
	return ""
}

// mergeNodes lets a later listing add to an earlier one, and overrule it.
func (in *Inventory) mergeNodes() error {
	order := func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.text("host"), b.text("host")), cmp.Compare(a.name(), b.name()))
	}
	slices.SortStableFunc(in.nodes, order)
	var merged []*node
	for _, n := range in.nodes {
		if len(merged) == 0 || order(merged[len(merged)-1], n) != 0 {
			merged = append(merged, n)
			continue
		}
		held := merged[len(merged)-1]
		for _, name := range sortedKeys(n.facts) {
			switch {
			case !held.has(name) || reflect.DeepEqual(held.facts[name], n.facts[name]):
			case held.listing == n.listing:
				return fmt.Errorf("%s: %s is listed again with another %s; see %s", n.place, n.name(), name, held.place)
			case held.path == n.path:
				in.notes.add("later parts of "+n.path+" overrule earlier ones", name+" of "+n.name())
			default:
				in.notes.add(n.path+" overrules "+held.path, name+" of "+n.name())
			}
		}
		maps.Copy(held.facts, n.facts)
		held.path = n.path
		held.place = n.place
		held.listing = n.listing
		held.fromNova = held.fromNova || n.fromNova
	}
	in.nodes = merged
	return nil
}

// completeNodes adds what the user assumes, and sees that every node has a capacity.
func (in *Inventory) completeNodes() error {
	var incomplete notes
	in.nodes = slices.DeleteFunc(in.nodes, func(n *node) bool {
		n.fill(in.options.assumed)
		lacks := slices.DeleteFunc([]string{"vcpus", "memory_mb"}, n.has)
		if len(lacks) == 0 {
			in.inferSupportedInstances(n)
			return false
		}
		n.leftOut = true
		what := "no file gives " + strings.Join(lacks, " or ")
		if n.fromNova {
			incomplete.add(what+" (hypervisors carry no capacity without --long, or from microversion 2.88: export them with `"+
				exportHypervisors+"`, or add Placement's inventories and usages)", n.name())
		} else {
			incomplete.add(what+" (fill it in, or name its column with --column "+lacks[0]+"=HEADER)", n.name()+" ("+n.place+")")
		}
		return true
	})
	if lines := incomplete.lines(); len(lines) > 0 && !in.options.SkipIncomplete {
		if len(in.nodes) > 0 {
			lines = append(lines, fmt.Sprintf("--skip-incomplete imports the other %d", len(in.nodes)))
		}
		return errors.New(strings.Join(lines, "\n"))
	}
	for _, note := range incomplete.order {
		for name := range incomplete.subjects[note] {
			in.notes.add("left out, since "+note, name)
		}
	}
	return nil
}

// inferSupportedInstances keeps ImagePropertiesFilter from refusing every image that names an architecture.
func (in *Inventory) inferSupportedInstances(n *node) {
	arch := as[string](as[map[string]any](n.facts["cpu_info"])["arch"])
	hypervisor := strings.ToLower(n.text("hypervisor_type"))
	if n.has("supported_instances") || arch == "" || (hypervisor != "qemu" && hypervisor != "kvm") {
		return
	}
	n.facts["supported_instances"] = [][3]string{{arch, "qemu", "hvm"}, {arch, "kvm", "hvm"}}
	in.notes.add("supported_instances is taken to be the CPU's own architecture under QEMU and KVM", n.name())
}
