package importer

import (
	"fmt"

	"github.com/novasched/novasched/messages"
)

// This file works out the usage of a node from its instances, where no export gives it in full.

// unremarkableMB is the memory that any host may use for itself without a warning.
const unremarkableMB = 512

// instanceSums is what a node's instances take, by the name of the field of each capacity.
type instanceSums struct {
	amounts map[string]int64
	// fromSheet says that some are from a sheet of VMs.
	fromSheet bool
}

func (in *Inventory) sumInstances() map[*node]instanceSums {
	sums := map[*node]instanceSums{}
	for _, n := range in.nodes {
		sums[n] = instanceSums{amounts: map[string]int64{}}
	}
	for _, s := range in.servers {
		sum, isOnNode := sums[s.runsOn]
		flavor, err := in.flavorOf(s)
		if !isOnNode || err != nil {
			continue
		}
		if flavor.ExtraSpecs["hw:cpu_policy"] != "dedicated" && flavor.ExtraSpecs["resources:PCPU"] == "" {
			sum.amounts["vcpus"] += flavor.VCPUs
		}
		sum.amounts["memory_mb"] += flavor.MemoryMB
		sum.amounts["local_gb"] += diskOf(flavor, s.fromVolume)
		sum.fromSheet = sum.fromSheet || s.sheet != ""
		sums[s.runsOn] = sum
	}
	return sums
}

func diskOf(flavor *messages.Flavor, fromVolume bool) int64 {
	disk := flavor.EphemeralGB + (flavor.SwapMB+1023)/1024
	if !fromVolume {
		disk += flavor.RootGB
	}
	return disk
}

// completeUsage gives a node the usage of its instances if no file gives any. Beside a sheet of VMs it also raises a
// smaller figure, since other platforms leave out stopped VMs, or count only the memory that guests have touched.
func (in *Inventory) completeUsage(sums map[*node]instanceSums) {
	if len(in.servers) == 0 {
		return
	}
	for _, n := range in.nodes {
		for _, total := range []string{"vcpus", "memory_mb", "local_gb"} {
			used := total + "_used"
			least := n.count(total+"_reserved") + sums[n].amounts[total]
			switch {
			case !n.has(total):
			case !n.has(used):
				n.facts[used] = least
				in.notes.add("usage that no file gives is the sum of the described instances", used)
			case sums[n].fromSheet && n.count(used) < least:
				n.facts[used] = least
				in.notes.add("usage was raised to the sum of the host's VMs, each of which keeps its whole size, running or not", n.name())
			}
		}
		beyond := n.count("memory_mb_used") - n.count("memory_mb_reserved") - sums[n].amounts["memory_mb"]
		if len(in.vms) > 0 && beyond > unremarkableMB {
			in.notes.add("memory is in use that belongs to no listed VM, which can keep a plan from emptying the host "+
				"(add the missing VMs, or give the host's own use as memory_mb_reserved)", fmt.Sprintf("%d MB on %s", beyond, n.name()))
		}
		if listed := int64(len(n.list("instances"))); sums[n].fromSheet && n.count("num_instances") < listed {
			delete(n.facts, "num_instances")
		}
	}
}
