// Package recipes runs the tutorial and the guides to policies and plans as their reader would,
// and replays what workers decided under such policies.
package recipes

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

var fenced = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// blocks joins the text of the code blocks in one language.
func blocks(text, language string) (joined string) {
	for _, match := range fenced.FindAllStringSubmatch(text, -1) {
		if match[1] == language {
			joined += match[2]
		}
	}
	return joined
}

func TestEachRecipePrintsWhatThePageShows(t *testing.T) {
	page, err := os.ReadFile("../../docs/recipes.md")
	if err != nil {
		t.Fatal(err)
	}
	sections := strings.Split(string(page), "\n## ")
	if len(sections) < 9 {
		t.Fatalf("found only %d recipes", len(sections)-1)
	}
	// The function gives the binary the name that the page uses, whatever its file is called.
	setup := `novasched() { "$BINARY" "$@"; }` + "\n" + blocks(sections[0], "sh")
	for _, recipe := range sections[1:] {
		title, _, _ := strings.Cut(recipe, "\n")
		t.Run(title, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS("../../docs/examples/recipes")); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(dir, "policy.conf"), []byte(blocks(recipe, "ini")), 0o600); err != nil {
				t.Fatal(err)
			}
			steps := strings.Split("\n"+blocks(recipe, "console"), "\n$ ")[1:]
			if len(steps) == 0 {
				t.Fatal("the recipe shows no command")
			}
			for _, step := range steps {
				line, want, _ := strings.Cut(step, "\n")
				shell := exec.CommandContext(t.Context(), "sh", "-c", setup+line)
				shell.Dir, shell.Env = dir, append(os.Environ(), "LC_ALL=C", "BINARY="+harness.Current.Binary(t))
				if got, err := shell.CombinedOutput(); err != nil || strings.TrimSpace(string(got)) != strings.TrimSpace(want) {
					t.Errorf("$ %s\ngave (%v)\n%s\nand the page shows\n%s", line, err, got, want)
				}
			}
		})
	}
}
