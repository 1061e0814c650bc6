// Package agent reports a compute node to the scheduler, and sends its host's heartbeats.
// It learns of the node from libvirtd, or from the machine itself and a file that a VM manager keeps.
package agent

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/agent/libvirt"
	"github.com/novasched/novasched/worker/publisher"
)

// PollInterval is how often the usage file is read, and the least that Interval and Heartbeat may be.
// Reading the file, unlike watching it, also works across renames, links and network file systems.
const PollInterval = 250 * time.Millisecond

// Options say which node to report, and where its report comes from.
type Options struct {
	// Host must be valid by messages.CheckHost. Node may be empty.
	Host, Node string
	// Libvirt is nil if the agent reads the machine itself. DiskPath is then a folder on the file system of the instances' disks.
	Libvirt  *libvirt.Options
	DiskPath string
	// UsagePath names the VM manager's file, if there is one.
	UsagePath string
	// Interval is the time between reports when nothing changes, and Heartbeat the time between heartbeats.
	Interval, Heartbeat time.Duration
	// Log must escape control characters, since it gets the texts of files and of libvirtd.
	Log *slog.Logger
}

// Report reads the node once, and returns the report that Run would send.
func Report(ctx context.Context, o Options) (*messages.NodeReport, error) {
	machine, err := o.readMachine(ctx)
	if err != nil {
		return nil, err
	}
	usage, err := o.readUsage()
	if err != nil {
		return nil, err
	}
	report, err := o.merge(machine, usage)
	if err != nil {
		return nil, err
	}
	warnOfUnknownFields(o.Log, usage)
	return report, nil
}

// readMachine reads the node for the first time, without the usage file.
func (o *Options) readMachine(ctx context.Context) (*messages.NodeReport, error) {
	if o.Libvirt == nil {
		if o.UsagePath == "" {
			o.Log.Warn("without --libvirt or --usage, the machine is reported as empty and no claim is ever confirmed")
		}
		return o.probe(ctx)
	}
	reading, err := libvirt.Read(ctx, *o.Libvirt)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Libvirt.URI.Redacted(), err)
	}
	for _, warning := range reading.Warnings {
		o.Log.Warn(warning)
	}
	return o.reportOf(reading), nil
}

// Run reports the node until ctx ends. It waits for NATS and for libvirtd for as long as it takes,
// so an error means that it could not start.
func Run(ctx context.Context, o Options, connect Connect, prefix messages.Prefix) error {
	a := &agent{Options: o}
	if o.Libvirt == nil {
		machine, err := o.readMachine(ctx)
		if err != nil {
			return err
		}
		a.machine = machine
	}
	reconnected := make(chan struct{}, 1)
	conn, err := connect(connectionOptions(o.Log, reconnected)...)
	if err != nil {
		return err
	}
	defer conn.Close()
	// The publisher tries again by itself, each time with the newest report.
	a.publisher = a.newPublisher(client.New(conn, client.WithPrefix(prefix), client.WithAttempts(1)))
	a.run(ctx, reconnected)
	return nil
}

// agent keeps the node's report up to date, and leaves the sending to a publisher. Only run's goroutine touches it.
type agent struct {
	Options
	publisher *publisher.Publisher

	// machine is the last good reading. It is nil while libvirtd is away.
	machine *messages.NodeReport
	// usage is the last good file, which is nil until there is one.
	usage []byte
	// refused is the file as it was last read, if that was invalid.
	refused []byte

	usageTrouble, machineTrouble trouble
	// warnings are those of libvirt's last reading, which have been logged.
	warnings []string
}

func (a *agent) newPublisher(scheduler *client.Client) *publisher.Publisher {
	var sending trouble
	return publisher.New(scheduler, publisher.Options{
		ReportEvery:    a.Interval,
		HeartbeatEvery: a.Heartbeat,
		Stored: func(report *messages.NodeReport, changed bool) {
			if changed {
				a.Log.Info("reported", "instances", len(report.Instances), "vcpus_used", report.VCPUsUsed, "memory_mb_used", report.MemoryMBUsed)
			}
		},
		Trouble: func(err error) {
			sending.note(a.Log, err, "the scheduler did not acknowledge; trying again", "the scheduler acknowledges again")
		},
	})
}

