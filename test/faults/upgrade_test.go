package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/test/harness"
)

func TestARollingUpgradeFromTheReleaseUnderLoad(t *testing.T) {
	t.Parallel()
	d := &deployment{t: t, version: harness.FirstRelease, servers: []*harness.Process{harness.NATS(t, "")}}
	l := &load{deployment: d.start(3, "novasched.snapshot_records=500", "novasched.replay_window=0")}
	upgrade := func() harness.Result { return harness.Run(t, "journal", "upgrade", "--nats", d.servers[0].URL) }
	replace := func(worker *harness.Process, v *harness.Version) {
		if code := worker.Stop(); code != 0 {
			t.Errorf("%s answered SIGTERM with exit code %d", worker, code)
		}
		worker.Use(v)
		worker.Restart()
	}

	l.during(func() { replace(d.workers[0], harness.Current); replace(d.workers[1], harness.Current) })
	if log := d.workers[0].Log(); !strings.Contains(log, "novasched journal upgrade") {
		t.Errorf("a worker that starts on format 1 does not log the hint:\n%s", log)
	}
	l.during(func() {
		if r := upgrade(); r.Code != 1 || !strings.Contains(r.Stderr, d.olderWorker()) {
			t.Errorf("beside the older worker %s, the upgrade gave %+v", d.olderWorker(), r)
		}
		// Until the upgrade the way back is open: the release reads all that the newer workers have stored.
		d.workers[2].Stop()
		saved := strings.Count(d.workers[0].Log()+d.workers[1].Log(), "saved a snapshot")
		harness.Eventually(t, "a newer worker saves a snapshot", func() bool {
			return strings.Count(d.workers[0].Log()+d.workers[1].Log(), "saved a snapshot") > saved
		})
		d.workers[2].Restart()
	})
	if log := d.workers[2].Log(); strings.Contains(log, "damaged") || d.format() != 1 {
		t.Fatalf("the journal is in format %d, and the older worker logged:\n%s", d.format(), log)
	}
	l.during(func() {
		replace(d.workers[2], harness.Current)
		if r := upgrade(); r.Code != 0 || d.format() != 2 {
			t.Errorf("the journal is in format %d after %+v", d.format(), r)
		}
	})

	upgraded := newLoad(d)
	upgraded.held = l.held
	upgraded.serial.Store(l.serial.Load())
	upgraded.during(func() { d.workers[0].Restart() })

	late := harness.FirstRelease.Run(t, "serve", "--nats", d.servers[0].URL)
	if late.Code == 0 || !strings.Contains(late.Stderr, "upgrade novasched") {
		t.Errorf("a worker of the release that joins format 2 gave %+v", late)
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

// olderWorker returns the id under which a worker that tells no format serves.
func (d *deployment) olderWorker() (id string) {
	harness.Eventually(d.t, "the older worker answers", func() bool {
		var ping struct {
			ID       string
			Metadata map[string]string
		}
		answer, err := d.js.Conn().RequestWithContext(d.t.Context(), "$SRV.PING."+messages.QueueGroup, nil)
		if err == nil && json.Unmarshal(answer.Data, &ping) == nil && ping.Metadata["format"] == "" {
			id = cmp.Or(ping.Metadata["worker"], ping.ID)
		}
		return id != ""
	})
	return id
}
