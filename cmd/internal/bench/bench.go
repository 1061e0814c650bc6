package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/workload"
)

type benchFlags struct {
	workloadFlags
	format                        terminal.Format
	nats                          flags.Connection
	inFlight, requests, instances int
	duration                      time.Duration
	live, echo, keep, force       bool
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
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	f.bind(command)
	flags := command.Flags()
	flags.IntVar(&f.inFlight, "in-flight", 64, "`number` of requests that await a reply at any time")
	flags.IntVar(&f.requests, "requests", 10_000_000, "stop after this `number` of requests")
	flags.DurationVar(&f.duration, "duration", 10*time.Second, "stop after this long")
	flags.IntVar(&f.instances, "instances", 0, "first place this `number` of instances, which the nodes then report as running")
	flags.BoolVar(&f.live, "live", false, "have each node heartbeat every 10 s and report every 60 s")
	flags.BoolVar(&f.echo, "echo", false, "also measure a bare request and reply through the same server")
	flags.BoolVar(&f.keep, "keep", false, "leave the nodes and claims in place, until the next run")
	flags.BoolVar(&f.force, "force", false, "go on though the deployment has nodes of its own")
	f.format.Bind(command)
	f.nats.Bind(command)
	return command
}

func (f *benchFlags) check() (workload.Workload, error) {
	w, err := f.load()
	err = cmp.Or(err, within("--in-flight", f.inFlight, 1, maxPrepared/2),
		within("--requests", f.requests, 1, maxRequests), within("--instances", f.instances, 0, maxRequests))
	switch {
	case err != nil:
	case f.duration <= 0:
		err = terminal.Usagef("--duration must be above 0, not %v", f.duration)
	case w.Pinned && f.instances > 0:
		err = terminal.Usagef("--instances does not go with a pinned workload: the simulated nodes do not report what they pin")
	}
	return w, err
}

func (f *benchFlags) run(command *cobra.Command) error {
	w, err := f.check()
	if err != nil {
		return err
	}
	conn, err := f.nats.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	progress := &progress{out: command.ErrOrStderr()}
	r := &result{Workload: f.name, Hosts: w.Hosts, Instances: f.instances, InFlight: f.inFlight, Live: f.live}
	err = f.visit(command.Context(), newFleet(conn, f.nats.Prefix(), w, progress), w, r)
	progress.clear()
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		err = fmt.Errorf("%w\nNo worker answers. Start one with 'novasched serve', or check --subject-prefix", err)
	case errors.Is(err, context.Canceled):
		err = fmt.Errorf("interrupted: %w", err)
	case err == nil && r.Placements.Succeeded == 0:
		err = errors.New("no request was placed; 'novasched schedule --explain' after a run with --keep shows why")
	}
	switch {
	case r.Placements == nil:
		return err
	case f.format.JSON:
		return cmp.Or(err, terminal.WriteJSON(command.OutOrStdout(), r))
	}
	return cmp.Or(err, r.write(command.OutOrStdout()))
}

// visit measures, and then leaves the deployment as it found it, even when interrupted.
func (f *benchFlags) visit(ctx context.Context, nodes *fleet, w workload.Workload, r *result) error {
	if !f.force {
		if err := nodes.checkAlone(ctx); err != nil {
			return err
		}
	}
	requests, err := prepare(w, f.instances+w.Hosts+f.requests)
	if err != nil {
		return err
	}
	l := &load{pipe: pipe{nodes.conn, f.inFlight}, requests: requests, fleet: nodes, releasing: map[int][]int{}}
	err = f.measure(ctx, l, r)
	if f.keep {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if left := cmp.Or(l.releaseAll(ctx), nodes.leave(ctx)); left != nil {
		return errors.Join(err, fmt.Errorf("nodes named %s* may be left, which the next run removes: %w", namePrefix, left))
	}
	return err
}

func (f *benchFlags) measure(ctx context.Context, l *load, r *result) (err error) {
	nodes := l.fleet
	if f.echo {
		r.Echo, err = f.measureEcho(ctx, l)
		if err != nil {
			return err
		}
	}
	if err := nodes.join(ctx); err != nil {
		return err
	}
	if f.instances > 0 {
		if err := nodes.while(ctx, nodes.idle, func(ctx context.Context) error { return l.populate(ctx, f.instances) }); err != nil {
			return fmt.Errorf("placing the --instances: %w", err)
		}
	}
	speak := nodes.idle
	if f.live {
		speak = nodes.live
	}
	return nodes.while(ctx, speak, func(ctx context.Context) error {
		if err := l.place(ctx, newMeter(nodes.progress, "warming up", l.Hosts, f.duration)); err != nil {
			return err
		}
		m := newMeter(nodes.progress, "placing", f.requests, f.duration)
		err := l.place(ctx, m)
		r.Placements = m.finish()
		return err
	})
}

func (f *benchFlags) measureEcho(ctx context.Context, l *load) (*figures, error) {
	responder, err := f.nats.Connect()
	if err != nil {
		return nil, err
	}
	defer responder.Close()
	m := newMeter(l.fleet.progress, "echoing", f.requests, f.duration)
	err = l.echo(ctx, responder, m)
	return m.finish(), err
}
