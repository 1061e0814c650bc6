package shell_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/worker/runner"
	"github.com/novasched/novasched/worker/runner/shell"
)

func open(t *testing.T, path, task string) *shell.State {
	t.Helper()
	state, err := shell.OpenState(path, task)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheSameTaskGoesOnFromItsStateUntilItIsFinished(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_STATE_HOME", home)
	first := open(t, "", "one")
	record := runner.Record{ID: first.Record.ID, Done: []string{"a"}, Unfinished: true}
	check(t, first.Save(record))
	if _, err := shell.OpenState("", "one"); err == nil || !strings.Contains(err.Error(), "running already") {
		t.Errorf("a second process gets %v", err)
	}
	other := open(t, "", "another")
	check(t, other.Close())
	check(t, first.Close())

	second := open(t, "", "one")
	if second.Record.ID != record.ID || !slices.Equal(second.Record.Done, record.Done) || other.Record.ID == record.ID {
		t.Errorf("got %+v and %+v", second.Record, other.Record)
	}
	record.Unfinished = false
	check(t, second.Save(record))
	check(t, second.Close())
	if left, _ := os.ReadDir(filepath.Join(home, "novasched")); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestAFileThatIsNotThisRunsStateIsRefusedAndKept(t *testing.T) {
	for content, want := range map[string]string{
		"notes":                             "is not the state of a run",
		`{"hosts": []}`:                     "is not the state of a run",
		`{"novasched_state": 9, "id": "x"}`: "a later release",
		`{"novasched_state": 1, "id": "x", "task": "another", "unfinished": true}`: "another command (another)",
	} {
		path := filepath.Join(t.TempDir(), "state")
		check(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := shell.OpenState(path, "one")
		if kept, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(kept) != content {
			t.Errorf("%s: got %v", content, err)
		}
	}
}

func TestAStateInAFolderThatDoesNotExistIsRefused(t *testing.T) {
	folder := t.TempDir()
	_, err := shell.OpenState(filepath.Join(folder, "typo", "state"), "one")
	if made, _ := os.ReadDir(folder); err == nil || len(made) > 0 {
		t.Errorf("got %v, and made %v", err, made)
	}
}

// watcher is one process's view of the host command.
type watcher struct {
	*shell.Commands
	lines []string
}

func watch(state *shell.State, text string) *watcher {
	w := new(watcher)
	w.Commands = shell.NewCommands(state, map[runner.Role]string{runner.HostCommand: text}, func(n runner.Notice) { w.lines = append(w.lines, n.Text) })
	return w
}

func (w *watcher) until(t *testing.T, command runner.Command, holds func(runner.Progress) bool) runner.Progress {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		progress, err := w.Follow(command)
		check(t, err)
		if holds(progress) {
			return progress
		}
	}
	t.Fatalf("the command has only said %q", w.lines)
	return runner.Progress{}
}

func ended(p runner.Progress) bool { return p.Phase != runner.Running }

func TestAnotherProcessSeesACommandThroughAndDoesNotStartItAgain(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("FOLDER", folder)
	state := open(t, filepath.Join(folder, "state"), "task")
	const text = `echo "$NOVASCHED_HOST" >>"$FOLDER/ran"; until [ -e "$FOLDER/go" ]; do sleep 0.02; done; printf 'no power' >&2; exit 3`
	command := runner.Command{Role: runner.HostCommand, Host: `a/../b'; $(c)`}
	first, second := watch(state, text), watch(state, text)
	if got := second.until(t, command, ended); got.Phase != runner.NotStarted {
		t.Fatalf("got %+v before the start", got)
	}
	check(t, first.Start(command))
	check(t, second.Start(command))
	check(t, os.WriteFile(filepath.Join(folder, "go"), nil, 0o600))
	got := second.until(t, command, ended)
	ran, _ := os.ReadFile(filepath.Join(folder, "ran"))
	if got.Phase != runner.Failed || got.Reason != "the command exited with 3 (no power)" || string(ran) != command.Host+"\n" {
		t.Errorf("got %+v after %q", got, ran)
	}
}

func TestADaemonThatACommandStartsDoesNotKeepItRunning(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("FOLDER", folder)
	w := watch(open(t, filepath.Join(folder, "state"), "task"), `while [ -d "$FOLDER" ]; do sleep 0.1; done &`)
	command := runner.Command{Role: runner.HostCommand, Host: "a"}
	check(t, w.Start(command))
	if got := w.until(t, command, ended); got.Phase != runner.Succeeded {
		t.Errorf("got %+v", got)
	}
}

func TestAnAbortedCommandMayCleanUp(t *testing.T) {
	w := watch(open(t, filepath.Join(t.TempDir(), "state"), "task"), `trap 'echo undone; exit 143' TERM; echo ready; while :; do sleep 0.1 & wait; done`)
	command := runner.Command{Role: runner.HostCommand, Host: "a"}
	check(t, w.Start(command))
	w.until(t, command, func(runner.Progress) bool { return len(w.lines) > 0 })
	check(t, w.Abort(command))
	if got := w.until(t, command, ended); got.Phase != runner.CutShort || !slices.Contains(w.lines, "a: undone") {
		t.Errorf("got %+v after %q", got, w.lines)
	}
}
