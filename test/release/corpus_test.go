package release

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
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

// The release wrote the corpus. A change that fails here needs a new format, never a new corpus.
const corpus = "testdata/format-1"

var regenerate = flag.Bool("regenerate", false, "build the corpus again with the release's code, and compare it with the one that is kept")

var journals = []string{"reports", "races-1", "races-2", "races-3", "later-fields", "hardware", "large"}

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

func readJournal(t *testing.T, name string) (entries []entry) {
	content, err := os.ReadFile(filepath.Join(corpus, name+".journal.zst"))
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

// decode reads an entry as a worker does whose state is in format 1.
func decode(t *testing.T, seq uint64, e entry) *state.Record {
	record := &state.Record{Seq: seq, Time: time.Unix(0, e.Stamp)}
	var err error
	if e.Host != "" {
		record.Ops = []state.Op{state.ReportOp(e.Host, e.Payload)}
	} else if record.Batch, err = state.DecodeBatch(bytes.Clone(e.Payload)); !errors.Is(err, state.ErrDamaged) {
		check(t, err)
	}
	return record
}

// judge folds a record, and gives the same words as its twin in the generator.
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
		if verdict, outcomes := judge(fleet, decode(t, seq, e)); verdict != e.Verdict {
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
	})), &got))
	check(t, harness.Agree(want, got, fmt.Sprintf("the listing of entry %d", fleet.Seq())))
}

func TestTheReleasesJournalsFoldAsTheyDid(t *testing.T) {
	for _, name := range journals {
		t.Run(name, func(t *testing.T) {
			entries := readJournal(t, name)
			fold(t, state.New(), entries, len(entries))
		})
	}
}

func TestTheReleasesSnapshotsOpenWholeAndFoldOn(t *testing.T) {
	opened := 0
	for _, name := range journals {
		entries := readJournal(t, name)
		for i, e := range entries {
			if e.Snapshot == nil {
				continue
			}
			opened++
			t.Run(fmt.Sprint(name, "/", i+1), func(t *testing.T) {
				fleet, err := state.Restore(bytes.NewReader(e.Snapshot))
				check(t, err)
				compare(t, fleet, e)
				fold(t, fleet, entries, min(i+400, len(entries)))
			})
		}
	}
	if opened != 18 {
		t.Errorf("%d snapshots were opened", opened)
	}
}

func TestTheReleasesRecordingsVerify(t *testing.T) {
	for name, tally := range map[string]replay.Tally{
		"reports":      {},
		"races-1":      {Placed: 615, Refused: 314, Lost: 39, Other: 213},
		"races-2":      {Placed: 509, Refused: 232, Lost: 37, Other: 287, BeforeStart: 7},
		"races-3":      {Placed: 315, Refused: 213, Lost: 34, Other: 171, BeforeStart: 5},
		"later-fields": {Placed: 168, Refused: 21, Lost: 9, Other: 74},
	} {
		t.Run(name, func(t *testing.T) {
			player, err := replay.Load(t.Context(), filepath.Join(corpus, name+".recording.jsonl.gz"), replay.Options{Verify: true})
			check(t, err)
			if player.Tally() != tally {
				t.Errorf("the tally is %+v, not %+v", player.Tally(), tally)
			}
			if entries := readJournal(t, name); player.Fleet().Snapshot().Hash() != entries[len(entries)-1].Hash {
				t.Error("the recording ends in another state than its journal")
			}
		})
	}
}

// sums lists a folder's corpus files as sha256sum does.
func sums(t *testing.T, folder string) string {
	paths, err := filepath.Glob(filepath.Join(folder, "*.*"))
	check(t, err)
	var list strings.Builder
	for _, path := range paths {
		content, err := os.ReadFile(path)
		check(t, err)
		fmt.Fprintf(&list, "%x  %s\n", sha256.Sum256(content), filepath.Base(path))
	}
	return list.String()
}

func TestTheCorpusIsWhatTheReleaseWrote(t *testing.T) {
	folder := corpus
	if *regenerate {
		source := t.TempDir()
		check(t, os.CopyFS(source, os.DirFS(harness.Released.Source(t))))
		check(t, os.CopyFS(source, os.DirFS("testdata/generator")))
		folder = t.ArtifactDir()
		t.Log(goCommand(t, source, "test", "./worker/replay", "-v", "-run", "WriteCorpus", "-corpus", folder))
	}
	want, err := os.ReadFile(filepath.Join(corpus, "SHA256SUMS"))
	check(t, err)
	if got := sums(t, folder); got != string(want) {
		t.Errorf("the files in %s have the hashes\n%swant\n%s", folder, got, want)
	}
}
