package agent

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/lmittmann/tint"
	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

const (
	// pollInterval paces everything. Reading the file, unlike watching it, also
	// works across renames, links and network file systems.
	pollInterval = 250 * time.Millisecond
	longestPause = 5 * time.Second
)

// agent sends from one goroutine, so that no report overtakes a newer one.
type agent struct {
	source              source
	scheduler           *client.Client
	log                 *slog.Logger
	interval, heartbeat time.Duration

	// machine and usage are the last good ones, and report is made of them. It is nil until there is a usage.
	machine *messages.NodeReport
	usage   []byte
	report  *messages.NodeReport
	// refused is the last usage that was invalid.
	refused []byte

	// stored is the report that the scheduler is known to have.
	stored                       *messages.NodeReport
	reportDue, beatDue, retryDue time.Time
	pause                        time.Duration
	reconnected                  atomic.Bool

	usageTrouble, machineTrouble, sendTrouble trouble
}

func newLogger(out io.Writer) *slog.Logger {
	plain := !cli.IsTerminal(out) || os.Getenv("NO_COLOR") != ""
	return slog.New(tint.NewTextHandler(out, &tint.Options{TimeFormat: time.DateTime, NoColor: plain}))
}

func (a *agent) connectionOptions() []nats.Option {
	var link trouble // NATS calls these handlers one at a time
	failed := func(_ *nats.Conn, err error) {
		if err != nil {
			link.note(a.log, err, "NATS is away or refuses; trying again", "")
		}
	}
	connected := func(*nats.Conn) { link.note(a.log, nil, "", "connected to NATS") }
	return []nats.Option{
		nats.RetryOnFailedConnect(true), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(time.Second), nats.ReconnectJitter(time.Second, time.Second),
		nats.ReconnectErrHandler(failed), nats.DisconnectErrHandler(failed),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { failed(conn, err) }),
		nats.ConnectHandler(connected),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			connected(conn)
			a.reconnected.Store(true)
		}),
	}
}

func (a *agent) run(ctx context.Context) {
	for ticks := time.Tick(pollInterval); ; {
		a.watchUsage(ctx)
		// The server that came back may have lost its store.
		if a.reconnected.Swap(false) {
			a.stored, a.beatDue, a.retryDue = nil, time.Time{}, time.Time{}
		}
		// Without a report there is no heartbeat either: it would vouch for whatever an earlier run reported.
		if a.report != nil && !time.Now().Before(a.retryDue) {
			a.sendOrBackOff(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (a *agent) watchUsage(ctx context.Context) {
	text, err := a.source.readUsage()
	if err == nil && a.refused != nil && bytes.Equal(text, a.refused) {
		return
	}
	if err == nil && (a.report == nil || !bytes.Equal(text, a.usage)) {
		if err = a.refresh(ctx, text); err == nil {
			warnOfUnknownFields(a.log, text)
		}
	}
	a.refused = nil
	if err != nil {
		a.refused = text
	}
	warning := "the usage file cannot be used; keeping the last good one"
	if a.report == nil {
		warning = "the usage file cannot be used; reporting nothing until it can"
	}
	a.usageTrouble.note(a.log, err, warning, "the usage file is good again")
}

// refresh reads the machine anew. With an error, the report stays as it was.
func (a *agent) refresh(ctx context.Context, usage []byte) error {
	machine, err := a.source.probe(ctx)
	if err == nil {
		a.machine = machine
	}
	a.machineTrouble.note(a.log, err, "the machine cannot be read; keeping its last figures", "the machine can be read again")
	report, err := a.source.merge(a.machine, usage)
	if err == nil {
		a.usage, a.report = usage, report
	}
	return err
}

func (a *agent) sendOrBackOff(ctx context.Context) {
	err := a.send(ctx)
	if ctx.Err() != nil {
		return
	}
	a.sendTrouble.note(a.log, err, "the scheduler did not acknowledge; trying again", "the scheduler acknowledges again")
	if err == nil {
		a.pause = 0
		return
	}
	a.pause = min(2*a.pause+pollInterval, longestPause)
	a.stored, a.retryDue = nil, time.Now().Add(jitter(a.pause, 2))
}

// send sends what is due. A heartbeat goes only while the scheduler has the newest report.
func (a *agent) send(ctx context.Context) error {
	periodic := !time.Now().Before(a.reportDue)
	if periodic {
		if err := a.refresh(ctx, a.usage); err != nil {
			a.log.Warn("the usage no longer fits the machine; keeping the last report", "cause", cli.Safe(err.Error()))
		}
		a.reportDue = time.Now().Add(jitter(a.interval, 5))
	}
	if periodic || (a.stored != a.report && !reflect.DeepEqual(a.stored, a.report)) {
		if err := a.scheduler.Report(ctx, *a.report); err != nil {
			return err
		}
		if !periodic || a.stored == nil {
			a.log.Info("reported", "instances", len(a.report.Instances), "vcpus_used", a.report.VCPUsUsed, "memory_mb_used", a.report.MemoryMBUsed)
		}
	}
	a.stored = a.report
	if now := time.Now(); !now.Before(a.beatDue) {
		if err := a.scheduler.Heartbeat(ctx, a.source.host); err != nil {
			return err
		}
		a.beatDue = now.Add(jitter(a.heartbeat, 10))
	}
	return nil
}

// jitter shortens a time by up to one part of it, so that nodes started together drift apart.
func jitter(d, parts time.Duration) time.Duration { return d - rand.N(d/parts) }

// trouble logs a lasting failure once for each cause, and its end.
type trouble struct{ cause string }

func (t *trouble) note(log *slog.Logger, err error, warning, relief string) {
	switch {
	case err == nil && t.cause != "":
		t.cause = ""
		log.Info(relief)
	case err != nil && t.cause != err.Error():
		t.cause = err.Error()
		log.Warn(warning, "cause", cli.Safe(t.cause))
	}
}
