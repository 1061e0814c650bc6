package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/novasched/novasched/state"
)

var writeFixtures = flag.Bool("write-fixtures", false, "write the fixtures of the newest format; never do so for one that was released")

func TestTheRecordingOfEachFormatStillVerifies(t *testing.T) {
	if *writeFixtures {
		saveFixtures(t)
	}
	for format, want := range map[int]Tally{1: {Placed: 28, Refused: 12, Lost: 6}, 2: {Placed: 48, Refused: 64, Lost: 8, Other: 14}, 3: {Placed: 48, Refused: 72, Lost: 7, Other: 6}} {
		player, err := Load(t.Context(), fmt.Sprintf("testdata/format-%d.jsonl", format), Options{Verify: true, Warn: func(text string) { t.Error(text) }})
		if difference, ok := errors.AsType[*Difference](err); ok {
			t.Fatalf("a decision in format %d is now made differently: %v", format, difference)
		} else if err != nil {
			t.Fatal(err)
		}
		if got := player.Tally(); got != want {
			t.Errorf("format %d: the tally is %+v, not %+v", format, got, want)
		}
	}
}

// saveFixtures writes one simulated history, which spans an upgrade, as a
// recording here and as a journal and a snapshot for package state.
func saveFixtures(t *testing.T) {
	s, fleet := simulate(t, 7, 120), state.New()
	var entries, snapshot bytes.Buffer
	var err error
	for i, e := range s.entries {
		outcomes, _ := fleet.Apply(s.decode(e))
		statuses := each(outcomes, func(o state.Outcome) state.Status { return o.Status })
		err = errors.Join(err, json.NewEncoder(&entries).Encode(map[string]any{"time": e.Time, "host": e.Host, "payload": e.Payload, "statuses": statuses}))
		if i == len(s.entries)*4/5 {
			err = errors.Join(err, fleet.Snapshot().Encode(&snapshot))
		}
	}
	for path, content := range map[string][]byte{
		"testdata/format-%d.jsonl":              []byte(s.recording(3)),
		"../../state/testdata/journal-%d.jsonl": entries.Bytes(),
		"../../state/testdata/snapshot-%d.bin":  snapshot.Bytes(),
	} {
		err = errors.Join(err, os.WriteFile(fmt.Sprintf(path, state.NewestFormat), content, 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
}
