package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/embedded"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/recording"
)

// deployment is a real server with real workers and a few hosts.
type deployment struct {
	*client.Client
	t    *testing.T
	conn *nats.Conn

	mu   sync.Mutex
	told map[string]messages.Reply
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func deploy(t *testing.T, workers int, more plugin.Settings) *deployment {
	quiet := slog.New(slog.DiscardHandler)
	server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir(), Logger: quiet})
	must(t, err)
	t.Cleanup(server.Stop)
	settings := maps.Clone(packing)
	maps.Copy(settings, more)
	for range workers {
		w, err := worker.Start(worker.Options{URL: server.URL(), NATS: server.ClientOptions(), Settings: settings, Logger: quiet})
		must(t, err)
		t.Cleanup(func() { _ = w.Stop() })
		must(t, w.WaitReady(t.Context()))
	}
	conn, err := nats.Connect(server.URL(), server.ClientOptions()...)
	must(t, err)
	t.Cleanup(conn.Close)
	d := &deployment{Client: client.New(conn, client.WithTimeout(time.Minute)), t: t, conn: conn, told: map[string]messages.Reply{}}
	for i := range 20 * min(workers, 1) {
		host := fmt.Sprint("h", i)
		must(t, errors.Join(d.Report(t.Context(), messages.NodeReport{Host: host, VCPUs: 8, MemoryMB: 8192}), d.Heartbeat(t.Context(), host)))
	}
	return d
}

// race makes simultaneous requests, for one instance and for two.
func (d *deployment) race(requests int) {
	var callers sync.WaitGroup
	for i := range requests {
		callers.Go(func() {
			reply, err := d.Schedule(d.t.Context(), messages.Request{NumInstances: int64(1 + i%2), Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 2048}})
			if refusal, ok := errors.AsType[*messages.Error](err); err != nil && (!ok || refusal.Code != messages.NoValidHost) {
				d.t.Error(err)
			}
			d.mu.Lock()
			defer d.mu.Unlock()
			d.told[reply.RequestID] = reply
		})
	}
	callers.Wait()
}

func (d *deployment) waitUntil(what string, holds func() bool) {
	d.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			d.t.Fatalf("it never came true that %s", what)
		}
	}
}

func (d *deployment) releaseAll() {
	var release messages.Release
	for claim, err := range d.Claims(d.t.Context(), messages.Query{}) {
		must(d.t, err)
		release.InstanceUUIDs = append(release.InstanceUUIDs, claim.InstanceUUID)
	}
	_, err := d.Release(d.t.Context(), release)
	must(d.t, err)
}

func (d *deployment) verify(since time.Time) played {
	var out strings.Builder
	_, err := recording.Record(d.t.Context(), fleet.Journal{Conn: d.conn, Prefix: messages.DefaultPrefix, Since: since}, &out)
	must(d.t, err)
	return playText(d.t, out.String(), Options{Verify: true})
}

func TestARecordingOfRealRacingWorkersVerifies(t *testing.T) {
	d := deploy(t, 4, plugin.Settings{"novasched.single_decider": {"false"}})
	for range 30 {
		d.race(100)
		p := d.verify(time.Time{})
		checkReplies(t, p, d.told)
		if tally := p.player.Tally(); tally.Lost > 0 && tally.Refused > 0 && tally.BeforeStart == 0 {
			return
		}
		d.releaseAll()
	}
	t.Error("no race was ever lost")
}

func TestSinceStartsFromTheStateAtThatTime(t *testing.T) {
	d := deploy(t, 1, nil)
	d.race(10)
	since := time.Now()
	clear(d.told)
	d.race(5)
	p := d.verify(since)
	checkReplies(t, p, d.told)
	if p.player.state.PendingClaims() != 22 {
		t.Errorf("%d claims are pending, not 22", p.player.state.PendingClaims())
	}
}

func TestAPurgedJournalIsRecordedFromASnapshot(t *testing.T) {
	d := deploy(t, 1, plugin.Settings{"novasched.snapshot_records": {"10"}, "novasched.snapshot_interval": {"1"}, "novasched.replay_window": {"0"}})
	stream, err := journal.Open(d.conn, messages.DefaultPrefix, journal.Options{})
	must(t, err)
	d.waitUntil("the journal is purged", func() bool {
		d.race(4)
		d.releaseAll()
		head, err := stream.Head(t.Context())
		return err == nil && head.First > 1
	})
	d.race(3)
	p := d.verify(time.Time{})
	if p.err != nil || p.player.history.startSeq == 0 || p.player.state.Len() != 20 || p.player.state.PendingClaims() != 4 {
		t.Errorf("%v, with %d nodes and %d claims", p.err, p.player.state.Len(), p.player.state.PendingClaims())
	}
}

func TestFollowingWritesEachRecordAsItComes(t *testing.T) {
	d := deploy(t, 1, nil)
	ctx, stop := context.WithCancel(t.Context())
	out := new(sharedText)
	done := make(chan error)
	go func() {
		_, err := recording.Record(ctx, fleet.Journal{Conn: d.conn, Prefix: messages.DefaultPrefix, Follow: true}, out)
		done <- err
	}()
	d.waitUntil("the past is written", func() bool { return strings.Contains(out.String(), "heartbeat.h19") })
	d.race(5)
	d.waitUntil("the requests are written", func() bool { return strings.Count(out.String(), "scheduler.select_destinations") == 5 })
	stop()
	must(t, <-done)
	checkReplies(t, playText(t, out.String(), Options{Verify: true}), d.told)
}

func TestAServerWithoutAJournalIsSaidToHaveNone(t *testing.T) {
	_, err := recording.Record(t.Context(), fleet.Journal{Conn: deploy(t, 0, nil).conn, Prefix: messages.DefaultPrefix}, io.Discard)
	if !errors.Is(err, journal.ErrNotFound) {
		t.Errorf("the error is %v", err)
	}
}

type sharedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *sharedText) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *sharedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}
