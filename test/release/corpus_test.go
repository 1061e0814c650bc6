package release

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker/replay"
)

// corpus is what one release wrote, and what it made of that. A change that
// fails on a corpus needs a new format, never a new corpus.
type corpus struct {
	folder string
	// snapshots counts those in all of its journals.
	snapshots int
	// recordings has the tally of each recording, under the name of the journal that it was made from.
	recordings map[string]replay.Tally
}

var corpora = []corpus{
	{folder: "format-1", snapshots: 18, recordings: map[string]replay.Tally{
		"reports":      {},
		"races-1":      {Placed: 615, Refused: 314, Lost: 39, Other: 213},
		"races-2":      {Placed: 509, Refused: 232, Lost: 37, Other: 287, BeforeStart: 7},
		"races-3":      {Placed: 315, Refused: 213, Lost: 34, Other: 171, BeforeStart: 5},
		"later-fields": {Placed: 168, Refused: 21, Lost: 9, Other: 74},
	}},
	{folder: "format-2", snapshots: 34, recordings: map[string]replay.Tally{
		"reports":      {},
		"races-1":      {Placed: 493, Refused: 324, Lost: 16, Other: 241},
		"races-2":      {Placed: 384, Refused: 239, Lost: 11, Other: 229, BeforeStart: 5},
		"races-3":      {Placed: 182, Refused: 269, Lost: 9, Other: 88, BeforeStart: 5},
		"upgrade":      {Placed: 444, Refused: 211, Lost: 18, Other: 191, BeforeStart: 3},
		"later-fields": {Placed: 196, Refused: 44, Lost: 12, Other: 96},
		"lives":        {Placed: 563, Refused: 121, Lost: 1, Other: 13},
	}},
}

const journalSuffix = ".journal.zst"

func (c corpus) path(file string) string { return filepath.Join("testdata", c.folder, file) }

// journals names the corpus's journals. SHA256SUMS makes sure that none is missing.
func (c corpus) journals(t *testing.T) (names []string) {
	paths, err := filepath.Glob(c.path("*" + journalSuffix))
	check(t, err)
	for _, path := range paths {
		names = append(names, strings.TrimSuffix(filepath.Base(path), journalSuffix))
	}
	return names
}

func eachCorpus(t *testing.T, test func(*testing.T, corpus)) {
	for _, c := range corpora {
		t.Run(c.folder, func(t *testing.T) { test(t, c) })
	}
}

// entry is one journal entry and what the release made of it. A journal is a
// zstd stream of these in MessagePack.
type entry struct {
	// Stamp is the server's time in nanoseconds, and Host is "" for a batch.
	Stamp   int64
	Host    string
	Payload []byte
	Verdict string
	// Only some entries have the hash, the snapshot and the JSON listings of the state after them.
	Hash     uint64
	Snapshot []byte
	Listing  []byte
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c corpus) readJournal(t *testing.T, name string) (entries []entry) {
	content, err := os.ReadFile(c.path(name + journalSuffix))
	check(t, err)
	unzipper, err := zstd.NewReader(bytes.NewReader(content))
	check(t, err)
	defer unzipper.Close()
	for decoder := msgpack.NewDecoder(unzipper); ; {
		var e entry
		err = decoder.Decode(&e)
		if errors.Is(err, io.EOF) {
			return entries
		}
		check(t, err)
		entries = append(entries, e)
	}
}

// decode reads the entry that follows a state, as a worker does.
func decode(t *testing.T, fleet *state.HostStateMap, e entry) *state.Record {
	record := &state.Record{Seq: fleet.Seq() + 1, Time: time.Unix(0, e.Stamp)}
	decoder := state.NewDecoder(fleet.Format())
	if e.Host != "" {
		record.Ops = []state.Op{decoder.Report(e.Host, e.Payload)}
		return record
	}
	batch, err := decoder.Batch(bytes.Clone(e.Payload))
	if !errors.Is(err, state.ErrDamaged) {
		check(t, err)
	}
	record.Batch = batch
	return record
}

// judge folds a record, and puts the outcomes into the words that a corpus has for them.
func judge(fleet *state.HostStateMap, record *state.Record) (verdict string, outcomes []state.Outcome) {
	var words []byte
	for _, op := range record.Ops {
		if dropped, ok := op.(*state.DroppedEvent); ok {
			words = fmt.Appendf(words, "dropped (%s) ", dropped.Cause)
		}
	}
	outcomes, expired := fleet.Apply(record)
	for _, o := range outcomes {
		words = append(words, o.Status...)
		if len(o.Selections)+len(o.Released) > 0 {
			words = fmt.Appendf(words, "(rank %d, %08x)", o.Rank, uint32(xxhash.Sum64String(asJSON(o.Selections)+asJSON(o.Released))))
		}
		if len(o.Unknown) > 0 {
			words = fmt.Appendf(words, "(unknown %q)", o.Unknown)
		}
		if o.Limit != "" {
			words = fmt.Appendf(words, "(%s)", o.Limit)
		}
		words = append(words, ' ')
	}
	return fmt.Sprintf("%s%d expired", words, expired), outcomes
}

