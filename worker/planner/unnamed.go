package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/view"
)

// novaReservedMB is what Nova reserves by default, and counts as used on an empty node.
const novaReservedMB = 512

// unnamed stands for what a node's report counts or implies, but does not list. Such a node never counts as empty.
func (s *search) unnamed(n *node) []Stuck {
	r := n.Report()
	entry := Stuck{Host: n.Host(), Node: n.Node(), Count: 1, Cause: Unknown}
	if r.NumInstances != nil && *r.NumInstances > int64(len(r.Instances)) {
		entry.Count = *r.NumInstances - int64(len(r.Instances))
		entry.Reason = fmt.Sprintf("unknown: the node counts %s that it does not name", view.Count(entry.Count, "instance"))
		return []Stuck{entry}
	}
	cpus, memoryMB := s.surplus(n)
	usage := fmt.Sprintf("the node uses %s and %d MB that belong to no instance that it names", view.Count(cpus, "vCPU"), memoryMB)
	switch classes := s.surplusClasses(n); {
	case r.NumInstances == nil && (cpus > 0 || memoryMB > ownMemoryMB(r)):
		entry.Reason = "unknown: " + usage
	// A node that counts its instances has no further one. But it keeps the room of one that has left, until that migration is confirmed.
	case r.NumInstances != nil && cpus > 0 && memoryMB > 0 && !s.lost(n) && cpus > s.usualSurplus(n):
		entry.Cause = Busy
		entry.Reason = usage + "; a migration may still hold them, so confirm or revert it, and plan again"
	case len(classes) > 0 && (r.NumInstances == nil || !s.lost(n)):
		entry.Reason = "unknown: the node names no instance, but uses " + strings.Join(classes, " and ")
	default:
		return nil
	}
	return []Stuck{entry}
}

// ownMemoryMB is the most memory beyond its reserve that is taken for a node's own use.
// A hypervisor has overhead and caches for its instances, so a node that names some may have more.
func ownMemoryMB(r *messages.NodeReport) int64 {
	if len(r.Instances) == 0 {
		return novaReservedMB
	}
	return max(novaReservedMB, r.MemoryMB/4)
}

// surplusClasses says what a node without instances uses of its other resource classes, as in "1 VGPU".
// On a node with instances, any of them may hold a class that its description does not mention.
func (s *search) surplusClasses(n *node) (amounts []string) {
	r := n.Report()
	if len(r.Resources) == 0 || len(s.nativesOf(n)) > 0 {
		return nil
	}
	for _, class := range slices.Sorted(maps.Keys(r.Resources)) {
		var brought int64
		for d, dimension := range s.dimensions {
			if dimension.limit.Class == class {
				brought = max(brought, n.brought[d])
			}
		}
		stock := n.Inventory(class)
		if used := stock.Used - stock.Reserved - n.Held(class) - brought; used > 0 {
			amounts = append(amounts, fmt.Sprintf("%d %s", used, class))
		}
	}
	return amounts
}

// surplus is what a node uses beyond its reserve and the instances that it lists. It is 0 if their sizes are not all known.
func (s *search) surplus(n *node) (cpus, memoryMB int64) {
	r := n.Report()
	cpus = r.VCPUsUsed - r.VCPUsReserved
	memoryMB = r.MemoryMBUsed - r.MemoryMBReserved
	listed := 0
	for _, inst := range slices.Concat(s.nativesOf(n), n.newcomers) {
		if inst.at != n {
			continue
		}
		for _, resident := range inst.residents {
			if resident.description == nil {
				return 0, 0 // whatever is not explained may be that instance's, and it is named already
			}
			cpus -= resident.description.Flavor.VCPUs
			memoryMB -= resident.description.Flavor.MemoryMB
			listed++
		}
	}
	switch pinned := n.Inventory(state.PCPU); {
	case listed < len(r.Instances):
		return 0, 0 // the rest are stopped definitions of instances that live elsewhere
	case listed == 0:
		cpus = max(cpus, pinned.Used-pinned.Reserved-n.Held(state.PCPU))
	}
	return max(0, cpus), max(0, memoryMB)
}

// usualSurplus is the least surplus of vCPUs on a few other nodes. Some exports do not
// say what a node reserves for itself, and then every node shows that as its surplus.
func (s *search) usualSurplus(n *node) int64 {
	const sample = 8
	var surpluses []int64
	for i := 1; i <= sample && i < len(s.nodes); i++ {
		cpus, _ := s.surplus(s.nodes[(n.index+i)%len(s.nodes)])
		surpluses = append(surpluses, cpus)
	}
	if surpluses == nil {
		return 0
	}
	return slices.Min(surpluses)
}

// unknownInService lists the instances that a goal about all nodes could not consider, since it does not know them.
func (s *search) unknownInService() (stuck []Stuck) {
	for _, n := range s.nodes {
		if !s.counts(n) {
			continue
		}
		wasRead := n.read
		for _, inst := range s.nativesOf(n) {
			for _, r := range inst.residents {
				if r.cause == Unknown || r.cause == Invalid {
					stuck = append(stuck, r.stuck(n, r.cause, r.reason))
				}
			}
		}
		stuck = append(stuck, slices.DeleteFunc(s.unnamed(n), func(entry Stuck) bool { return entry.Cause != Unknown })...)
		if !wasRead {
			n.forget()
		}
	}
	return stuck
}
