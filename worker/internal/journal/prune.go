package journal

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	maxSnapshots = 6
	// Chunks that no snapshot names for this long were left by a worker that died while saving.
	orphanAge = 10 * time.Minute
)

// Retention says how much history to keep for replay, beyond what the last two snapshots need.
type Retention struct {
	Window   time.Duration
	MaxBytes uint64
}

// Prune deletes the snapshots that are not needed, and the journal before the
// oldest that is left. It purges nothing until there are two.
func (j *Journal) Prune(ctx context.Context, keep Retention) error {
	all, err := j.Snapshots(ctx)
	if err != nil {
		return err
	}
	var sound []SnapshotInfo
	var head Head
	for _, info := range all {
		head, err = j.verifyNow(ctx, info)
		if err == nil {
			sound = append(sound, info)
		} else if !errors.Is(err, ErrDiverged) && !errors.Is(err, ErrPurged) {
			return err
		}
	}
	if len(sound) < 2 {
		return nil
	}
	kept, purge := keep.choose(sound, head)
	if purge {
		// The snapshot's own entry stays, to show that they belong together.
		if err := j.purge(ctx, j.name, jetstream.WithPurgeSequence(kept[0].Mark.Seq)); err != nil {
			return err
		}
	}
	return j.deleteOthers(ctx, all, kept)
}

func (j *Journal) purge(ctx context.Context, name string, what jetstream.StreamPurgeOpt) error {
	stream, err := j.js.Stream(ctx, name)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, what)
}

// choose returns the snapshots to keep, and whether the journal before the first may go.
func (r Retention) choose(snapshots []SnapshotInfo, head Head) (kept []SnapshotInfo, purge bool) {
	bytesPerEntry := float64(head.Bytes) / float64(head.Last-head.First+1)
	fits := func(first uint64) bool { return float64(head.Last-first+1)*bytesPerEntry <= float64(r.MaxBytes) }
	old := func(s SnapshotInfo) bool { return head.Now.Sub(s.Time()) >= r.Window }

	kept = slices.Clone(snapshots)
	for len(kept) > 2 && (old(kept[1]) || !fits(kept[0].Mark.Seq)) {
		kept, purge = kept[1:], true
	}
	purge = purge || old(kept[0]) || !fits(head.First)
	// Of those in between, the one that leaves the smallest gap goes first.
	for len(kept) > maxSnapshots {
		gap := func(i int) uint64 { return kept[i+1].Mark.Seq - kept[i-1].Mark.Seq }
		least := 1
		for i := 2; i < len(kept)-2; i++ {
			if gap(i) < gap(least) {
				least = i
			}
		}
		kept = slices.Delete(kept, least, least+1)
	}
	return kept, purge
}

// deleteOthers purges the bucket's stream itself: the Object Store's Delete
// would leave a marker for each name, and knows nothing of orphaned chunks.
func (j *Journal) deleteOthers(ctx context.Context, all, kept []SnapshotInfo) error {
	stream, err := j.js.Stream(ctx, j.bucketStream())
	if err != nil {
		return err
	}
	for _, info := range all {
		if !slices.ContainsFunc(kept, func(k SnapshotInfo) bool { return k.object == info.object }) {
			for _, subject := range []string{j.nameSubject(info.object.Name), j.chunkSubject(info.object.NUID)} {
				if err := stream.Purge(ctx, jetstream.WithPurgeSubject(subject)); err != nil {
					return err
				}
			}
		}
	}
	stored, err := stream.Info(ctx, jetstream.WithSubjectFilter(j.chunkSubject(">")))
	if err != nil {
		return err
	}
	for _, info := range kept {
		delete(stored.State.Subjects, j.chunkSubject(info.object.NUID))
	}
	for subject := range stored.State.Subjects {
		if last, err := stream.GetLastMsgForSubject(ctx, subject); err == nil && stored.TimeStamp.Sub(last.Time) > orphanAge {
			if err := stream.Purge(ctx, jetstream.WithPurgeSubject(subject)); err != nil {
				return err
			}
		}
	}
	return nil
}
