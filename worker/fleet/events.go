package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/events"
	"github.com/novasched/novasched/worker/internal/journal"
)

// Events tells of the events that the entries after a sequence caused, as the workers published them.
// With 0 it begins wherever the journal does.
func (j Journal) Events(ctx context.Context, after uint64, tell func(messages.Event) error) error {
	j.restore = func(source *journal.Journal, ctx context.Context, skipped func(journal.SnapshotInfo, error)) (*journal.Feed, error) {
		return source.RestoreUpTo(ctx, after, skipped)
	}
	return j.Read(ctx, &eventSink{after: after, tell: tell})
}

// Events lists the placements or the refusal of an answer, with its line as their Seq.
func (a *Answer) Events() []messages.Event {
	if a.Request.DryRun {
		return nil
	}
	list := events.AppendAnswer(nil, a.Request, &a.Reply)
	for i := range list {
		list[i].Seq, list[i].Time = uint64(a.Line), a.Time
	}
	return list
}

// eventFolder folds records and finds their events, by the service_down_time of the worker that wrote last.
type eventFolder struct {
	state     *state.HostStateMap
	tracker   *events.Tracker
	configs   *Configs
	downTimes map[uint64]time.Duration // by configuration
	found     []messages.Event
}

func newEventFolder(m *state.HostStateMap) *eventFolder {
	configs, _ := newConfigs(m, Options{}) // only given settings can fail
	tracker := events.Track(m, configs.currentSettings().DownTime())
	return &eventFolder{state: m, tracker: tracker, configs: configs, downTimes: map[uint64]time.Duration{}}
}

// fold returns a slice that the next call reuses.
func (f *eventFolder) fold(r *state.Record) []messages.Event {
	outcomes, _ := f.state.Apply(r)
	if r.Worker != "" {
		if _, known := f.downTimes[r.Config]; !known {
			settings, _ := f.configs.Settings(r.Config) // the defaults stand in for what cannot be read
			f.downTimes[r.Config] = settings.DownTime()
		}
		f.tracker.SetDownTime(f.downTimes[r.Config])
	}
	f.found = f.tracker.Append(f.found[:0], r, outcomes)
	return f.found
}

// eventSink is the sink of Journal.Events.
type eventSink struct {
	after  uint64
	tell   func(messages.Event) error
	folder *eventFolder
	told   bool
}

func (s *eventSink) Begin(feed *journal.Feed) error {
	switch {
	case s.after > feed.Start.Last:
		return fmt.Errorf("the journal ends at entry %d, before %d: it is another deployment's, or it was replaced", feed.Start.Last, s.after)
	case s.after > 0 && s.after < feed.Mark.Seq:
		return fmt.Errorf("the events up to entry %d are gone, since the journal is kept only for [novasched] replay_window", feed.Mark.Seq)
	}
	s.folder = newEventFolder(feed.Fleet)
	return nil
}

func (s *eventSink) Committed() bool { return s.told }

func (s *eventSink) CaughtUp() error { return nil }

func (s *eventSink) Add(record journal.Record) error {
	found := s.folder.fold(record.Record)
	if record.Seq <= s.after {
		return nil
	}
	s.told = true
	for _, e := range found {
		if err := s.tell(e); err != nil {
			return err
		}
	}
	return nil
}
