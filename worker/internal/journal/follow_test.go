package journal

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/worker/internal/natstest"
)

// following is a Follower that runs until the test ends.
type following struct {
	t       *testing.T
	entries chan Entry
	ended   chan error
}

func (f *fixture) follow(after Mark) following {
	run := following{f.t, make(chan Entry, 1000), make(chan error, 1)}
	follower := f.Follow(after, f.head())
	ctx, cancel := context.WithTimeout(f.t.Context(), natstest.Patience)
	go func() {
		defer cancel()
		run.ended <- follower.Run(ctx, func(e Entry) error { run.entries <- e; return nil })
	}()
	return run
}

// expect takes exactly the entries from one sequence to another, and returns the last.
func (f following) expect(from, to uint64) (e Entry) {
	f.t.Helper()
	for seq := from; seq <= to; seq++ {
		select {
		case e = <-f.entries:
			if e.Seq != seq {
				f.t.Fatalf("got entry %d, want %d", e.Seq, seq)
			}
		case err := <-f.ended:
			f.t.Fatalf("ended before entry %d: %v", seq, err)
		}
	}
	return e
}

// expectEnd demands that nothing more is delivered.
func (f following) expectEnd(want error) {
	f.t.Helper()
	if err := <-f.ended; !errors.Is(err, want) || len(f.entries) > 0 {
		f.t.Fatalf("ended with %v after %d more entries, want %v at once", err, len(f.entries), want)
	}
}

func (f *fixture) reconfigure(change func(*jetstream.StreamConfig)) {
	config := f.Stream(f.name).CachedInfo().Config
	change(&config)
	_, err := f.JS.UpdateStream(f.t.Context(), config)
	check(f.t, err)
}

func TestGapsInTheTailAreRepaired(t *testing.T) {
	for name, change := range map[string]func(*jetstream.StreamConfig){
		"by direct reads":                    func(c *jetstream.StreamConfig) { c.RePublish = nil },
		"by the leader, if no replica reads": func(c *jetstream.StreamConfig) { c.RePublish, c.AllowDirect = nil, false },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			whole, run := f.Stream(f.name).CachedInfo().Config, f.follow(Mark{})
			f.write(3)
			run.expect(1, 3)
			f.reconfigure(change)
			f.write(3)
			run.expect(4, 6) // nothing follows to show this gap
			f.write(3)
			f.reconfigure(func(c *jetstream.StreamConfig) { c.RePublish = whole.RePublish })
			f.write(3)
			run.expect(7, 12)
		})
	}
}

func TestARestartOfTheServerLosesAndRepeatsNothing(t *testing.T) {
	f := newFixture(t, "")
	run := f.follow(Mark{})
	for round := range uint64(3) {
		f.write(5)
		f.Stop()
		f.Resume()
		run.expect(5*round+1, 5*round+5)
	}
}

func TestEveryWayOfReadingGivesTheSameEntry(t *testing.T) {
	f := newFixture(t, "")
	const plain = "NATS/1.0\r\nA: b\r\n\r\n"
	own := "NATS/1.0\r\nNats-Stream: " + f.name + "\r\nNats-Subject: nova.journal.batch\r\nNats-Sequence: 3\r\nNats-Time-Stamp: 2099-01-01T00:00:00Z\r\n\r\n"
	cases := []struct{ name, subject, header, payload, host string }{
		{"a dotted host", "a.example.org", plain, "{}", "a.example.org"},
		{"the server's header names", "a", own, "{}", "a"},
		{"those names before a blank line that hides the server's", "a", own + "A: b\r\n\r\n", "{}", "a"},
		{"a literal star", "*", plain, "{}", "*"},
		{"a host that is not UTF-8", "a\xff\xfe", plain, "{}", "a\ufffd\ufffd"},
		{"a line without a colon", "a", "NATS/1.0\r\nbroken\r\n\r\n", "{}", "a"},
		{"no space after the colon", "a", "NATS/1.0\r\nA:b\r\n\r\n", "{}", "a"},
		{"no first line", "a", "broken\r\n\r\n", "{}", "a"},
		{"no end", "a", "NATS/1.0\r\nA: broken", "{}", "a"},
		{"the status of no responders", "a", "NATS/1.0 503\r\n\r\n", "", "a"},
		{"the status that ends a batch", "a", "NATS/1.0 204 EOB\r\n\r\n", "", "a"},
		{"very many headers", "a", "NATS/1.0\r\n" + strings.Repeat("A: b\r\n", 100) + "\r\n", "{}", "a"},
	}
	live := f.follow(Mark{})
	f.write(1)
	live.expect(1, 1)
	for _, c := range cases {
		f.PublishRaw(f.prefix.Report(c.subject), c.header, c.payload)
	}
	late := f.follow(Mark{})
	late.expect(1, 1)
	for i, c := range cases {
		seq := uint64(i + 2)
		want, err := f.Get(t.Context(), seq)
		check(t, err)
		for way, got := range map[string]Entry{"leader": want, "tail": live.expect(seq, seq), "direct read": late.expect(seq, seq)} {
			if got.Mark() != want.Mark() || got.Host != c.host || string(got.Payload) != c.payload || got.Time.After(time.Now()) {
				t.Errorf("%s, from the %s: got %+v, want host %q and %+v", c.name, way, got, c.host, want)
			}
		}
	}
}

