package commands

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/planner"
)

// planCommands returns the plan command.
func planCommands() []*cobra.Command {
	group := terminal.Group("plan", "Plan moves of running instances: drain, roll, survive a failure, balance, pack, make room, mend",
		drainCommand(), rollingCommand(), failuresCommand(), balanceCommand(), packCommand(), makeRoomCommand(), mendCommand())
	group.Long = `Plan moves of running instances, by the very filters that the scheduler runs.

A plan is made on a copy of the fleet and changes nothing. Its moves come in an
order that works. The exit code is 1 if the goal is not reached.`
	return []*cobra.Command{group}
}

func drainCommand() *cobra.Command {
	var f planFlags
	command := &cobra.Command{
		Use:   "drain {HOST... | --aggregate NAME | --zone ZONE}",
		Short: "Say where each instance of some hosts can go",
		Example: `  novasched plan drain compute-3 compute-4
  novasched plan drain --aggregate rack-2 --format openstack > drain.sh`,
		RunE: func(command *cobra.Command, args []string) error {
			f.selection.Names = args
			if !f.selection.Given() {
				return terminal.Usagef("name the hosts to drain, or give --aggregate or --zone")
			}
			return f.run(command, planner.Task{Goal: planner.GoalDrain})
		},
	}
	flags.BindSelection(command, &f.selection)
	f.bind(command)
	return command
}

func rollingCommand() *cobra.Command {
	var f planFlags
	task := planner.Task{Goal: planner.GoalRolling}
	command := &cobra.Command{
		Use:   "rolling [HOST...]",
		Short: "Plan waves that empty every host once, for maintenance",
		Long: `Plan waves that empty every host once, for maintenance.

Name hosts, or give --aggregate or --zone, to roll through a part of the fleet.
A wave is one host, unless --each or --max-hosts allows more.`,
		Example: `  novasched plan rolling --max-hosts 5
  novasched plan rolling --each rack --zone east`,
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("max-hosts") && task.MaxHosts < 1 {
				return terminal.Usagef("--max-hosts must be at least 1, not %d", task.MaxHosts)
			}
			if command.Flags().Changed("each") && task.Each == "" {
				return terminal.Usagef("--each needs host, zone or an aggregate key")
			}
			f.selection.Names = args
			return f.run(command, task)
		},
	}
	command.Flags().StringVar(&task.Each, "each", "", "make a wave of each zone, or of each value of this aggregate `key`, such as rack")
	command.Flags().IntVar(&task.MaxHosts, "max-hosts", 0, "empty at most `N` hosts at a time (default: 1, or with --each all that share a value)")
	flags.BindSelection(command, &f.selection)
	f.bind(command)
	return command
}

func failuresCommand() *cobra.Command {
	var f planFlags
	var each string
	command := &cobra.Command{
		Use:   "failures {--each host|zone|KEY | HOST... | --aggregate NAME | --zone ZONE}",
		Short: "Say whether instances could restart elsewhere if a host, a zone or a rack were lost",
		Long: `Say whether instances could restart elsewhere if a host, a zone or a rack were lost.

Hosts, --aggregate and --zone name one failure. Together with --each, the two
flags choose the cases that are checked.`,
		Example: `  novasched plan failures --each host
  novasched plan failures --each rack --zone east
  novasched plan failures compute-3 compute-4`,
		RunE: func(command *cobra.Command, args []string) error {
			f.selection.Names = args
			givenEach := command.Flags().Changed("each")
			switch {
			case givenEach && len(args) > 0:
				return terminal.Usagef("--each checks every case in turn, so it excludes hosts; choose cases with --aggregate or --zone")
			case !givenEach && f.selection.Given():
				return f.run(command, planner.Task{Goal: planner.GoalFailure})
			case each == "":
				return terminal.Usagef("--each needs host, zone or an aggregate key")
			case f.format == formatOpenStack:
				return terminal.Usagef("--format openstack is for one failure; name its hosts, or give --aggregate or --zone, instead of --each")
			}
			return f.runFailures(command, planner.Task{Each: each})
		},
	}
	command.Flags().StringVar(&each, "each", "host", "check the loss of each host, each zone, or each value of this aggregate `key`, such as rack")
	flags.BindSelection(command, &f.selection)
	f.bind(command)
	return command
}

