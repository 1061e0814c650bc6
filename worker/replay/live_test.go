package replay

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/internal/journal"
)

var oneMore = messages.Request{Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 512}}

func TestALoadedFleetIsTheLiveOneAndItsForksAreApart(t *testing.T) {
	d := deploy(t, 1, nil)
	d.race(4)
	p, err := fleet.Journal{Conn: d.conn, Prefix: messages.DefaultPrefix}.Load(t.Context(), fleet.Options{})
	must(t, err)
	fork, err := p.Fork()
	must(t, err)
	reply, err := fork.Schedule(oneMore)
	must(t, err)
	if p.State().Len() != 20 || p.State().PendingClaims() != 6 || fork.State().PendingClaims() != 7 {
		t.Errorf("%d nodes, %d claims, and %d in the fork, which replied %v", p.State().Len(), p.State().PendingClaims(), fork.State().PendingClaims(), reply)
	}
	for key, want := range packing {
		if got := fork.Settings()[key]; len(got) == 0 {
			t.Errorf("the fork has no %s; the workers have %v", key, want)
		}
	}
}

func TestAWatchedFleetFollowsAndOutlastsItsJournal(t *testing.T) {
	d := deploy(t, 1, nil)
	var loads, placed atomic.Int64
	live, err := fleet.Journal{Conn: d.conn, Prefix: messages.DefaultPrefix}.Watch(t.Context(), fleet.Options{}, fleet.Observer{
		Began: func() { loads.Add(1) },
		Happened: func(events []messages.Event) {
			for _, e := range events {
				if e.Kind == messages.EventPlaced {
					placed.Add(1)
				}
			}
		},
	})
	must(t, err)
	defer live.Close()
	d.race(4)
	d.waitUntil("the placements are seen, with the two from before", func() bool { return placed.Load() == 6 })
	fork, err := live.Fork()
	must(t, err)
	_, err = fork.Schedule(oneMore)
	must(t, err)
	live.View(func(p *fleet.Fleet) {
		if p.State().PendingClaims() != 6 || fork.State().PendingClaims() != 7 {
			t.Errorf("%d claims are pending, and %d in the fork", p.State().PendingClaims(), fork.State().PendingClaims())
		}
	})

	js, err := jetstream.New(d.conn)
	must(t, err)
	must(t, js.DeleteStream(t.Context(), "novasched-nova"))
	d.waitUntil("the new journal is loaded", func() bool { return loads.Load() >= 2 && live.Err() == nil })
	live.View(func(p *fleet.Fleet) {
		if p.State().Len() != 0 {
			t.Errorf("%d nodes are left of the old journal", p.State().Len())
		}
	})
}

func TestWatchingFailsAtOnceWithoutAJournal(t *testing.T) {
	_, err := fleet.Journal{Conn: deploy(t, 0, nil).conn, Prefix: messages.DefaultPrefix}.Watch(t.Context(), fleet.Options{}, fleet.Observer{})
	if !errors.Is(err, journal.ErrNotFound) {
		t.Errorf("the error is %v", err)
	}
}
