package worker_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/natstest"
)

const batchSubject = "nova.journal.batch"

func TestOddReportsAndGarbageStallNeitherTheFoldNorARestart(t *testing.T) {
	d := deploy(t, "")
	w := d.start()
	report := func(host string) string { return fmt.Sprintf(`{"host":%q,"vcpus":1,"memory_mb":1}`, host) }
	d.PublishRaw("nova.compute.state.a.example.org", "NATS/1.0\r\nNats-Sequence: 999\r\nNats-Subject: nova.compute.state.z\r\n\r\n", report("a.example.org"))
	d.PublishRaw("nova.compute.state.b", "NATS/1.0\r\nbroken\r\n\r\n", report("b"))
	d.PublishRaw("nova.compute.state.*", "NATS/1.0\r\n\r\n", report("*"))
	for _, garbage := range []string{"", "NSJ", "NSJ\x63 no checksum", report("c")} {
		_, err := d.JS.Publish(t.Context(), batchSubject, []byte(garbage))
		check(t, err)
	}
	check(t, d.patient.Heartbeat(t.Context(), "a.example.org"))
	for range 2 {
		var got []string
		for row, err := range d.patient.Hosts(t.Context(), messages.Query{}) {
			check(t, err)
			got = append(got, fmt.Sprint(row.Host, " ", row.Up))
		}
		if want := []string{"a.example.org true", "b false"}; !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		w.waitForLog("skipped an entry of the journal")
		check(t, w.Stop())
		w = d.start()
	}
}

func TestABatchThatIsStoredAgainUndoesNothing(t *testing.T) {
	d := deploy(t, "")
	d.start()
	d.addHost("a")
	d.place("kept")
	_, err := d.patient.Release(t.Context(), messages.Release{InstanceUUIDs: []string{"later"}})
	check(t, err)
	release, err := d.Stream(stream).GetLastMsgForSubject(t.Context(), batchSubject)
	check(t, err)
	d.place("later")
	_, err = d.JS.Publish(t.Context(), batchSubject, release.Data)
	check(t, err)
	d.expectClaims(2)
}

func TestANewerFormatStopsEveryWorkerThatMeetsIt(t *testing.T) {
	d := deploy(t, "")
	w := d.start()
	batch := []byte("NSJ\x63")
	_, err := d.JS.Publish(t.Context(), batchSubject, binary.BigEndian.AppendUint32(batch, crc32.Checksum(batch, crc32.MakeTable(crc32.Castagnoli))))
	check(t, err)
	for _, w := range []*running{w, d.launch(nil)} {
		if err := w.ended(); !errors.Is(err, state.ErrNewerFormat) {
			t.Errorf("it ended with %v", err)
		}
	}
}

func TestALateStarterServesNothingUntilItHasCaughtUp(t *testing.T) {
	d := deploy(t, "")
	first := d.start()
	d.addHost("a")
	d.place("early")
	check(t, first.Stop())

	network := newLink("DIRECT.GET." + stream)
	network.armed.Store(true)
	late := d.launch(network.options())
	defer network.open()
	eventually(t, "the link holds a write", network.reached.Load)
	for _, subject := range []string{"nova.scheduler.claims", "nova.compute.heartbeat.a"} {
		if _, err := d.Conn.Request(subject, nil, natstest.Patience); !errors.Is(err, nats.ErrNoResponders) {
			t.Errorf("%s has a responder: %v", subject, err)
		}
	}
	late.waitReady(false)
	network.open()
	late.waitReady(true)
	d.expectClaims(1)
}

// placeUntil returns how many claims it took.
func (d *deployment) placeUntil(prefix, what string, holds func() bool) (n int) {
	d.t.Helper()
	eventually(d.t, what, func() bool {
		d.place(fmt.Sprint(prefix, n))
		n++
		return holds()
	})
	return n
}

func (d *deployment) firstEntry() uint64 { return d.Stream(stream).CachedInfo().State.FirstSeq }

