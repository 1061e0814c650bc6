package core

import (
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// promptJournal stores and answers at once.
type promptJournal struct {
	*testing.T
	core    *Core
	pending []func()
}

func (j *promptJournal) ReadHead() {
	j.pending = append(j.pending, func() { j.core.HeadRead(j.core.fleet.Seq(), 0) })
}

func (j *promptJournal) Append(_ state.Batch, payload []byte) {
	batch, err := state.DecodeBatch(payload)
	if err != nil {
		j.Fatal(err)
	}
	j.pending = append(j.pending, func() { j.core.Fold(&state.Record{Seq: j.core.fleet.Seq() + 1, Time: time.Unix(1, 0), Batch: batch}) })
}

func (j *promptJournal) Lost()                        {}
func (j *promptJournal) Panicked(_ string, cause any) { j.Fatal(cause) }

// do submits a task, and works until nothing more can be done.
func (j *promptJournal) do(t *Task) {
	j.core.Submit(t)
	for j.core.Step() || len(j.pending) > 0 {
		for ; len(j.pending) > 0; j.pending = j.pending[1:] {
			j.pending[0]()
		}
	}
}

func TestAListingThatIsBeingSentHoldsUpOnlyListings(t *testing.T) {
	j := &promptJournal{T: t}
	var offloaded []func()
	o := Options{ID: "w", Settings: plugin.Settings{}, MaxPayload: 1 << 20, Offload: func(send func()) { offloaded = append(offloaded, send) }}
	var err error
	j.core, err = New(o, state.New(), j)
	if err != nil {
		t.Fatal(err)
	}
	var pages []int
	for range 2 {
		j.do(&Task{List: &messages.AggregatesQuery{}, Reply: func(reply any) {
			pages = append(pages, len(reply.(*messages.AggregatesReply).Aggregates))
		}})
	}
	changed := false
	j.do(&Task{Op: &messages.UpdateAggregates{Aggregates: []messages.Aggregate{{Name: "a"}}}, Reply: func(any) { changed = true }})
	if !changed || len(offloaded) != 1 || j.core.Idle() {
		t.Fatalf("the change was answered: %v; %d listings are being sent", changed, len(offloaded))
	}
	for i := range 2 {
		offloaded[i]()
		j.core.ListingSent()
		j.core.Step()
	}
	if len(pages) != 2 || pages[0] != 0 || pages[1] != 1 || !j.core.Idle() {
		t.Errorf("the pages have %v rows, and not those of the times when they were copied", pages)
	}
}
