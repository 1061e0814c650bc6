package journal

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/state"
)

// snapshotAt writes the journal up to an entry, and saves the state there.
func (f *fixture) snapshotAt(seqs ...uint64) (fleet *state.HostStateMap) {
	f.t.Helper()
	for _, seq := range seqs {
		f.write(int(seq - f.head().Last))
		var mark Mark
		var err error
		fleet, mark, _, err = f.restore()
		check(f.t, err)
		for mark.Seq < seq {
			e, err := f.Get(f.t.Context(), mark.Seq+1)
			check(f.t, err)
			record, _ := e.Record(state.NewDecoder(1))
			fleet.Apply(record)
			mark = e.Mark()
		}
		check(f.t, f.Save(f.t.Context(), fleet.Snapshot(), mark, f.head().Created))
	}
	return fleet
}

func (f *fixture) restore() (fleet *state.HostStateMap, mark Mark, skipped []uint64, err error) {
	feed, err := f.Restore(f.t.Context(), func(info SnapshotInfo, _ error) { skipped = append(skipped, info.Mark.Seq) })
	if err != nil {
		return nil, Mark{}, skipped, err
	}
	return feed.Fleet, feed.Mark, skipped, nil
}

// rewrite replaces the newest snapshot's bytes, and keeps its description.
func (f *fixture) rewrite(change func([]byte) []byte) {
	all, err := f.Snapshots(f.t.Context())
	check(f.t, err)
	bucket, err := f.JS.ObjectStore(f.t.Context(), f.name)
	check(f.t, err)
	meta := all[len(all)-1].object.ObjectMeta
	content, err := bucket.GetBytes(f.t.Context(), meta.Name)
	check(f.t, err)
	_, err = bucket.Put(f.t.Context(), meta, bytes.NewReader(change(content)))
	check(f.t, err)
}

func uncompressed(change func([]byte)) func([]byte) []byte {
	return func(content []byte) []byte {
		plain, _ := io.ReadAll(s2.NewReader(bytes.NewReader(content)))
		change(plain)
		var out bytes.Buffer
		w := s2.NewWriter(&out)
		_, _ = w.Write(plain)
		_ = w.Close()
		return out.Bytes()
	}
}

func TestASnapshotOfManyChunksComesBackWhole(t *testing.T) {
	f := newFixture(t, "max_payload: 1024")
	saved := f.snapshotAt(150)
	fleet, mark, _, err := f.restore()
	check(t, err)
	if mark.Seq != 150 || fleet.Len() != 150 || fleet.Snapshot().Hash() != saved.Snapshot().Hash() {
		t.Errorf("got %d nodes at entry %d, or another state", fleet.Len(), mark.Seq)
	}
	if stored := f.Stream(f.bucketStream()).CachedInfo().State.Msgs; stored < 3 {
		t.Errorf("the snapshot is only %d messages", stored)
	}
}

func TestADamagedSnapshotFallsBackToTheOneBefore(t *testing.T) {
	for name, damage := range map[string]func(*fixture){
		"a flipped bit":      func(f *fixture) { f.rewrite(func(b []byte) []byte { b[len(b)/2] ^= 1; return b }) },
		"a bit of its state": func(f *fixture) { f.rewrite(uncompressed(func(b []byte) { b[len(b)-9] ^= 1 })) },
		"half of it":         func(f *fixture) { f.rewrite(func(b []byte) []byte { return b[:len(b)/2] }) },
		"nothing":            func(f *fixture) { f.rewrite(func([]byte) []byte { return nil }) },
		"lost chunks": func(f *fixture) {
			all, _ := f.Snapshots(f.t.Context())
			check(f.t, f.purge(f.t.Context(), f.bucketStream(), jetstream.WithPurgeSubject(f.chunkSubject(all[1].object.NUID))))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			f.snapshotAt(3, 6)
			check(t, f.Prune(t.Context(), Retention{}))
			damage(f)
			if fleet, mark, skipped, err := f.restore(); err != nil || mark.Seq != 3 || fleet.Len() != 3 || !slices.Equal(skipped, []uint64{6}) {
				t.Errorf("restored entry %d, and skipped %v: %v", mark.Seq, skipped, err)
			}
		})
	}
}

func TestASnapshotOfANewerFormatIsNotSkipped(t *testing.T) {
	f := newFixture(t, "")
	f.snapshotAt(3, 6)
	f.rewrite(uncompressed(func(b []byte) { b[len("NSS")] = 100 }))
	if _, _, _, err := f.restore(); !errors.Is(err, state.ErrNewerFormat) {
		t.Error(err)
	}
}

func TestAPurgedJournalWithoutASnapshotIsNotTakenForAnEmptyOne(t *testing.T) {
	f := newFixture(t, "")
	f.snapshotAt(3, 6)
	check(t, f.Prune(t.Context(), Retention{}))
	check(t, f.JS.DeleteObjectStore(t.Context(), f.name))
	if _, _, _, err := f.restore(); !errors.Is(err, ErrPurged) {
		t.Error(err)
	}
}