// outcome is a reading of the hypervisor, or why there is none.
type outcome struct {
	reading *libvirt.Reading
	err     error
}

func (a *agent) run(ctx context.Context, reconnected <-chan struct{}) {
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() { a.publisher.Run(ctx) })
	outcomes := make(chan outcome)
	var probes <-chan time.Time
	if a.Libvirt == nil {
		probes = time.Tick(a.Interval)
		a.report()
	} else {
		others.Go(func() { a.watchLibvirt(ctx, outcomes) })
	}
	polls := time.Tick(PollInterval)
	for {
		a.pollUsage(ctx)
		select {
		case <-ctx.Done():
			return
		case <-polls:
		case <-reconnected:
			a.publisher.Resend()
		case <-probes:
			a.probeAgain(ctx)
			a.report()
		case next := <-outcomes:
			a.takeOutcome(next)
		}
	}
}

func (o *Options) watchLibvirt(ctx context.Context, outcomes chan<- outcome) {
	pace := libvirt.Pace{Read: o.Interval, Check: o.Heartbeat}
	libvirt.Watch(ctx, *o.Libvirt, pace, func(reading *libvirt.Reading, err error) {
		select {
		case outcomes <- outcome{reading, err}:
		case <-ctx.Done():
		}
	})
}

// takeOutcome silences the node while libvirtd is away, since no instance could be started on it.
func (a *agent) takeOutcome(next outcome) {
	a.machineTrouble.note(a.Log, next.err, "libvirt cannot be read; sending no heartbeats until it can", "libvirt can be read again")
	if next.err != nil {
		a.machine = nil
		a.publisher.Forget(a.Host, "")
		return
	}
	for _, warning := range next.reading.Warnings {
		if !slices.Contains(a.warnings, warning) {
			a.Log.Warn(warning)
		}
	}
	a.warnings = next.reading.Warnings
	a.machine = a.reportOf(next.reading)
	a.report()
}

// probeAgain reads the local machine anew. With libvirt it does nothing, since readings come by themselves.
func (a *agent) probeAgain(ctx context.Context) {
	if a.Libvirt != nil {
		return
	}
	machine, err := a.probe(ctx)
	if err == nil {
		a.machine = machine
	}
	a.machineTrouble.note(a.Log, err, "the machine cannot be read; keeping its last figures", "the machine can be read again")
}

// pollUsage reads the usage file, and reports it if it has changed and is good.
func (a *agent) pollUsage(ctx context.Context) {
	if a.UsagePath == "" || a.machine == nil {
		return
	}
	text, err := a.readUsage()
	if err == nil && isSameFile(a.refused, text) {
		return
	}
	if err == nil && !isSameFile(a.usage, text) {
		err = a.takeUsage(ctx, text)
	}
	a.refused = nil
	if err != nil {
		a.refused = text
	}
	warning := "the usage file cannot be used; keeping the last good one"
	if a.usage == nil {
		warning = "the usage file cannot be used; reporting nothing until it can"
	}
	a.usageTrouble.note(a.Log, err, warning, "the usage file is good again")
}

// isSameFile tells no file, which is nil, from an empty one.
func isSameFile(held, text []byte) bool { return held != nil && bytes.Equal(held, text) }

func (a *agent) takeUsage(ctx context.Context, text []byte) error {
	a.probeAgain(ctx)
	if _, err := a.merge(a.machine, text); err != nil {
		return err
	}
	a.usage = text
	warnOfUnknownFields(a.Log, text)
	a.report()
	return nil
}

// report waits for a good usage file, if one is expected. Until then there is no
// heartbeat either: it would vouch for whatever an earlier run reported.
func (a *agent) report() {
	if a.UsagePath != "" && a.usage == nil {
		return
	}
	report, err := a.merge(a.machine, a.usage)
	if err != nil {
		a.Log.Warn("the node's report is not valid; sending no heartbeats until it is", "cause", err.Error())
		a.publisher.Forget(a.Host, "")
		return
	}
	a.publisher.Set(*report)
	a.publisher.SetUp(a.Host, true)
}
