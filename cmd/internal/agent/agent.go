package agent

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/lmittmann/tint"
	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/agent/libvirt"
	"github.com/novasched/novasched/worker/publisher"
	"github.com/novasched/novasched/worker/view"
)

// pollInterval is how often the usage file is read. Reading it, unlike watching
// it, also works across renames, links and network file systems.
const pollInterval = 250 * time.Millisecond

// agent keeps the node's report up to date, and leaves the sending to a reporter. Only run's goroutine touches it.
type agent struct {
	source              source
	log                 *slog.Logger
	interval, heartbeat time.Duration
	reporter            *publisher.Publisher

	// machine is the last good reading. It is nil while libvirtd is away.
	machine *messages.NodeReport
	// usage is the last good file, which is nil until there is one. refused is the last invalid one.
	usage, refused []byte

	usageTrouble, machineTrouble trouble
}

func newLogger(out io.Writer) *slog.Logger {
	plain := !terminal.IsTerminal(out) || os.Getenv("NO_COLOR") != ""
	return slog.New(tint.NewTextHandler(out, &tint.Options{TimeFormat: time.DateTime, NoColor: plain}))
}

// connectionOptions put a token in reconnected each time that the connection comes back.
func connectionOptions(log *slog.Logger, reconnected chan<- struct{}) []nats.Option {
	var link trouble // NATS calls these handlers one at a time
	failed := func(_ *nats.Conn, err error) {
		if err != nil {
			link.note(log, err, "NATS is away or refuses; trying again", "")
		}
	}
	connected := func(*nats.Conn) { link.note(log, nil, "", "connected to NATS") }
	return []nats.Option{
		nats.RetryOnFailedConnect(true), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(time.Second), nats.ReconnectJitter(time.Second, time.Second),
		nats.ReconnectErrHandler(failed), nats.DisconnectErrHandler(failed),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { failed(conn, err) }),
		nats.ConnectHandler(connected),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			connected(conn)
			select {
			case reconnected <- struct{}{}:
			default:
			}
		}),
	}
}

func (a *agent) newReporter(scheduler *client.Client) *publisher.Publisher {
	var sending trouble
	return publisher.New(scheduler, publisher.Options{
		ReportEvery: a.interval, HeartbeatEvery: a.heartbeat,
		Stored: func(report *messages.NodeReport, changed bool) {
			if changed {
				a.log.Info("reported", "instances", len(report.Instances), "vcpus_used", report.VCPUsUsed, "memory_mb_used", report.MemoryMBUsed)
			}
		},
		Trouble: func(err error) {
			sending.note(a.log, err, "the scheduler did not acknowledge; trying again", "the scheduler acknowledges again")
		},
	})
}

// outcome is a reading of the hypervisor, or why there is none.
type outcome struct {
	reading *libvirt.Reading
	err     error
}

func (a *agent) run(ctx context.Context, scheduler *client.Client, reconnected <-chan struct{}) {
	var others sync.WaitGroup
	defer others.Wait()
	a.reporter = a.newReporter(scheduler)
	others.Go(func() { a.reporter.Run(ctx) })
	outcomes := make(chan outcome)
	var probes <-chan time.Time
	if a.source.libvirt == nil {
		probes = time.Tick(a.interval)
		a.report()
	} else {
		others.Go(func() {
			libvirt.Watch(ctx, *a.source.libvirt, libvirt.Pace{Read: a.interval, Check: a.heartbeat}, func(reading *libvirt.Reading, err error) {
				select {
				case outcomes <- outcome{reading, err}:
				case <-ctx.Done():
				}
			})
		})
	}
	for polls := time.Tick(pollInterval); ; {
		a.watchUsage(ctx)
		select {
		case <-ctx.Done():
			return
		case <-polls:
		case <-reconnected:
			a.reporter.Resend()
		case <-probes:
			a.probe(ctx)
			a.report()
		case next := <-outcomes:
			a.takeOutcome(next)
		}
	}
}

// takeOutcome silences the node while libvirtd is away, since no instance could be started on it.
func (a *agent) takeOutcome(next outcome) {
	a.machineTrouble.note(a.log, next.err, "libvirt cannot be read; sending no heartbeats until it can", "libvirt can be read again")
	a.machine = nil
	if next.err != nil {
		a.reporter.Forget(a.source.host, "")
		return
	}
	a.machine = a.source.reportOf(next.reading)
	a.report()
}

// probe reads the local machine anew. With --libvirt it does nothing: readings come by themselves.
func (a *agent) probe(ctx context.Context) {
	if a.source.libvirt != nil {
		return
	}
	machine, err := a.source.probe(ctx)
	if err == nil {
		a.machine = machine
	}
	a.machineTrouble.note(a.log, err, "the machine cannot be read; keeping its last figures", "the machine can be read again")
}

// watchUsage reports a file that has changed, if it is good.
func (a *agent) watchUsage(ctx context.Context) {
	text, err := a.source.readUsage()
	if a.machine == nil || err == nil && (text == nil || a.refused != nil && bytes.Equal(text, a.refused)) {
		return
	}
	if err == nil && (a.usage == nil || !bytes.Equal(text, a.usage)) {
		a.probe(ctx)
		_, err = a.source.merge(a.machine, text)
		if err == nil {
			a.usage = text
			warnOfUnknownFields(a.log, text)
			a.report()
		}
	}
	a.refused = nil
	if err != nil {
		a.refused = text
	}
	warning := "the usage file cannot be used; keeping the last good one"
	if a.usage == nil {
		warning = "the usage file cannot be used; reporting nothing until it can"
	}
	a.usageTrouble.note(a.log, err, warning, "the usage file is good again")
}

// report waits for a good usage file, if one is expected. Until then there is no
// heartbeat either: it would vouch for whatever an earlier run reported.
func (a *agent) report() {
	if a.source.usagePath != "" && a.usage == nil {
		return
	}
	report, err := a.source.merge(a.machine, a.usage)
	if err != nil {
		a.log.Warn("the node's report is not valid; sending no heartbeats until it is", "cause", view.Safe(err.Error()))
		a.reporter.Forget(a.source.host, "")
		return
	}
	a.reporter.Set(*report)
	a.reporter.SetUp(a.source.host, true)
}

// trouble logs a lasting failure once for each cause, and its end.
type trouble struct{ cause string }

func (t *trouble) note(log *slog.Logger, err error, warning, relief string) {
	switch {
	case err == nil && t.cause != "":
		t.cause = ""
		log.Info(relief)
	case err != nil && t.cause != err.Error():
		t.cause = err.Error()
		log.Warn(warning, "cause", view.Safe(t.cause))
	}
}
