// Package conformance holds novasched's decisions against Nova's: each request
// in test/testdata/conformance carries Nova's answer as its "expect".
package conformance

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/replay"
)

func TestEveryDecisionIsNovas(t *testing.T) {
	for _, folder := range []string{"core", "hardware"} {
		paths, err := filepath.Glob(filepath.Join("../testdata/conformance", folder, "*.jsonl.gz"))
		if err != nil || len(paths) == 0 {
			t.Fatalf("no scenarios in %s: %v", folder, err)
		}
		for _, path := range paths {
			name := strings.TrimSuffix(path, ".jsonl.gz")
			t.Run(folder+"/"+filepath.Base(name), func(t *testing.T) {
				t.Parallel()
				conform(t, path, name+".conf")
			})
		}
	}
}

func conform(t *testing.T, scenario, conf string) {
	loaded, err := config.Load(config.Sources{Files: []string{conf}})
	if err != nil {
		t.Fatal(err)
	}
	player, err := replay.Open(scenario, replay.Options{Settings: loaded.Settings, Warn: func(text string) { t.Error(text) }})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = player.Close() }()
	for _, want := range expectations(t, scenario) {
		answer, err := player.Next(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var got any
		text, err := json.Marshal(answer.Reply)
		if err := errors.Join(err, json.Unmarshal(text, &got)); err != nil {
			t.Fatal(err)
		}
		if err := harness.Agree(want, got, "reply"); err != nil {
			t.Fatalf("line %d: %v\n%s", answer.Line, err, text)
		}
	}
	if answer, err := player.Next(t.Context()); !errors.Is(err, io.EOF) {
		t.Fatalf("after the last expectation came %+v, %v", answer, err)
	}
}

func expectations(t *testing.T, scenario string) (all []any) {
	file, err := os.Open(scenario)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(bufio.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	for lines := json.NewDecoder(unzipped); lines.More(); {
		var line struct{ Expect any }
		if err := lines.Decode(&line); err != nil {
			t.Fatal(err)
		}
		if line.Expect != nil {
			all = append(all, line.Expect)
		}
	}
	if len(all) == 0 {
		t.Fatal("the scenario expects nothing")
	}
	return all
}
