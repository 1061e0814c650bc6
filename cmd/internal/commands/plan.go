package commands

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/planner"
)

// planCommands returns the plan command.
func planCommands() []*cobra.Command {
	group := terminal.Group("plan", "Plan moves of running instances: drain, survive a failure, balance, pack, make room",
		drainCommand(), failuresCommand(), balanceCommand(), packCommand(), makeRoomCommand())
	group.Long = `Plan moves of running instances, by the very filters that the scheduler runs.

A plan is made on a copy of the fleet and changes nothing. Its moves come in an
order that works. The exit code is 1 if the goal is not reached.`
	return []*cobra.Command{group}
}

func drainCommand() *cobra.Command {
	var f planFlags
	var selection fleet.Selection
	command := &cobra.Command{
		Use:   "drain {HOST... | --aggregate NAME | --zone ZONE}",
		Short: "Say where each instance of some hosts can go",
		Example: `  novasched plan drain compute-3 compute-4
  novasched plan drain --aggregate rack-2 --format openstack > drain.sh`,
		RunE: func(command *cobra.Command, args []string) error {
			selection.Names = args
			if !selection.Given() {
				return terminal.Usagef("name the hosts to drain, or give --aggregate or --zone")
			}
			return f.vacate(command, &selection, (*planner.Planner).Drain)
		},
	}
	flags.BindSelection(command, &selection)
	f.bind(command)
	return command
}

// vacate plans for the hosts of a selection, with all of their nodes.
func (f *planFlags) vacate(command *cobra.Command, selection *fleet.Selection, plan func(*planner.Planner, context.Context, []string) (*planner.Plan, error)) error {
	return f.run(command, func(loaded *fleet.Fleet, p *planner.Planner) (*planner.Plan, error) {
		nodes, err := selection.Nodes(fleet.DirectoryOf(loaded))
		if err != nil {
			return nil, err
		}
		var hosts []string
		for _, node := range nodes {
			hosts = append(hosts, node.Host)
		}
		if len(hosts) == 0 {
			return nil, errors.New("no host that has reported is in that selection; 'novasched hosts' lists them")
		}
		all := 0
		for _, host := range slices.Compact(slices.Clone(hosts)) {
			all += len(loaded.State().NodesOf(host))
		}
		if all > len(nodes) {
			terminal.Warn(command, "a plan is for whole hosts, so it covers their other nodes too")
		}
		return plan(p, command.Context(), hosts)
	})
}

func failuresCommand() *cobra.Command {
	var f planFlags
	var selection fleet.Selection
	var each string
	command := &cobra.Command{
		Use:   "failures {--each host|zone|KEY | HOST... | --aggregate NAME | --zone ZONE}",
		Short: "Say whether instances could restart elsewhere if a host, a zone or a rack were lost",
		Example: `  novasched plan failures --each host
  novasched plan failures --each rack
  novasched plan failures compute-3 compute-4`,
		RunE: func(command *cobra.Command, args []string) error {
			selection.Names = args
			switch {
			case selection.Given() && command.Flags().Changed("each"):
				return terminal.Usagef("--each checks every case in turn, so it excludes hosts, --aggregate and --zone")
			case selection.Given():
				return f.vacate(command, &selection, (*planner.Planner).Fail)
			case each == "":
				return terminal.Usagef("--each needs host, zone or an aggregate key")
			case f.format == formatOpenStack:
				return terminal.Usagef("--format openstack is for one failure; name its hosts, or give --aggregate or --zone, instead of --each")
			}
			return f.runFailures(command, each)
		},
	}
	command.Flags().StringVar(&each, "each", "host", "check the loss of each host, each zone, or each value of this aggregate `key`, such as rack")
	flags.BindSelection(command, &selection)
	f.bind(command)
	return command
}

func balanceCommand() *cobra.Command {
	var f planFlags
	var maxMoves int
	command := &cobra.Command{
		Use:   "balance",
		Short: "Find the moves that even out the load most",
		Long: `Find the moves that even out the load most.

The imbalance is the standard deviation of RAM use plus that of vCPU use, each
as a share of capacity, over the nodes that are up and enabled.`,
		Example: "  novasched plan balance --max-moves 20",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if maxMoves < 0 {
				return terminal.Usagef("--max-moves must be at least 0, not %d", maxMoves)
			}
			return f.run(command, func(_ *fleet.Fleet, p *planner.Planner) (*planner.Plan, error) {
				return p.Balance(command.Context(), maxMoves)
			})
		},
	}
	command.Flags().IntVar(&maxMoves, "max-moves", 10, "make at most `N` moves")
	f.bind(command)
	return command
}

func packCommand() *cobra.Command {
	var f planFlags
	var maxMoves int
	var headroom string
	command := &cobra.Command{
		Use:     "pack",
		Short:   "Say which hosts can be emptied and switched off",
		Example: "  novasched plan pack --headroom 20 --max-moves 50",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			percent, err := strconv.ParseFloat(strings.TrimSuffix(headroom, "%"), 64)
			switch {
			case err != nil || math.IsNaN(percent) || percent < 0 || percent >= 100:
				return terminal.Usagef("--headroom must be a percentage from 0 to below 100, not %q", headroom)
			case maxMoves < 0:
				return terminal.Usagef("--max-moves must be at least 0, not %d", maxMoves)
			case !command.Flags().Changed("max-moves"):
				maxMoves = planner.NoLimit
			}
			if percent > 0 && percent < 1 && !strings.HasSuffix(headroom, "%") {
				terminal.Warn(command, "--headroom is a percentage, so "+headroom+" keeps less than a hundredth free")
			}
			return f.run(command, func(_ *fleet.Fleet, p *planner.Planner) (*planner.Plan, error) {
				return p.Pack(command.Context(), maxMoves, percent/100)
			})
		},
	}
	command.Flags().IntVar(&maxMoves, "max-moves", 0, "make at most `N` moves (default: no limit)")
	command.Flags().StringVar(&headroom, "headroom", "0", "keep this `percent` of RAM and vCPUs free, on each host that receives an instance and on all that stay on together")
	f.bind(command)
	return command
}

func makeRoomCommand() *cobra.Command {
	var f planFlags
	var asked flags.Request
	command := &cobra.Command{
		Use:   "make-room",
		Short: "Find the few moves after which a refused request fits",
		Example: `  novasched plan make-room --vcpus 32 --ram 256G --zone east
  novasched plan make-room --resize --id ID --flavor m1.xlarge --flavors flavors.json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			r, err := asked.Request(command)
			if err != nil {
				return err
			}
			r.RequestID = cmp.Or(r.RequestID, "make-room")
			return f.run(command, func(_ *fleet.Fleet, p *planner.Planner) (*planner.Plan, error) {
				plan, err := p.MakeRoom(command.Context(), *r)
				if errors.As(err, new(*messages.Error)) {
					err = terminal.Usagef("%w", err)
				}
				return plan, err
			})
		},
	}
	asked.Bind(command)
	f.bind(command)
	return command
}