func asJSON(value any) string {
	text, _ := messages.JSON.Marshal(value) // what cannot be written then differs from the corpus
	return string(text)
}

// fold goes on from the state's place until the entry before end.
func fold(t *testing.T, fleet *state.HostStateMap, entries []entry, end int) {
	for _, e := range entries[fleet.Seq():end] {
		seq := fleet.Seq() + 1
		if verdict, outcomes := judge(fleet, decode(t, fleet, e)); verdict != e.Verdict {
			t.Fatalf("entry %d, %.300q:\n got %.2000s\nwant %.2000s\n%.2000s", seq, e.Payload, verdict, e.Verdict, asJSON(outcomes))
		}
		if e.Hash != 0 && fleet.Snapshot().Hash() != e.Hash {
			t.Fatalf("by entry %d, %.300q, the state is not the release's", seq, e.Payload)
		}
		if e.Snapshot != nil {
			compare(t, fleet, e)
		}
	}
}

// compare checks that a worker of the release could load today's snapshot, and that callers see the same fleet.
func compare(t *testing.T, fleet *state.HostStateMap, e entry) {
	var saved bytes.Buffer
	check(t, fleet.Snapshot().Encode(&saved))
	if !bytes.Equal(saved.Bytes(), e.Snapshot) {
		t.Fatalf("the snapshot of entry %d has other bytes than the release's", fleet.Seq())
	}
	var hosts []messages.HostRow
	for _, h := range fleet.Nodes() {
		hosts = append(hosts, h.Row(time.Minute, state.Ratios{CPU: 4, RAM: 1, Disk: 1}))
	}
	var got, want any
	check(t, json.Unmarshal(e.Listing, &want))
	check(t, json.Unmarshal([]byte(asJSON(map[string]any{
		"hosts": hosts, "unreported": fleet.Unreported(), "claims": fleet.Claims("", "", 100_000), "aggregates": fleet.Aggregates(),
		"instances": fleet.Instances(messages.InstancesQuery{}, 100_000),
	})), &got))
	check(t, harness.Agree(want, got, fmt.Sprintf("the listing of entry %d", fleet.Seq())))
}

func TestTheReleasesJournalsFoldAsTheyDid(t *testing.T) {
	eachCorpus(t, func(t *testing.T, c corpus) {
		for _, name := range c.journals(t) {
			t.Run(name, func(t *testing.T) {
				entries := c.readJournal(t, name)
				fold(t, state.New(), entries, len(entries))
			})
		}
	})
}

func TestTheReleasesSnapshotsOpenWholeAndFoldOn(t *testing.T) {
	eachCorpus(t, func(t *testing.T, c corpus) {
		found := 0
		for _, name := range c.journals(t) {
			entries := c.readJournal(t, name)
			for i, e := range entries {
				if e.Snapshot == nil {
					continue
				}
				found++
				t.Run(fmt.Sprint(name, "/", i+1), func(t *testing.T) {
					fleet, err := state.Restore(bytes.NewReader(e.Snapshot))
					check(t, err)
					compare(t, fleet, e)
					fold(t, fleet, entries, min(i+400, len(entries)))
				})
			}
		}
		if found != c.snapshots {
			t.Errorf("the journals hold %d snapshots, not %d", found, c.snapshots)
		}
	})
}

func TestTheReleasesRecordingsVerify(t *testing.T) {
	eachCorpus(t, func(t *testing.T, c corpus) {
		for name, tally := range c.recordings {
			t.Run(name, func(t *testing.T) {
				player, err := replay.Load(t.Context(), c.path(name+".recording.jsonl.gz"), replay.Options{Verify: true})
				check(t, err)
				if player.Tally() != tally {
					t.Errorf("the tally is %+v, not %+v", player.Tally(), tally)
				}
				entries := c.readJournal(t, name)
				if player.Fleet().State().Snapshot().Hash() != entries[len(entries)-1].Hash {
					t.Error("the recording ends in another state than its journal")
				}
			})
		}
	})
}

func TestEachCorpusIsWhatItsReleaseWrote(t *testing.T) {
	eachCorpus(t, func(t *testing.T, c corpus) {
		paths, err := filepath.Glob(c.path("*.*"))
		check(t, err)
		var got strings.Builder
		for _, path := range paths {
			content, err := os.ReadFile(path)
			check(t, err)
			fmt.Fprintf(&got, "%x  %s\n", sha256.Sum256(content), filepath.Base(path))
		}
		want, err := os.ReadFile(c.path("SHA256SUMS"))
		check(t, err)
		if got.String() != string(want) {
			t.Errorf("the files have the hashes\n%swant\n%s", &got, want)
		}
	})
}
