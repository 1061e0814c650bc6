package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"github.com/novasched/novasched/state"
)

// Feed is a restored state and the records that continue it. Workers,
// recordings and read-only views all follow the journal through one.
type Feed struct {
	*Follower
	// Fleet is the state at Mark. The Feed never touches it: its owner folds the records into it.
	Fleet *state.HostStateMap
	Mark  Mark
	// Start is the journal's head at the time when Fleet was restored.
	Start Head

	decoder *state.Decoder
	// expected is nil unless a batch that needs no decoding is on its way.
	expected atomic.Pointer[expectation]
}

type expectation struct {
	batch   state.Batch
	payload []byte
}

// Record is an entry, decoded and ready to be folded.
type Record struct {
	*state.Record
	Entry Entry
	Mark  Mark
	// Damage is set if no worker wrote the entry. The record then has no
	// operations, but must be folded all the same, because it moves the clock.
	Damage error
}

// Restore returns a Feed that begins at the newest usable snapshot. It tells
// skipped of each snapshot that it could not use.
func (j *Journal) Restore(ctx context.Context, skipped func(SnapshotInfo, error)) (*Feed, error) {
	return j.restore(ctx, slices.Reverse, skipped)
}

// RestoreBefore is Restore for a reader of history. It prefers the last state
// before a time, then the earlier ones, and then the first after that time.
func (j *Journal) RestoreBefore(ctx context.Context, at time.Time, skipped func(SnapshotInfo, error)) (*Feed, error) {
	return j.restore(ctx, func(starts []SnapshotInfo) {
		before, _ := slices.BinarySearchFunc(starts, at, func(s SnapshotInfo, at time.Time) int { return s.Time().Compare(at) })
		slices.Reverse(starts[:before])
	}, skipped)
}

// RestoreUpTo is RestoreBefore for a reader of the entries after a sequence.
func (j *Journal) RestoreUpTo(ctx context.Context, seq uint64, skipped func(SnapshotInfo, error)) (*Feed, error) {
	return j.restore(ctx, func(starts []SnapshotInfo) {
		slices.Reverse(starts[:sort.Search(len(starts), func(i int) bool { return starts[i].Mark.Seq > seq })])
	}, skipped)
}

// RestoreRecent is Restore for a reader that also wants to see what happened
// lately. It prefers the oldest state that is only a few thousand entries before the newest.
func (j *Journal) RestoreRecent(ctx context.Context, skipped func(SnapshotInfo, error)) (*Feed, error) {
	const lookBack = 5000
	return j.restore(ctx, func(starts []SnapshotInfo) {
		slices.Reverse(starts)
		slices.Reverse(starts[:sort.Search(len(starts), func(i int) bool { return starts[i].Mark.Seq+lookBack < starts[0].Mark.Seq })])
	}, skipped)
}

func (j *Journal) restore(ctx context.Context, prefer func([]SnapshotInfo), skipped func(SnapshotInfo, error)) (feed *Feed, err error) {
	err = j.permitted(ctx, "operator or worker", func(ctx context.Context) error {
		feed, err = j.tryStarts(ctx, prefer, skipped)
		return err
	})
	return feed, err
}

// tryStarts tries the possible starts, which prefer gets oldest first and sorts best first.
func (j *Journal) tryStarts(ctx context.Context, prefer func([]SnapshotInfo), skipped func(SnapshotInfo, error)) (*Feed, error) {
	head, err := j.Head(ctx)
	if err != nil {
		return nil, err
	}
	starts, err := j.Snapshots(ctx)
	if err != nil {
		return nil, err
	}
	if head.First <= 1 {
		// A journal that was never purged can also be folded from nothing.
		starts = slices.Insert(starts, 0, SnapshotInfo{})
	}
	prefer(starts)
	for _, info := range starts {
		if info.object == nil && head.First > 1 {
			continue // the journal was purged while an earlier start was tried
		}
		if info.object == nil {
			return j.newFeed(state.New(), Mark{}, head), nil
		}
		var fleet *state.HostStateMap
		head, err = j.verifyNow(ctx, info)
		if err == nil {
			fleet, err = j.Load(ctx, info)
		} else if !errors.Is(err, ErrDiverged) && !errors.Is(err, ErrPurged) {
			return nil, err
		}
		if err == nil {
			return j.newFeed(fleet, info.Mark, head), nil
		}
		if errors.Is(err, state.ErrNewerFormat) || errors.Is(err, errNoAnswer) || ctx.Err() != nil {
			return nil, err
		}
		skipped(info, err)
	}
	return nil, fmt.Errorf("%w: it begins at %d, and no snapshot that can be used reaches that far", ErrPurged, head.First)
}

func (j *Journal) newFeed(fleet *state.HostStateMap, mark Mark, head Head) *Feed {
	return &Feed{Follower: j.Follow(mark, head), Fleet: fleet, Mark: mark, Start: head, decoder: state.NewDecoder(fleet.Format())}
}

// Run delivers the records after Mark, in order and each once. It ends as
// Follower.Run does, or with state.ErrNewerFormat at an entry of a later release.
func (f *Feed) Run(ctx context.Context, deliver func(Record) error) error {
	return f.Follower.Run(ctx, func(e Entry) error {
		record, err := f.decode(e)
		if errors.Is(err, state.ErrNewerFormat) {
			return fmt.Errorf("entry %d: %w", e.Seq, err)
		}
		return deliver(Record{Record: record, Entry: e, Mark: f.last, Damage: err})
	})
}

// Expect has Run deliver a batch in place of decoding the next entry with this payload. It replaces the last expectation.
func (f *Feed) Expect(batch state.Batch, payload []byte) {
	f.expected.Store(&expectation{batch: batch, payload: payload})
}

func (f *Feed) decode(e Entry) (*state.Record, error) {
	expected := f.expected.Load()
	// A node could send a batch's bytes as its report, and that is no batch.
	if expected == nil || e.Host != "" || !bytes.Equal(e.Payload, expected.payload) {
		return e.Record(f.decoder)
	}
	f.expected.CompareAndSwap(expected, nil)
	f.decoder.Saw(expected.batch.Format)
	return &state.Record{Seq: e.Seq, Time: e.Time, Batch: expected.batch}, nil
}
