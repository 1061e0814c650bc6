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

// onFreePort stands in for the program, so that the tutorial's server does not take the default port.
const onFreePort = `#!/bin/sh
if [ "$1" = serve ]; then exec "$BINARY" "$@" --listen "$ADDRESS"; fi
NATS_URL=nats://$ADDRESS exec "$BINARY" "$@"
`

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(sh|console)\n(.*?)^```")
	assignment  = regexp.MustCompile(`^\w+=`)
	// A listing changes nothing, so a reader would repeat it until the agents have reported.
	listing = regexp.MustCompile(`^novasched (hosts|instances|claims)$`)
)

// reader types a page's commands into a shell, in one folder.
type reader struct {
	t         *testing.T
	dir       string
	env       []string
	variables string // the assignments so far, which each later command needs too
}

func newReader(t *testing.T) *reader {
	bin := t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "novasched"), []byte(onFreePort), 0o700); err != nil { //nolint:gosec // It is a script.
		t.Fatal(err)
	}
	env := []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "BINARY=" + harness.Current.Binary(t), "ADDRESS=" + harness.FreeAddress(t)}
	return &reader{t: t, dir: t.TempDir(), env: env}
}

func (r *reader) shell(line string) *exec.Cmd {
	shell := harness.Command(r.t, "sh", "-c", r.variables+line)
	shell.Dir = r.dir
	shell.Env = r.env
	return shell
}

// enter runs a line whose output the page does not show.
func (r *reader) enter(line string) {
	program, inBackground := strings.CutSuffix(line, " &")
	switch {
	case assignment.MatchString(line):
		r.variables += line + "\n"
	case inBackground:
		shell := r.shell("exec " + program)
		if err := shell.Start(); err != nil {
			r.t.Fatal(err)
		}
		r.t.Cleanup(func() {
			_ = shell.Process.Kill()
			_ = shell.Wait()
		})
	default:
		if out, err := r.shell(line).CombinedOutput(); err != nil {
			r.t.Fatalf("$ %s\ngave (%v)\n%s", line, err, out)
		}
	}
}

// expect runs a line, and compares its output with the page's.
func (r *reader) expect(line, shown string) {
	run := func() bool {
		got, err := r.shell(line).CombinedOutput()
		agrees := (err != nil) == strings.HasSuffix(line, "# exit 1") && shows(shown, string(got))
		if !agrees {
			r.t.Logf("$ %s\ngave (%v)\n%s", line, err, got)
		}
		return agrees
	}
	if listing.MatchString(line) {
		harness.Eventually(r.t, line+" prints\n"+shown, run)
	} else if !run() {
		r.t.Fatalf("the page shows\n%s", shown)
	}
}

// shows says whether a page's excerpt is that of an output. In it, "..." stands for what is left out.
func shows(excerpt, output string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(excerpt)), `\.\.\.`, ".*")
	return regexp.MustCompile("(?s)^" + pattern + "$").MatchString(strings.TrimSpace(output))
}

func TestTheTutorialPrintsWhatThePageShows(t *testing.T) {
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	all := fencedBlock.FindAllStringSubmatch(string(page), -1)
	if len(all) < 6 {
		t.Fatalf("found only %d blocks of commands", len(all))
	}
	r := newReader(t)
	for _, block := range all {
		if block[1] == "sh" {
			for line := range strings.Lines(block[2]) {
				r.enter(strings.TrimSpace(line))
			}
			continue
		}
		for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			line, shown, _ := strings.Cut(step, "\n")
			r.expect(line, shown)
		}
	}
}
