package flags

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view"
)

// mostAdded bounds --add-hosts, since each host is really built in memory.
const mostAdded = 100_000

// whatIf holds the flags that change the command's own copy of the fleet.
type whatIf struct {
	// counts and like are pairs.
	counts  []int
	like    []string
	without []string
}

// BindWhatIf adds --add-hosts, --like and --without, which Load then applies.
func (s *Source) BindWhatIf(command *cobra.Command) {
	flags, w := command.Flags(), &s.whatIf
	flags.IntSliceVar(&w.counts, "add-hosts", nil, "suppose that the fleet had `N` more hosts, all empty; repeatable, each with its --like")
	flags.StringArrayVar(&w.like, "like", nil, "the `host` whose hardware, traits and aggregates the added hosts have")
	flags.StringArrayVar(&w.without, "without", nil, "suppose that these `hosts` were gone, with their instances; separated by commas")
}

func (w *whatIf) check() error {
	if len(w.counts) != len(w.like) {
		return terminal.Usagef("each --add-hosts N needs one --like HOST")
	}
	total := 0
	for _, n := range w.counts {
		total += min(n, mostAdded+1)
		if n < 1 || total > mostAdded {
			return terminal.Usagef("--add-hosts must be from 1 to %d in all, not %d", mostAdded, n)
		}
	}
	return nil
}

// apply changes the fleets that have the named hosts. It adds before it
// removes, so that a host can be replaced by others like it.
func (w *whatIf) apply(command *cobra.Command, players []*replay.Player) error {
	if len(w.like)+len(w.without) == 0 {
		return nil
	}
	all := new(Directory)
	for _, player := range players {
		all.Nodes = append(all.Nodes, DirectoryOf(player).Nodes...)
	}
	gone, unknown := all.Find(w.without)
	if len(unknown) > 0 {
		return fmt.Errorf("--without: %w", all.Unknown(unknown[0]))
	} else if len(gone) == 0 && len(w.without) > 0 {
		return terminal.Usagef("--without needs a host's name")
	}
	for i, name := range w.like {
		models, unknown := all.Find([]string{name})
		if len(unknown) > 0 {
			return fmt.Errorf("--like: %w", all.Unknown(unknown[0]))
		} else if len(models) != 1 {
			return terminal.Usagef("--like takes one host, not %q", name)
		}
		owner := slices.IndexFunc(players, func(p *replay.Player) bool { return len(nodesOf(p, models[0])) > 0 })
		if err := players[owner].AddHosts(w.counts[i], nodesOf(players[owner], models[0])); err != nil {
			return fmt.Errorf("--add-hosts: %w", err)
		}
	}
	if lost := remove(players, gone); lost > 0 {
		terminal.Warn(command, fmt.Sprintf("--without also takes away %s, for which no room is kept; 'novasched plan drain' says whether they fit elsewhere",
			view.Count(lost, "instance")))
	}
	return nil
}

// remove returns how many instances the nodes had.
func remove(players []*replay.Player, names []messages.NodeName) (instances int64) {
	for _, player := range players {
		for _, name := range names {
			for _, h := range nodesOf(player, name) {
				instances += h.NumInstances()
				player.RemoveNode(h)
			}
		}
	}
	return instances
}

func nodesOf(player *replay.Player, name messages.NodeName) []*state.HostState {
	return slices.DeleteFunc(slices.Clone(player.Fleet().NodesOf(name.Host)), func(h *state.HostState) bool {
		return name.Node != "" && h.Node() != name.Node
	})
}

// warnOfOverruledRatios tells a user who gave an allocation ratio that it is only a default.
func warnOfOverruledRatios(command *cobra.Command, options replay.Options, players []*replay.Player) {
	for _, r := range []struct{ class, option string }{
		{state.VCPU, "cpu_allocation_ratio"}, {state.MemoryMB, "ram_allocation_ratio"}, {state.DiskGB, "disk_allocation_ratio"},
	} {
		if len(options.Settings["DEFAULT."+r.option])+len(options.Settings["DEFAULT.initial_"+r.option]) == 0 {
			continue
		}
		var given float64
		var overruled, nodes int
		for _, player := range players {
			ratios, meter := player.Settings().Ratios(), player.Meter()
			given = map[string]float64{state.VCPU: ratios.CPU, state.MemoryMB: ratios.RAM, state.DiskGB: ratios.Disk}[r.class]
			for _, h := range player.Fleet().Nodes() {
				nodes++
				if meter.Usage(h, r.class).AllocationRatio != given {
					overruled++
				}
			}
		}
		if overruled > 0 {
			terminal.Warn(command, fmt.Sprintf("%s = %v does not apply to %d of %s: a ratio in a node's report, or in its aggregates, comes first",
				r.option, given, overruled, view.Count(nodes, "node")))
		}
	}
}
