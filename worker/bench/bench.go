// Package bench loads a test deployment with a standard workload, or writes one as a scenario.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/workload"
)

const (
	maxHosts    = 1_000_000
	maxRequests = 100_000_000
)

// Run says how to load a deployment. Its errors name the flags of novasched bench that set its fields.
type Run struct {
	// Name is the one that Workload was parsed from.
	Name     string
	Workload workload.Workload
	Connect  func(extra ...nats.Option) (*nats.Conn, error)
	Prefix   messages.Prefix
	Progress Progress

	// InFlight is how many requests await a reply at any time.
	InFlight int
	// The run ends once it has sent so many Requests, or has lasted this Duration.
	Requests int
	Duration time.Duration
	// Instances are placed first, and the nodes then report them as running.
	Instances int
	// Live has the nodes heartbeat and report as real ones do. Echo also measures a bare request and reply.
	Live, Echo bool
	// Keep leaves the nodes and claims in place. Force goes on though the deployment has nodes of its own.
	Keep, Force bool
}

// Progress is told of one phase of a run after another.
type Progress interface {
	Begin(phase string, steps int)
	Set(done int)
}

// Result is what a run measured.
type Result struct {
	Workload   string   `json:"workload"`
	Hosts      int      `json:"hosts"`
	Instances  int      `json:"instances"`
	InFlight   int      `json:"in_flight"`
	Live       bool     `json:"live"`
	Placements *Figures `json:"placements"`
	Echo       *Figures `json:"echo,omitempty"`
}

// CheckHosts fails for a number of hosts that cannot be simulated.
func CheckHosts(hosts int) error { return within("--hosts", hosts, 1, maxHosts) }

func within(flag string, value, least, most int) error {
	if value < least || value > most {
		return config.Mistakef("%s must be from %d to %d, not %d", flag, least, most, value)
	}
	return nil
}

func (run *Run) check() error {
	err := errors.Join(
		within("--in-flight", run.InFlight, 1, maxPrepared/2),
		within("--requests", run.Requests, 1, maxRequests),
		within("--instances", run.Instances, 0, maxRequests),
	)
	switch {
	case err != nil:
		return err
	case run.Duration <= 0:
		return config.Mistakef("--duration must be above 0, not %v", run.Duration)
	case run.Workload.Pinned && run.Instances > 0:
		return config.Mistakef("--instances does not go with a pinned workload: the simulated nodes do not report what they pin")
	}
	return nil
}

// Measure makes the run. If it got as far as measuring, there is a result even beside an error.
func (run *Run) Measure(ctx context.Context) (*Result, error) {
	if err := run.check(); err != nil {
		return nil, err
	}
	conn, err := run.Connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	w := run.Workload
	r := &Result{Workload: run.Name, Hosts: w.Hosts, Instances: run.Instances, InFlight: run.InFlight, Live: run.Live}
	err = run.visit(ctx, newFleet(conn, run.Prefix, w, run.Progress), w, r)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		err = fmt.Errorf("%w\nNo worker answers. Start one with 'novasched serve', or check --subject-prefix", err)
	case errors.Is(err, context.Canceled):
		err = fmt.Errorf("interrupted: %w", err)
	case err == nil && r.Placements.Succeeded == 0:
		err = errors.New("no request was placed; 'novasched schedule --explain' after a run with --keep shows why")
	}
	if r.Placements == nil {
		return nil, err
	}
	return r, err
}

// visit measures, and then leaves the deployment as it found it, even when interrupted.
func (run *Run) visit(ctx context.Context, nodes *fleet, w workload.Workload, r *Result) error {
	if !run.Force {
		if err := nodes.checkAlone(ctx); err != nil {
			return err
		}
	}
	requests, err := prepare(w, run.Instances+w.Hosts+run.Requests)
	if err != nil {
		return err
	}
	l := &load{pipe: pipe{nodes.conn, run.InFlight}, requests: requests, fleet: nodes, releasing: map[int][]int{}}
	err = run.measure(ctx, l, r)
	if run.Keep {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	releaseErr := l.releaseAll(ctx)
	leaveErr := nodes.leave(ctx)
	if left := cmp.Or(releaseErr, leaveErr); left != nil {
		return errors.Join(err, fmt.Errorf("nodes named %s* may be left, which the next run removes: %w", namePrefix, left))
	}
	return err
}

func (run *Run) measure(ctx context.Context, l *load, r *Result) (err error) {
	nodes := l.fleet
	if run.Echo {
		r.Echo, err = run.measureEcho(ctx, l)
		if err != nil {
			return err
		}
	}
	if err := nodes.join(ctx); err != nil {
		return err
	}
	if run.Instances > 0 {
		if err := nodes.while(ctx, nodes.idle, func(ctx context.Context) error { return l.populate(ctx, run.Instances) }); err != nil {
			return fmt.Errorf("placing the --instances: %w", err)
		}
	}
	speak := nodes.idle
	if run.Live {
		speak = nodes.live
	}
	return nodes.while(ctx, speak, func(ctx context.Context) error {
		if err := l.place(ctx, newMeter(nodes.progress, "warming up", l.Hosts, run.Duration)); err != nil {
			return err
		}
		m := newMeter(nodes.progress, "placing", run.Requests, run.Duration)
		err := l.place(ctx, m)
		r.Placements = m.finish()
		return err
	})
}

func (run *Run) measureEcho(ctx context.Context, l *load) (*Figures, error) {
	responder, err := run.Connect()
	if err != nil {
		return nil, err
	}
	defer responder.Close()
	m := newMeter(l.fleet.progress, "echoing", run.Requests, run.Duration)
	err = l.echo(ctx, responder, m)
	return m.finish(), err
}