func balanceCommand() *cobra.Command {
	var f planFlags
	task := planner.Task{Goal: planner.GoalBalance}
	command := &cobra.Command{
		Use:   "balance",
		Short: "Find the moves that even out the load most",
		Long: `Find the moves that even out the load most.

The imbalance is the standard deviation of RAM use plus that of vCPU use, each
as a share of capacity, over the nodes that are up and enabled. With --aggregate
or --zone, only those hosts are measured, give instances and take them.`,
		Example: "  novasched plan balance --max-moves 20",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if task.MaxMoves < 0 {
				return terminal.Usagef("--max-moves must be at least 0, not %d", task.MaxMoves)
			}
			return f.run(command, task)
		},
	}
	command.Flags().IntVar(&task.MaxMoves, "max-moves", 10, "make at most `N` moves")
	flags.BindSelection(command, &f.selection)
	f.bind(command)
	return command
}

func packCommand() *cobra.Command {
	var f planFlags
	var headroom string
	task := planner.Task{Goal: planner.GoalPack}
	command := &cobra.Command{
		Use:   "pack",
		Short: "Say which hosts can be emptied and switched off",
		Long: `Say which hosts can be emptied and switched off.

With --aggregate or --zone, the instances of those hosts are packed among them.`,
		Example: "  novasched plan pack --headroom 20 --max-moves 50",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			percent, err := strconv.ParseFloat(strings.TrimSuffix(headroom, "%"), 64)
			switch {
			case err != nil || math.IsNaN(percent) || percent < 0 || percent >= 100:
				return terminal.Usagef("--headroom must be a percentage from 0 to below 100, not %q", headroom)
			case task.MaxMoves < 0:
				return terminal.Usagef("--max-moves must be at least 0, not %d", task.MaxMoves)
			case !command.Flags().Changed("max-moves"):
				task.MaxMoves = planner.NoLimit
			}
			if percent > 0 && percent < 1 && !strings.HasSuffix(headroom, "%") {
				terminal.Warn(command, "--headroom is a percentage, so "+headroom+" keeps less than a hundredth free")
			}
			task.Headroom = percent / 100
			return f.run(command, task)
		},
	}
	command.Flags().IntVar(&task.MaxMoves, "max-moves", 0, "make at most `N` moves (default: no limit)")
	command.Flags().StringVar(&headroom, "headroom", "0", "keep this `percent` of RAM and vCPUs free, on each host that receives an instance and on all that stay on together")
	flags.BindSelection(command, &f.selection)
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
			request, err := asked.Request(command)
			if err != nil {
				return err
			}
			request.RequestID = cmp.Or(request.RequestID, "make-room")
			return f.run(command, planner.Task{Goal: planner.GoalMakeRoom, Request: request})
		},
	}
	// The request has a --zone of its own, which chooses the hosts just as well.
	asked.Bind(command)
	command.Flags().StringArrayVar(&f.selection.Aggregates, "aggregate", nil, "make the room on the hosts of the aggregate with this `name`; repeatable")
	f.bind(command)
	return command
}

func mendCommand() *cobra.Command {
	var f planFlags
	command := &cobra.Command{
		Use:   "mend [HOST...]",
		Short: "Find the fewest moves that end broken server groups and misplaced instances",
		Long: `Find the fewest moves that end broken server groups, and that take instances
off hosts which their filters no longer allow. 'novasched instances --misplaced'
lists both. Name hosts, or give --aggregate or --zone, to mend only those.`,
		Example: "  novasched plan mend",
		RunE: func(command *cobra.Command, args []string) error {
			f.selection.Names = args
			return f.run(command, planner.Task{Goal: planner.GoalMend})
		},
	}
	flags.BindSelection(command, &f.selection)
	f.bind(command)
	return command
}