func TestTheSnapshotsOfAnotherHistoryAreSkippedAndPruned(t *testing.T) {
	f := newFixture(t, "")
	f.snapshotAt(3, 30)
	check(t, errors.Join(f.JS.DeleteStream(t.Context(), f.name), f.Ensure(t.Context(), 1)))
	f.write(4)
	if _, mark, skipped, err := f.restore(); err != nil || mark.Seq != 0 || len(skipped) != 2 {
		t.Errorf("restored entry %d, and skipped %v: %v", mark.Seq, skipped, err)
	}
	f.snapshotAt(5, 6)
	f.expectPruned(Retention{}, 5, 5, 6)
}

func (f *fixture) expectPruned(keep Retention, first uint64, snapshots ...uint64) {
	f.t.Helper()
	check(f.t, f.Prune(f.t.Context(), keep))
	all, err := f.Snapshots(f.t.Context())
	check(f.t, err)
	var kept []uint64
	for _, info := range all {
		kept = append(kept, info.Mark.Seq)
	}
	// Each is a description and one chunk, and a deleted one leaves nothing.
	stored := f.Stream(f.bucketStream()).CachedInfo().State.Msgs
	if got := f.head().First; got != first || !slices.Equal(kept, snapshots) || int(stored) != 2*len(kept) {
		f.t.Errorf("the journal begins at %d, with snapshots %v in %d messages; want %d and %v", got, kept, stored, first, snapshots)
	}
}

func TestPruningKeepsTheWindowAndTheLastTwoSnapshots(t *testing.T) {
	f := newFixture(t, "")
	f.snapshotAt(2)
	f.expectPruned(Retention{}, 1, 2)
	f.snapshotAt(10, 11, 12, 20, 30, 39, 40)
	f.expectPruned(Retention{Window: time.Hour, MaxBytes: 1 << 30}, 1, 2, 12, 20, 30, 39, 40)
	f.expectPruned(Retention{Window: time.Hour, MaxBytes: f.head().Bytes * 25 / 40}, 20, 20, 30, 39, 40)
	f.expectPruned(Retention{MaxBytes: 1 << 30}, 39, 39, 40)
}

func TestTheWindowBeginsAtASnapshotThatIsOldEnough(t *testing.T) {
	head := Head{First: 1, Last: 100, Bytes: 100, Now: time.Unix(100, 0)}
	var snapshots []SnapshotInfo
	for _, second := range []int64{20, 40, 60, 80, 100} {
		snapshots = append(snapshots, SnapshotInfo{Mark: Mark{Seq: uint64(second), Stamp: second * 1e9}})
	}
	if kept, purge := (Retention{Window: 50 * time.Second, MaxBytes: 100}).choose(snapshots, head); !purge || kept[0].Mark.Seq != 40 {
		t.Errorf("kept %v, purge %v", kept, purge)
	}
}

func TestASaveThatFailsLeavesNothing(t *testing.T) {
	f := newFixture(t, "max_payload: 1024")
	fleet := f.snapshotAt(150)
	info := f.Stream(f.bucketStream()).CachedInfo()
	info.Config.MaxBytes = int64(info.State.Bytes) + 1500
	_, err := f.JS.UpdateStream(t.Context(), info.Config)
	check(t, err)
	err = f.Save(t.Context(), fleet.Snapshot(), Mark{Seq: 151}, time.Now())
	if after := f.Stream(f.bucketStream()).CachedInfo().State; err == nil || after.Msgs != info.State.Msgs || after.LastSeq == info.State.LastSeq {
		t.Errorf("the bucket went from %+v to %+v: %v", info.State, after, err)
	}
}

// Save, Load and Prune use the Object Store's layout without its library, so each is held against that library.
func TestSnapshotsAreObjectsOfTheLibraryInBothDirections(t *testing.T) {
	f := newFixture(t, "max_payload: 1024")
	want := f.snapshotAt(150).Snapshot().Hash()
	bucket, err := f.JS.ObjectStore(t.Context(), f.name)
	check(t, err)
	listed, err := bucket.List(t.Context())
	check(t, err)
	content, err := bucket.GetBytes(t.Context(), listed[0].Name) // this checks the digest
	check(t, err)
	fleet, err := state.Restore(s2.NewReader(bytes.NewReader(content)))
	check(t, err)
	if object := listed[0]; fleet.Snapshot().Hash() != want || object.Size != uint64(len(content)) || object.Chunks < 2 {
		t.Errorf("the library reads another state, or %d bytes of %+v", len(content), object)
	}

	meta := listed[0].ObjectMeta
	check(t, bucket.Delete(t.Context(), meta.Name))
	if left := f.Stream(f.bucketStream()).CachedInfo().State.Msgs; left != 1 {
		t.Errorf("the library's Delete left %d messages, and not only its marker", left)
	}
	meta.Opts = &jetstream.ObjectMetaOptions{ChunkSize: 100}
	_, err = bucket.Put(t.Context(), meta, bytes.NewReader(content))
	check(t, err)
	if fleet, mark, _, err := f.restore(); err != nil || mark.Seq != 150 || fleet.Snapshot().Hash() != want {
		t.Errorf("the library's object gives entry %d, or another state: %v", mark.Seq, err)
	}
	f.snapshotAt(151, 152)
	check(t, f.Prune(t.Context(), Retention{}))
	if _, err := bucket.GetInfo(t.Context(), meta.Name); !errors.Is(err, jetstream.ErrObjectNotFound) {
		t.Errorf("the library finds its object after Prune: %v", err)
	}
}
