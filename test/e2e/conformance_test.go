package e2e

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

// These scenarios all happen at one moment, so they can be sent as fast as they are answered.
func TestLiveDecisionsAreNovas(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"core/mixed-01", "core/mixed-02", "core/capacity-01", "core/groups-01", "core/json-01", "core/weighers-01",
		"hardware/numa-01", "hardware/pci-01",
	} {
		path := "../testdata/conformance/" + name
		t.Run(name, func(t *testing.T) {
			inBothEncodings(t, func(p peer, _ *harness.Process) { p.play(path + ".jsonl.gz") },
				slices.Concat([]string{"--config", path + ".conf"}, neverDown)...)
		})
	}
}

func (p peer) play(scenario string) {
	file, err := os.Open(scenario)
	p.must(err)
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	p.must(err)
	decisions := 0
	for lines := json.NewDecoder(unzipped); lines.More(); {
		var line struct {
			Subject      string
			Data, Expect json.RawMessage
		}
		p.must(lines.Decode(&line))
		answer := p.send(strings.TrimPrefix(line.Subject, "nova."), p.encode(string(line.Data)))
		if line.Expect == nil {
			answer.is(`{"error": null}`)
		} else {
			answer.is(string(line.Expect))
			decisions++
		}
	}
	if decisions == 0 {
		p.Fatal("the scenario expects nothing")
	}
}
