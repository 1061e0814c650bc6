package faults

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/test/harness"
)

func TestARollingUpgradeFromTheReleaseUnderLoad(t *testing.T) {
	t.Parallel()
	d := &deployment{t: t, version: harness.Released, servers: []*harness.Process{harness.NATS(t, "")}}
	l := &load{deployment: d.start(3, "novasched.snapshot_records=500", "novasched.replay_window=0")}
	journal := func(command string) []string { return []string{"journal", command, "--nats", d.servers[0].URL} }
	stop := func(worker *harness.Process) {
		if code := worker.Stop(); code != 0 {
			t.Errorf("%s answered SIGTERM with exit code %d", worker, code)
		}
	}
	// Restart waits until /readyz answers 200, as an operator does.
	startNewer := func(worker *harness.Process) {
		worker.Use(harness.Current)
		worker.Restart()
	}

	l.during(func() {
		for _, worker := range d.workers[:2] {
			stop(worker)
			startNewer(worker)
		}
	})
	l.during(func() {
		harness.Eventually(t, "a standby names the worker that it waits for", func() bool {
			return strings.Contains(d.workers[1].Log(), `waiting_for="worker d-`)
		})
		harness.Await(t, func(r harness.Result) bool {
			return r.Code == 1 && strings.Contains(r.Stderr, "while an older worker serves")
		}, journal("upgrade")...)
		harness.Await(t, func(r harness.Result) bool {
			return r.Code == 0 && strings.Contains(r.Stdout, "is in format 2") && strings.Contains(r.Stdout, "stands by")
		}, journal("status")...)
	})
	l.during(func() {
		stop(d.workers[2])
		left := time.Now()
		if format := d.format(); format != state.NewestFormat {
			t.Errorf("after the last older worker, the journal is in format %d", format)
		}
		took := time.Since(left)
		t.Logf("a standby answered %v after the last older worker had gone", took)
		if *timed && took > time.Second {
			t.Error("that is more than a second")
		}
		startNewer(d.workers[2])
	})
	l.during(func() { d.workers[0].Restart() })

	if r := harness.Run(t, journal("upgrade")...); r.Code != 0 {
		t.Errorf("with only newer workers, journal upgrade gave %+v", r)
	}
	late := harness.Released.Run(t, "serve", "--nats", d.servers[0].URL)
	if late.Code == 0 || !strings.Contains(late.Stderr, "upgrade novasched") {
		t.Errorf("a worker of the release that joins the upgraded journal gave %+v", late)
	}
}

func (d *deployment) format() (format int) {
	d.must(func(ctx context.Context) error {
		status, err := d.patient.JournalStatus(ctx)
		format = status.Format
		return err
	})
	return format
}