func TestOddHeadersDoNotCutABulkReadShort(t *testing.T) {
	f := newFixture(t, "")
	for range 20 {
		f.PublishRaw(f.prefix.Report("a"), "NATS/1.0\r\nA:b\r\n\r\n", "{}")
	}
	natstest.Eventually(t, "one read gives all", func() bool {
		entries, _ := f.Read(t.Context(), 1)
		return len(entries) == 20
	})
}

func TestAFollowerNeverJumpsAPurge(t *testing.T) {
	for name, first := range map[string]uint64{"of some entries": 5, "of all": 9} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			f.write(8)
			third, err := f.Get(t.Context(), 3)
			check(t, err)
			check(t, f.Stream(f.name).Purge(t.Context(), jetstream.WithPurgeSequence(first)))
			f.follow(third.Mark()).expectEnd(ErrPurged)
			if _, err := f.Read(t.Context(), 4); !errors.Is(err, ErrPurged) {
				t.Errorf("Read: %v", err)
			}
		})
	}
}

func TestAPurgeOfWhatWasReadIsNoTrouble(t *testing.T) {
	f := newFixture(t, "")
	run := f.follow(Mark{})
	f.write(3)
	run.expect(1, 3)
	check(t, f.Stream(f.name).Purge(t.Context()))
	f.Stop()
	f.Resume()
	f.write(1)
	run.expect(4, 4)
}

func TestAnotherHistoryEndsTheFollower(t *testing.T) {
	deleted := func(f *fixture) func() {
		return func() { check(f.t, f.JS.DeleteStream(f.t.Context(), f.name)) }
	}
	recreated := func(f *fixture) func() {
		return func() {
			deleted(f)()
			check(f.t, f.Ensure(f.t.Context(), 1))
		}
	}
	restored := func(f *fixture) func() {
		backup := f.t.TempDir()
		f.Stop()
		check(f.t, os.CopyFS(backup, os.DirFS(f.Data)))
		f.Resume()
		return func() {
			f.Stop()
			check(f.t, errors.Join(os.RemoveAll(f.Data), os.CopyFS(f.Data, os.DirFS(backup))))
			f.Resume()
		}
	}
	for name, c := range map[string]struct {
		prepare func(*fixture) (replace func())
		written int
	}{
		"a deleted stream":                     {deleted, 0},
		"a new stream that stays shorter":      {recreated, 1},
		"a new stream of the same length":      {recreated, 6},
		"a new stream that grows longer":       {recreated, 20},
		"an older copy that stays shorter":     {restored, 1},
		"an older copy that grows just as far": {restored, 3},
		"an older copy that grows longer":      {restored, 20},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			f.write(3)
			replace := c.prepare(f)
			f.write(3)
			run := f.follow(Mark{})
			run.expect(1, 6)
			replace()
			if c.written > 0 {
				f.write(c.written)
			}
			run.expectEnd(ErrDiverged)
		})
	}
}
