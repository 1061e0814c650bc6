package replay

// These files are compiled only in a copy of the release's source, where they
// use its own simulation, recorder and fold. See test/release/corpus_test.go.

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/journal"
)

var corpusFolder = flag.String("corpus", "", "the `folder` to write the corpus to")

// corpusEntry is test/release's entry, which says what the fields mean.
type corpusEntry struct {
	Stamp    int64
	Host     string
	Payload  []byte
	Verdict  string
	Hash     uint64
	Snapshot []byte
	Listing  []byte
}

func TestWriteCorpus(t *testing.T) {
	reports := oddReports(t)
	writeJournal(t, "reports", reports, 1, 2)
	writeRecording(t, "reports", reports, 0)
	for seed := range uint64(3) {
		name, s := fmt.Sprint("races-", seed+1), races(t, seed, 800, 2, false)
		writeJournal(t, name, s, 5, 4)
		writeRecording(t, name, s, int(seed)*len(s.entries)/4)
	}
	upgrade := races(t, 5, 700, 1, false)
	writeJournal(t, "upgrade", upgrade, 5, 4)
	writeRecording(t, "upgrade", upgrade, 40)
	later := races(t, 9, 250, 2, true)
	writeJournal(t, "later-fields", later, 5, 2)
	writeRecording(t, "later-fields", later, 0)
	stories := lives(t, false)
	writeJournal(t, "lives", stories, 1, 8)
	writeRecording(t, "lives", stories, 0)
	writeJournal(t, "lives-probed", lives(t, true), 1, 4)
	writeJournal(t, "hardware", hardwareBounds(t), 1, 2)
	writeJournal(t, "limits", limits(t), math.MaxInt, 0)
	writeJournal(t, "large-specs", largeSpecs(t), math.MaxInt, 0)
}

// newCorpus returns a journal that a worker has begun in that format.
func newCorpus(t *testing.T, seed uint64, format int) *simulation {
	s := &simulation{t: t, random: rand.New(rand.NewPCG(seed, 2)), now: epoch, told: map[string]messages.Reply{}, format: format}
	s.batch()
	return s
}

// batch stores operations as a worker of its own would.
func (s *simulation) batch(ops ...state.Op) {
	header := &state.Batch{Worker: "by-hand", Number: uint64(len(s.entries) + 1), Format: s.format}
	var body []byte
	for _, op := range ops {
		body = header.AppendOp(body, op)
	}
	s.store("", header.Encode(body))
}

func writeJournal(t *testing.T, name string, s *simulation, hashEvery, snapshots int) {
	var out bytes.Buffer
	zipper, _ := zstd.NewWriter(&out, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithEncoderConcurrency(1))
	encoder, fleet, tally := msgpack.NewEncoder(zipper), state.New(), map[state.Status]int{}
	for i, e := range s.entries {
		record, err := e.Record(state.NewDecoder(fleet.Format()))
		if err != nil && !errors.Is(err, state.ErrDamaged) {
			t.Fatal(err)
		}
		line := corpusEntry{Stamp: e.Time.UnixNano(), Host: e.Host, Payload: e.Payload, Verdict: judge(fleet, record, tally)}
		if i%hashEvery == 0 || i == len(s.entries)-1 {
			line.Hash = fleet.Snapshot().Hash()
		}
		if snapshots > 0 && (i+1)%(len(s.entries)/snapshots-1) == 0 {
			var saved bytes.Buffer
			check(t, fleet.Snapshot().Encode(&saved))
			line.Snapshot, line.Listing = saved.Bytes(), listing(fleet)
		}
		check(t, encoder.Encode(line))
	}
	check(t, zipper.Close())
	check(t, os.WriteFile(filepath.Join(*corpusFolder, name+".journal.zst"), out.Bytes(), 0o644))
	t.Logf("%s: %d entries, %d bytes, %v, %v", name, len(s.entries), out.Len(), tally, fleet.OverLimit())
}

// judge must give the same words as its twin in test/release.
func judge(fleet *state.HostStateMap, record *state.Record, tally map[state.Status]int) string {
	var verdict []byte
	for _, op := range record.Ops {
		if dropped, ok := op.(*state.DroppedEvent); ok {
			verdict = fmt.Appendf(verdict, "dropped (%s) ", dropped.Cause)
		}
	}
	outcomes, expired := fleet.Apply(record)
	for _, o := range outcomes {
		tally[o.Status]++
		verdict = append(verdict, o.Status...)
		if len(o.Selections)+len(o.Released) > 0 {
			verdict = fmt.Appendf(verdict, "(rank %d, %08x)", o.Rank, uint32(xxhash.Sum64String(asJSON(o.Selections)+asJSON(o.Released))))
		}
		if len(o.Unknown) > 0 {
			verdict = fmt.Appendf(verdict, "(unknown %q)", o.Unknown)
		}
		if o.Limit != "" {
			verdict = fmt.Appendf(verdict, "(%s)", o.Limit)
		}
		verdict = append(verdict, ' ')
	}
	tally["expired"] += expired
	return fmt.Sprintf("%s%d expired", verdict, expired)
}

func listing(fleet *state.HostStateMap) []byte {
	var defaults plugin.Settings
	var hosts []messages.HostRow
	for _, h := range fleet.Nodes() {
		hosts = append(hosts, h.Row(defaults.DownTime(), state.Ratios{CPU: 4, RAM: 1, Disk: 1}))
	}
	return []byte(asJSON(map[string]any{
		"hosts": hosts, "unreported": fleet.Unreported(), "claims": fleet.Claims("", "", 100_000), "aggregates": fleet.Aggregates(),
		"instances": fleet.Instances(messages.InstancesQuery{}, 100_000),
	}))
}

func writeRecording(t *testing.T, name string, s *simulation, skip int) {
	var out bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&out, gzip.BestCompression)
	r := &recorder{writer: newWriter(zipper, messages.DefaultPrefix), fleet: state.New()}
	for i, e := range s.entries {
		// A damaged batch is a record without operations, as it is for a worker.
		record, _ := e.Record(state.NewDecoder(r.fleet.Format()))
		if i < skip {
			r.fleet.Apply(record)
		} else {
			check(t, r.add(journal.Record{Record: record, Entry: e}))
		}
	}
	check(t, r.writer.flush())
	check(t, zipper.Close())
	path := filepath.Join(*corpusFolder, name+".recording.jsonl.gz")
	check(t, os.WriteFile(path, out.Bytes(), 0o644))
	player, err := Load(t.Context(), path, Options{Verify: true})
	check(t, err)
	t.Logf("%s: a recording of %d bytes, %+v, %016x", name, out.Len(), player.Tally(), player.Fleet().Snapshot().Hash())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pick[T any](s *simulation, choices ...T) T { return choices[s.random.IntN(len(choices))] }
