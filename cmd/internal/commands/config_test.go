package commands

import (
	"bytes"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/worker/config"
)

func execute(t *testing.T, command *cobra.Command, conf string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("nova.conf", []byte(conf), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, diagnostics bytes.Buffer
	command.SilenceUsage, command.SilenceErrors = true, true
	command.SetOut(&out)
	command.SetErr(&diagnostics)
	command.SetArgs(append(args, "--config", "nova.conf"))
	err = command.Execute()
	return out.String(), diagnostics.String(), err
}

const (
	misplaced = "[scheduler]\nmax_attempts = 5\nhost_subset_size = 2\n"
	wrong     = "[scheduler]\nmax_attempts = many\n[filter_scheduler]\nenabled_filters = RamFiltr\n"
)

func TestCheckShowsEachSettingWithItsSource(t *testing.T) {
	t.Setenv("NOVASCHED_CLAIM_TTL", "30")
	out, warnings, err := execute(t, checkCommand(), misplaced, "--set", "isolated_hosts=a,b\x1b")
	if err != nil || !strings.HasPrefix(warnings, "nova.conf:3: warning: host_subset_size") {
		t.Fatalf("got %v and %q", err, warnings)
	}
	for _, row := range []string{
		`scheduler.max_attempts +nova.conf:2 +5`, `novasched.claim_ttl +NOVASCHED_CLAIM_TTL +30`,
		`filter_scheduler.isolated_hosts +--set +a,b\\x1b`, `filter_scheduler.host_subset_size +default +1`,
	} {
		if !regexp.MustCompile("(?m)^" + row + "$").MatchString(out) {
			t.Errorf("no row %s in\n%s", row, out)
		}
	}
}

func TestCheckFailsWithEveryMistake(t *testing.T) {
	out, _, err := execute(t, checkCommand(), wrong)
	if out != "" || !config.IsMistake(err) || !strings.Contains(err.Error(), "\nnova.conf:2: ") || !strings.Contains(err.Error(), "\nnova.conf:4: ") {
		t.Errorf("got %q and %v", out, err)
	}
}

func TestCheckWritesJSON(t *testing.T) {
	out, _, err := execute(t, checkCommand(), misplaced, "--format", "json")
	if err != nil || !strings.Contains(out, `{"section":"scheduler","name":"max_attempts","value":5,"source":"nova.conf:2"}`) {
		t.Errorf("got %s and %v", out, err)
	}
	out, _, err = execute(t, checkCommand(), wrong, "--format", "json")
	if !config.IsMistake(err) || !strings.HasPrefix(out, `{"valid":false,"problems":[{"source":"nova.conf","line":2,`) {
		t.Errorf("got %s and %v", out, err)
	}
}

func TestLoadWarnsThroughTheLogger(t *testing.T) {
	var log bytes.Buffer
	sources := flags.Settings{Logger: slog.New(slog.NewJSONHandler(&log, nil))}
	command := &cobra.Command{RunE: func(command *cobra.Command, _ []string) error {
		_, err := sources.Load(command)
		return err
	}}
	sources.Bind(command)
	_, stderr, err := execute(t, command, misplaced)
	if err != nil || stderr != "" || !strings.Contains(log.String(), "nova.conf:3") {
		t.Errorf("got %v, %q and the log %q", err, stderr, log.String())
	}
}