func TestTheJournalAndTheSnapshotsStayBounded(t *testing.T) {
	d := deploy(t, "")
	settings := []string{"novasched.snapshot_records=5", "novasched.replay_window=0"}
	workers := []*running{d.start(settings...), d.start(settings...)}
	d.addHost("a")
	n := d.placeUntil("vm", "100 entries are purged", func() bool { return d.firstEntry() > 100 })
	n += d.placeUntil("more", "two snapshots are left", func() bool { return len(d.snapshots()) == 2 })
	for _, w := range workers {
		check(t, w.Stop())
	}
	d.start()
	d.expectClaims(n)
}

func (d *deployment) snapshots() (names []string) {
	store, err := d.JS.ObjectStore(d.t.Context(), stream)
	if err != nil {
		return nil
	}
	objects, _ := store.List(d.t.Context())
	for _, object := range objects {
		names = append(names, object.Name)
	}
	slices.Sort(names)
	return names
}

func TestTheReplayWindowIsKept(t *testing.T) {
	d := deploy(t, "")
	w := d.start("novasched.snapshot_records=1")
	d.addHost("a")
	d.placeUntil("vm", "many snapshots were saved", func() bool {
		_, metrics := w.get("/metrics")
		return regexp.MustCompile(`novasched_snapshots_total \d\d`).MatchString(metrics)
	})
	if first, kept := d.firstEntry(), d.snapshots(); first != 1 || len(kept) > 7 {
		t.Errorf("the journal begins at %d, with snapshots %q", first, kept)
	}
}

func TestAWorkerGetsPastADamagedSnapshot(t *testing.T) {
	d := deploy(t, "")
	w := d.start("novasched.snapshot_records=5", "novasched.replay_window=0")
	d.addHost("a")
	n := d.placeUntil("vm", "the journal is purged", func() bool { return d.firstEntry() > 1 })
	check(t, w.Stop())
	store, err := d.JS.ObjectStore(t.Context(), stream)
	check(t, err)
	newest, err := store.GetInfo(t.Context(), slices.Max(d.snapshots()))
	check(t, err)
	_, err = store.Put(t.Context(), newest.ObjectMeta, strings.NewReader("rubbish"))
	check(t, err)
	next := d.start("novasched.snapshot_records=1")
	next.waitForLog("trying the one before")
	d.expectClaims(n)
	next.waitForLog("saved a snapshot")
}

func TestARunningWorkerMendsWhatWasDeletedByHand(t *testing.T) {
	d := deploy(t, "")
	first := d.start()
	d.addHost("a")
	d.place("vm")
	check(t, errors.Join(d.JS.DeleteObjectStore(t.Context(), stream), d.Stream(stream).Purge(t.Context())))
	first.waitForLog("saved a snapshot")
	check(t, first.Stop())
	second := d.start()
	d.expectClaims(1)

	check(t, errors.Join(second.Stop(), d.JS.DeleteObjectStore(t.Context(), stream)))
	third := d.launch(nil)
	third.waitForLog("the state cannot be rebuilt")
	third.waitReady(false)
}

func TestWorkersThatAreConfiguredDifferentlyWarnAndFoldAlike(t *testing.T) {
	d := deploy(t, "")
	spreading, packing := d.start(), d.start("filter_scheduler.ram_weight_multiplier=-9", "DEFAULT.cpu_allocation_ratio=2")
	for _, w := range []*running{spreading, packing} {
		w.waitForLog(`options="[DEFAULT.cpu_allocation_ratio filter_scheduler.ram_weight_multiplier]"`)
	}
	d.addHost("a")
	d.addHost("b")
	var told []string
	for i := range 40 {
		id := fmt.Sprintf("vm%02d", i)
		told = append(told, id+"@"+d.place(id))
	}
	for _, w := range []*running{spreading, packing} {
		w.waitForMetric("pending_claims 40")
	}
	for range 20 {
		if got := d.claims(); !slices.Equal(got, told) {
			t.Fatalf("a worker holds %q, and callers were told %q", got, told)
		}
	}
}
