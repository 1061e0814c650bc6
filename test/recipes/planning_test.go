package recipes

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

func TestEachPlanPrintsWhatThePageShows(t *testing.T) {
	page, err := os.ReadFile("../../docs/planning.md")
	if err != nil {
		t.Fatal(err)
	}
	steps := strings.Split("\n"+blocks(string(page), "console"), "\n$ ")[1:]
	if len(steps) < 8 {
		t.Fatalf("found only %d commands", len(steps))
	}
	for _, step := range steps {
		line, want, _ := strings.Cut(step, "\n")
		shell := exec.CommandContext(t.Context(), "sh", "-c", `novasched() { "$BINARY" "$@"; }; `+line)
		shell.Dir, shell.Env = "../../docs/examples", append(os.Environ(), "BINARY="+harness.Current.Binary(t))
		got, err := shell.CombinedOutput()
		if (err != nil) != strings.HasSuffix(line, "# exit 1") || strings.TrimSpace(string(got)) != strings.TrimSpace(want) {
			t.Errorf("$ %s\ngave (%v)\n%s\nand the page shows\n%s", line, err, got, want)
		}
	}
}
