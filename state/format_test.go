package state

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"testing"
	"time"
)

// Once a format is released, its fixtures in testdata must never be
// written again: a change that fails here needs a new format version.
var fixtureHashes = map[int]string{1: "0c141014f180a741", 2: "c55dfdeb46ca9e9f", 3: "a7b0444a9ca1e1a6"}

// fixtureEntry is a line of a journal fixture.
type fixtureEntry struct {
	Time     time.Time `json:"time"`
	Host     string    `json:"host,omitempty"` // of a report
	Payload  []byte    `json:"payload"`
	Statuses []Status  `json:"statuses"`
}

func readFixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func journalFixture(t testing.TB, format int) (entries []fixtureEntry) {
	for lines := bufio.NewScanner(bytes.NewReader(readFixture(t, fmt.Sprintf("journal-%d.jsonl", format)))); lines.Scan(); {
		var e fixtureEntry
		if err := json.Unmarshal(lines.Bytes(), &e); err != nil {
			t.Fatal(err)
		}
		entries = append(entries, e)
	}
	return entries
}

func foldEntry(m *HostStateMap, e fixtureEntry) (statuses []Status, err error) {
	r := &Record{Seq: m.Seq() + 1, Time: e.Time}
	if e.Host != "" {
		r.Ops = []Op{NewDecoder(m.Format()).Report(e.Host, e.Payload)}
	} else {
		r.Batch, err = DecodeBatch(e.Payload)
	}
	if err != nil {
		return nil, err
	}
	outcomes, _ := m.Apply(r)
	for _, outcome := range outcomes {
		statuses = append(statuses, outcome.Status)
	}
	return statuses, nil
}

func snapshotFixture(t testing.TB, format int) []byte {
	return readFixture(t, fmt.Sprintf("snapshot-%d.bin", format))
}

func TestEachFormatFoldsAsItAlwaysDid(t *testing.T) {
	for format := 1; format <= NewestFormat; format++ {
		restored, err := Restore(bytes.NewReader(snapshotFixture(t, format)))
		if err != nil || restored.Format() != format {
			t.Fatalf("format %d: %v", format, err)
		}
		for name, m := range map[string]*HostStateMap{"the journal": New(), "the snapshot and the tail": restored} {
			for _, e := range journalFixture(t, format)[m.Seq():] {
				if statuses, err := foldEntry(m, e); err != nil || !slices.Equal(statuses, e.Statuses) {
					t.Fatalf("format %d, %s, entry %d: got %v, %v; want %v", format, name, m.Seq(), statuses, err, e.Statuses)
				}
			}
			if got := fmt.Sprintf("%016x", m.Snapshot().Hash()); got != fixtureHashes[format] {
				t.Errorf("format %d, %s: the state's hash is %s, want %s", format, name, got, fixtureHashes[format])
			}
		}
	}
}

func sealed(body []byte) []byte {
	return binary.BigEndian.AppendUint32(slices.Clone(body), crc32.Checksum(body, castagnoli))
}

func TestANewerFormatIsNotMistakenForDamage(t *testing.T) {
	_, batchErr := DecodeBatch(sealed([]byte(batchMagic + "\x04anything")))
	_, snapshotErr := Restore(bytes.NewReader([]byte(snapshotMagic + "\x04anything")))
	for _, err := range []error{batchErr, snapshotErr} {
		if !errors.Is(err, ErrNewerFormat) || errors.Is(err, ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
}

func TestEveryDamageToASnapshotIsFound(t *testing.T) {
	for format := 1; format <= NewestFormat; format++ {
		good := snapshotFixture(t, format)
		for at := len(snapshotMagic) + 1; at < len(good); at += 1 + len(good)/500 {
			flipped := slices.Clone(good)
			flipped[at] ^= 0x41
			for _, data := range [][]byte{flipped, good[:at], append(slices.Clone(good), 0)} {
				if _, err := Restore(bytes.NewReader(data)); !errors.Is(err, ErrDamaged) {
					t.Fatalf("format %d, byte %d: got %v", format, at, err)
				}
			}
		}
	}
}

// FuzzFold checks that no batch, however odd, stops the fold or makes a state that a snapshot cannot hold.
func FuzzFold(f *testing.F) {
	for _, e := range slices.Concat(journalFixture(f, 1), journalFixture(f, 2), journalFixture(f, 3)) {
		if e.Host == "" {
			f.Add(e.Payload[:len(e.Payload)-4])
		}
	}
	snapshot := readFixture(f, "snapshot-1.bin")
	f.Fuzz(func(t *testing.T, body []byte) {
		m, _ := Restore(bytes.NewReader(snapshot))
		if _, err := foldEntry(m, fixtureEntry{Time: m.Time(), Payload: sealed(body)}); err != nil {
			return
		}
		var saved bytes.Buffer
		_ = m.Snapshot().Encode(&saved)
		if again, err := Restore(&saved); err != nil || again.Snapshot().Hash() != m.Snapshot().Hash() {
			t.Fatalf("the state does not survive a snapshot: %v", err)
		}
	})
}
