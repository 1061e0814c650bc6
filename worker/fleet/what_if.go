package fleet

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/view"
)

// mostAdded bounds the nodes that can be added, since each is really built in memory.
const mostAdded = 100_000

// WhatIf supposes that a fleet had other hosts. Its errors name the flags that set its fields.
type WhatIf struct {
	// AddHosts and Like are pairs: so many empty hosts, with the hardware, traits and aggregates of this one.
	AddHosts []int
	Like     []string
	// Without names hosts that are gone, with their instances.
	Without []string
}

// Check finds the mistakes that show without a fleet.
func (w *WhatIf) Check() error {
	if len(w.AddHosts) != len(w.Like) {
		return config.Mistakef("each --add-hosts N needs one --like HOST")
	}
	total := 0
	for _, n := range w.AddHosts {
		total += min(n, mostAdded+1)
		if n < 1 || total > mostAdded {
			return config.Mistakef("--add-hosts must be from 1 to %d in all, not %d", mostAdded, n)
		}
	}
	return nil
}

// Apply changes the fleets that have the named hosts. It adds before it
// removes, so that a host can be replaced by others like it.
func (w *WhatIf) Apply(fleets []*Fleet, warn func(text string)) error {
	if len(w.Like)+len(w.Without) == 0 {
		return nil
	}
	all := new(Directory)
	for _, f := range fleets {
		all.Nodes = append(all.Nodes, DirectoryOf(f).Nodes...)
	}
	gone, unknown := all.Find(w.Without)
	if len(unknown) > 0 {
		return fmt.Errorf("--without: %w", all.Unknown(unknown[0]))
	} else if len(gone) == 0 && len(w.Without) > 0 {
		return config.Mistakef("--without needs a host's name")
	}
	for i, name := range w.Like {
		models, unknown := all.Find([]string{name})
		if len(unknown) > 0 {
			return fmt.Errorf("--like: %w", all.Unknown(unknown[0]))
		} else if len(models) != 1 {
			return config.Mistakef("--like takes one host, not %q", name)
		}
		owner := fleets[slices.IndexFunc(fleets, func(f *Fleet) bool { return len(f.nodesOf(models[0])) > 0 })]
		if err := owner.AddHosts(w.AddHosts[i], owner.nodesOf(models[0])); err != nil {
			return fmt.Errorf("--add-hosts: %w", err)
		}
	}
	var lost int64
	for _, f := range fleets {
		lost += f.remove(gone)
	}
	if lost > 0 {
		warn(fmt.Sprintf("--without also takes away %s, for which no room is kept; 'novasched plan drain' says whether they fit elsewhere",
			view.Count(lost, "instance")))
	}
	return nil
}

// remove takes nodes out of the fleet, and returns how many instances they had.
func (f *Fleet) remove(names []messages.NodeName) (instances int64) {
	for _, name := range names {
		for _, h := range f.nodesOf(name) {
			instances += h.NumInstances()
			f.suppose(&messages.DeleteNode{Host: h.Host(), Node: h.Node()})
		}
	}
	return instances
}

// suppose folds an operation that no file or journal holds.
func (f *Fleet) suppose(op state.Op) { f.Apply(f.Next(), op) }

// nodesOf returns the named node, or every node of the host if the name has none.
func (f *Fleet) nodesOf(name messages.NodeName) []*state.HostState {
	return slices.DeleteFunc(slices.Clone(f.state.NodesOf(name.Host)), func(h *state.HostState) bool {
		return name.Node != "" && h.Node() != name.Node
	})
}

var ratioOptions = []struct {
	class, option string
	of            func(state.Ratios) float64
}{
	{state.VCPU, "cpu_allocation_ratio", func(r state.Ratios) float64 { return r.CPU }},
	{state.MemoryMB, "ram_allocation_ratio", func(r state.Ratios) float64 { return r.RAM }},
	{state.DiskGB, "disk_allocation_ratio", func(r state.Ratios) float64 { return r.Disk }},
}

// WarnOfOverruledRatios tells a user who gave an allocation ratio that it is only a default.
func WarnOfOverruledRatios(given plugin.Settings, fleets []*Fleet, warn func(text string)) {
	for _, r := range ratioOptions {
		if len(given["DEFAULT."+r.option])+len(given["DEFAULT.initial_"+r.option]) == 0 {
			continue
		}
		var ratio float64
		var overruled, nodes int
		for _, f := range fleets {
			ratio = r.of(f.Settings().Ratios())
			meter := f.Meter()
			for _, h := range f.state.Nodes() {
				nodes++
				if meter.Usage(h, r.class).AllocationRatio != ratio {
					overruled++
				}
			}
		}
		if overruled > 0 {
			warn(fmt.Sprintf("%s = %v does not apply to %d of %s: a ratio in a node's report, or in its aggregates, comes first",
				r.option, ratio, overruled, view.Count(nodes, "node")))
		}
	}
}
