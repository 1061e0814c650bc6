package commands

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/bench"
	"github.com/novasched/novasched/worker/workload"
)

type benchFlags struct {
	workloadFlags
	format terminal.Format
	nats   flags.Connection
	run    bench.Run
}

func benchCommand() *cobra.Command {
	var f benchFlags
	command := &cobra.Command{
		Use:   "bench",
		Short: "Load a test deployment, and measure its rate and latency",
		Long: `Add simulated nodes to a test deployment, place instances on them, and remove both.

After a warm-up of one request a host, the run lasts until --requests or --duration is
reached. Old claims are released meanwhile, so that the fleet neither fills nor empties.

The deployment's own settings decide. To give it those of a workload, such as the
multipliers of -packing, see 'novasched bench scenario --write-config'.`,
		Example: `  novasched bench --nats nats://test:4222
  novasched bench --nats nats://test:4222 --workload mixed --hosts 10000 --live --duration 1m
  novasched bench --nats nats://test:4222 --echo --format json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.measure(command) },
	}
	f.bind(command)
	flags := command.Flags()
	flags.IntVar(&f.run.InFlight, "in-flight", 64, "`number` of requests that await a reply at any time")
	flags.IntVar(&f.run.Requests, "requests", 10_000_000, "stop after this `number` of requests")
	flags.DurationVar(&f.run.Duration, "duration", 10*time.Second, "stop after this long")
	flags.IntVar(&f.run.Instances, "instances", 0, "first place this `number` of instances, which the nodes then report as running")
	flags.BoolVar(&f.run.Live, "live", false, "have each node heartbeat every 10 s and report every 60 s")
	flags.BoolVar(&f.run.Echo, "echo", false, "also measure a bare request and reply through the same server")
	flags.BoolVar(&f.run.Keep, "keep", false, "leave the nodes and claims in place, until the next run")
	flags.BoolVar(&f.run.Force, "force", false, "go on though the deployment has nodes of its own")
	f.format.Bind(command)
	f.nats.Bind(command)
	command.AddCommand(benchScenarioCommand())
	return command
}

func (f *benchFlags) measure(command *cobra.Command) (err error) {
	f.run.Workload, err = f.load()
	if err != nil {
		return err
	}
	progress := terminal.NewPhases(command)
	f.run.Name = f.name
	f.run.Connect = f.nats.Connect
	f.run.Prefix = f.nats.Prefix()
	f.run.Progress = progress
	result, err := f.run.Measure(command.Context())
	progress.Clear()
	switch {
	case result == nil:
		return err
	case f.format.JSON:
		return errors.Join(err, terminal.WriteJSON(command.OutOrStdout(), result))
	}
	return errors.Join(err, writeBenchResult(command.OutOrStdout(), result))
}

func writeBenchResult(out io.Writer, r *bench.Result) error {
	fmt.Fprintf(out, "Workload %s on %d hosts, with %d requests in flight.\n\n", r.Workload, r.Hosts, r.InFlight)
	t := terminal.NewTable("", "DONE", "REFUSED", "UNAVAILABLE", "SECONDS", "PER SECOND", "P50 MS", "P90 MS", "P99 MS", "P99.9 MS", "MAX MS")
	add := func(name string, f *bench.Figures) {
		row := []any{name, f.Succeeded, f.Refused, f.Unavailable, terminal.Right(fmt.Sprintf("%.1f", f.Seconds)), int(f.PerSecond)}
		for _, ms := range []float32{f.P50MS, f.P90MS, f.P99MS, f.P999MS, f.MaxMS} {
			row = append(row, terminal.Right(fmt.Sprintf("%.2f", ms)))
		}
		t.Add(row...)
	}
	add("placements", r.Placements)
	if r.Echo != nil {
		add("bare echo", r.Echo)
	}
	return t.Write(out)
}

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
	return w, bench.CheckHosts(f.hosts)
}

func benchScenarioCommand() *cobra.Command {
	var (
		chosen   workloadFlags
		requests int
		config   string
	)
	command := &cobra.Command{
		Use:   "scenario",
		Short: "Write a workload as a scenario, with its configuration",
		Long: `Write a workload to standard output, for replay. Once there are as many claims
as hosts, each request is followed by the release of the oldest.`,
		Example: `  novasched bench scenario --workload mixed --write-config mixed.conf > mixed.jsonl
  novasched replay mixed.jsonl --config mixed.conf`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			w, err := chosen.load()
			if err != nil {
				return err
			}
			if err := bench.CheckScenario(requests); err != nil {
				return err
			}
			if config != "" {
				if err := os.WriteFile(config, []byte(bench.NovaConf(w.Settings())), 0o644); err != nil {
					return err
				}
			}
			return bench.WriteScenario(command.Context(), command.OutOrStdout(), w, requests)
		},
	}
	chosen.bind(command)
	command.Flags().IntVar(&requests, "requests", 10_000, "`number` of requests")
	command.Flags().StringVar(&config, "write-config", "", "write the workload's settings to this `file`, as a nova.conf")
	return command
}
