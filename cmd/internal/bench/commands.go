// Package bench loads a test deployment with a standard workload, or writes one as a scenario.
package bench

import (
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/workload"
)

// Commands returns this package's subcommands.
func Commands() []*cobra.Command {
	command := benchCommand()
	command.AddCommand(scenarioCommand())
	return []*cobra.Command{command}
}

const (
	maxHosts    = 1_000_000
	maxRequests = 100_000_000
)

type workloadFlags struct {
	name  string
	hosts int
	seed  uint64
}

func (f *workloadFlags) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.name, "workload", "plain", "`name`: plain or mixed, and then any of -pinned, -unique and -packing")
	flags.IntVar(&f.hosts, "hosts", 1000, "`number` of simulated hosts")
	flags.Uint64Var(&f.seed, "seed", 1, "the same `number` gives the same hosts and requests")
}

func (f *workloadFlags) load() (workload.Workload, error) {
	w, err := workload.Parse(f.name)
	if err != nil {
		return w, terminal.Usagef("--workload %w", err)
	}
	w.Hosts, w.Seed = f.hosts, f.seed
	return w, within("--hosts", f.hosts, 1, maxHosts)
}

func within(flag string, value, least, most int) error {
	if value < least || value > most {
		return terminal.Usagef("%s must be from %d to %d, not %d", flag, least, most, value)
	}
	return nil
}
