package importer

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/novasched/novasched/messages"
)

// This file warns of fleets that are valid, but probably not what their exports meant.

// checkReport tells of figures that would puzzle whoever sees a refusal.
func (in *Inventory) checkReport(r *messages.NodeReport) {
	if r.VCPUs == 0 && r.MemoryMB == 0 && len(r.Resources) == 0 {
		in.notes.add("no CPUs and no memory, so no room for any instance", r.Node)
		return
	}
	if _, pinned := r.Resources["PCPU"]; r.VCPUs == 0 && pinned {
		in.notes.add("only dedicated CPUs (PCPU), so no room for shared vCPUs", r.Node)
	} else if r.VCPUs == 0 {
		in.notes.add("0 vCPUs, as on a host whose CPUs are all dedicated; its PCPU are only in Placement's inventories", r.Node)
	}
	if r.MemoryMBUsed > r.MemoryMB || r.LocalGBUsed > r.LocalGB {
		in.notes.add("more memory or disk in use than there is, which was kept", r.Node)
	}
}

// checkSpellings finds names that a person would take for one, and the scheduler does not.
func (in *Inventory) checkSpellings(fleet *Fleet) {
	hosts := sortedKeys(in.services)
	var zones, aggregates []string
	for _, service := range in.services {
		zones = append(zones, service.text(zoneKey))
	}
	for _, aggregate := range fleet.Aggregates {
		hosts = append(hosts, aggregate.Hosts...)
		zones = append(zones, aggregate.Metadata[zoneKey])
		if !strings.HasPrefix(aggregate.Name, zonePrefix) {
			aggregates = append(aggregates, aggregate.Name)
		}
	}
	in.noteAlike("zones", zones)
	in.noteAlike("hosts", hosts)
	in.noteAlike("aggregates", aggregates)
}

func (in *Inventory) noteAlike(kind string, names []string) {
	first := map[string]string{}
	for _, name := range sortedSet(names) {
		words := strings.FieldsFunc(strings.ToLower(norm.NFKC.String(name)), func(r rune) bool { return strings.ContainsRune(" _-.", r) })
		plain := strings.Join(words, " ")
		if other, found := first[plain]; found {
			in.notes.add(kind+" that differ only in letter case, spacing or punctuation are kept apart, as in Nova", fmt.Sprintf("%q and %q", other, name))
		} else {
			first[plain] = name
		}
	}
}

// checkTree finds the providers of one node that have the same class but not the same traits.
// The node has the sum of their stock and all of their traits, so a request may fit it and fit none of them.
func (in *Inventory) checkTree(root *provider, children []*provider) {
	traitsOf := map[string][]string{}
	for _, p := range append(slices.Clone(children), root) {
		for _, class := range sortedKeys(p.inventories) {
			traits := sortedSet(p.traits)
			if held, found := traitsOf[class]; found && !slices.Equal(held, traits) {
				in.notes.add("unlike child providers were summed, so a request for a class and a trait may be placed "+
					"though no provider with that trait has any free", class+" of "+root.name)
			}
			traitsOf[class] = traits
		}
	}
}
