// Package plugin_test builds docs/examples/plugin as a module of its own, and runs it.
package plugin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/test/harness"
)

const (
	root    = "../.."
	example = root + "/docs/examples/plugin"
)

func TestMain(m *testing.M) { harness.Main(m) }

func output(t *testing.T, dir, program string, args ...string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Stderr = dir, &stderr
	command.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return out
}

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	data, err := os.ReadFile(from)
	if err == nil {
		err = os.WriteFile(to, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// build does offline what go mod tidy would: it gives a copy of the example's go.mod the checkout's requirements.
func build(t *testing.T) (binary string) {
	t.Helper()
	var checkout struct {
		Go      string
		Require []struct{ Path, Version string }
	}
	if err := json.Unmarshal(output(t, root, "go", "mod", "edit", "-json"), &checkout); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	binary, modfile := filepath.Join(dir, "mysched"), filepath.Join(dir, "go.mod")
	copyFile(t, example+"/go.mod", modfile)
	copyFile(t, root+"/go.sum", filepath.Join(dir, "go.sum"))
	edit := []string{"mod", "edit", "-go=" + checkout.Go}
	for _, module := range checkout.Require {
		edit = append(edit, "-require="+module.Path+"@"+module.Version)
	}
	output(t, dir, "go", edit...)
	output(t, example, "go", "build", "-buildvcs=false", "-modfile="+modfile, "-o", binary, ".")
	return binary
}

func TestAnotherModuleAddsAFilterAndAWeigher(t *testing.T) {
	binary := build(t)
	if settings := output(t, example, binary, "config", "check", "--config", "mysched.conf"); !bytes.Contains(settings, []byte("power_weight_multiplier")) {
		t.Errorf("the weigher's option is not among the settings:\n%s", settings)
	}

	out := output(t, example, binary, "replay", "scenario.jsonl", "--config", "mysched.conf", "--format", "json")
	var reply messages.Reply
	if err := json.Unmarshal(out, &reply); err != nil || len(reply.Selections) != 1 || reply.Explanation == nil {
		t.Fatalf("%v: %s", err, out)
	}
	// Without the filter c would win, and without the weigher a.
	if s := reply.Selections[0]; s.Host != "b" || s.Weight != 0.5 {
		t.Errorf("chose %s at %v, want b at 0.5", s.Host, s.Weight)
	}
	want := []messages.RejectedHost{{Host: "c", Node: "c", Filter: "RackFilter", Reason: "is in rack r2, not r1"}}
	if !slices.Equal(reply.Explanation.Rejected, want) {
		t.Errorf("rejected %+v, want %+v", reply.Explanation.Rejected, want)
	}
}

func TestTheManualShowsTheExampleAsItIs(t *testing.T) {
	source, err := os.ReadFile(example + "/main.go")
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile(root + "/docs/plugins.md")
	if err != nil || !strings.Contains(string(manual), string(source)) {
		t.Errorf("docs/plugins.md does not hold main.go: %v", err)
	}
}
