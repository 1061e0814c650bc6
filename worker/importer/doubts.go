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
	if _, pinned := r.Resources["PCPU"]; r.VCPUs == 0 && pinned {
		in.notes.add("only dedicated CPUs (PCPU), so no room for shared vCPUs", r.Node)
	} else if r.VCPUs == 0 {
		in.notes.add("0 vCPUs, as on a host whose CPUs are all dedicated; its PCPU are only in Placement's inventories", r.Node)
	}
	if r.MemoryMBUsed > r.MemoryMB || r.LocalGBUsed > r.LocalGB {
		in.notes.add("more memory or disk in use than there is, which was kept as exported", r.Node)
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
		hosts, zones = append(hosts, aggregate.Hosts...), append(zones, aggregate.Metadata[zoneKey])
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

// checkSharedDisks finds nodes that each report all of one pool, as they do on Ceph or NFS.
func (in *Inventory) checkSharedDisks(fleet *Fleet) {
	bySize := map[int64][]*messages.NodeReport{}
	for i := range fleet.Reports {
		r := &fleet.Reports[i]
		bySize[r.LocalGB] = append(bySize[r.LocalGB], r)
	}
	for _, r := range fleet.Reports {
		nodes := bySize[r.LocalGB]
		delete(bySize, r.LocalGB)
		if len(nodes) < 2 || !seemOnePool(nodes) {
			continue
		}
		note := fmt.Sprintf("%d nodes seem to share one disk pool of %d GB, which is counted once for each, so the disk will fill sooner than it seems", len(nodes), r.LocalGB)
		for _, n := range nodes {
			in.notes.add(note, n.Node)
		}
	}
}

// seemOnePool judges disks of one size. They are one if they are larger than a host's own
// usually are, or if all have the same room left though their own usage does not explain that.
func seemOnePool(nodes []*messages.NodeReport) bool {
	const largestLocalGB = 50_000
	size := nodes[0].LocalGB
	var left, used []int64
	for _, n := range nodes {
		if n.DiskAvailableLeast != nil {
			left, used = append(left, *n.DiskAvailableLeast), append(used, n.LocalGBUsed)
		}
	}
	if len(left) < 2 {
		return size > largestLocalGB
	}
	spread := func(values []int64) int64 { return slices.Max(values) - slices.Min(values) }
	filledByOthers := size-slices.Max(used)-slices.Max(left) > size/5
	return size > 0 && spread(left) <= size/50 && (size > largestLocalGB || filledByOthers || spread(used) > spread(left)+size/20)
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
