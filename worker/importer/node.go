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
	// label is a name in the row beside the host's, as a sheet of VMs would have.
	label string
	// leftOut says that the node has no capacity, and so is no part of the fleet.
	leftOut bool
}

func (n *node) name() string { return cmp.Or(n.text("node"), n.text("host")) }

func (in *Inventory) addNode(path string, r *sheet.Row) {
	headers := slices.Clone(r.Cells)
	in.mapColumns(path, r, in.options.hostColumns, hostDialects)
	r.Err = refuseLookalike(path, r)
	if r.Err != nil {
		return
	}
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
		if label := r.Text("name"); !strings.EqualFold(firstLabel(label), firstLabel(n.name())) {
			n.label = label
		}
		r.Err = refusePossibleVM(r, n)
	}
	in.nodes = append(in.nodes, n)
}

// refusePossibleVM stops at a row with a size and two names, since the size may be that of a VM on the host.
// A user who has chosen the host's column has said that the row is a host's.
func refusePossibleVM(r *sheet.Row, n *node) error {
	name := r.Find(vmNameKeys...)
	host := r.Find(vmHostKeys...)
	if name == nil || host == nil || host.Field != "" || !n.has("vcpus") && !n.has("memory_mb") {
		return r.Err
	}
	label := r.Text(vmNameKeys...)
	if strings.EqualFold(firstLabel(label), firstLabel(n.name())) {
		return r.Err
	}
	return fmt.Errorf("%s: this row could describe the host %s, or a VM %s on it; say that the sheet lists VMs with --column 'vm_name=%s', "+
		"or that it lists hosts with --column 'ignore=%[4]s'", r.Place, n.name(), label, name.Header)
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
			case cmp.Or(n.label, held.label) != "" && (name == "vcpus" || name == "memory_mb"):
				return fmt.Errorf("%s: %s is listed again with another %s; see %s; if %s is a VM on that host, say so with --column vm_name=Name, "+
					"and otherwise with --column ignore=Name", n.place, n.name(), name, held.place, cmp.Or(n.label, held.label))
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
		// Some platforms say nothing of a host that is down. It is still needed if instances wait there.
		isSilent := n.facts["state"] == false && !n.fromNova
		if isSilent && n.has("instances") {
			n.fill(facts{"vcpus": int64(0), "memory_mb": int64(0)})
		}
		lacks := slices.DeleteFunc([]string{"vcpus", "memory_mb"}, n.has)
		if len(lacks) == 0 {
			n.completeCPUInfo()
			in.inferSupportedInstances(n)
			return false
		}
		n.leftOut = true
		what := "no file gives " + strings.Join(lacks, " or ")
		switch {
		case isSilent:
			in.notes.add("hosts that are down were left out, since "+what, n.name())
		case n.fromNova:
			incomplete.add(what+" (hypervisors carry no capacity without --long, or from microversion 2.88: export them with `"+
				exportHypervisors+"`, or add Placement's inventories and usages)", n.name())
		default:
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
