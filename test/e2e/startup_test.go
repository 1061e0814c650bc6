package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

func expectExit(t *testing.T, code int, words string, args ...string) harness.Result {
	t.Helper()
	got := harness.Run(t, args...)
	if got.Code != code || !strings.Contains(got.Stdout+got.Stderr, words) {
		t.Fatalf("%q: got exit code %d, want %d with %q\n%s%s", args, got.Code, code, words, got.Stdout, got.Stderr)
	}
	return got
}

func TestAMistakeEndsServeBeforeItTouchesAnything(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ args, words string }{
		"a mistyped filter":            {"--set filter_scheduler.enabled_filters=RamFiltre", "RamFilter"},
		"a missing configuration":      {"--config missing.conf", "missing.conf"},
		"a missing NATS configuration": {"--nats-config missing.conf", "missing.conf"},
		"a bad prefix":                 {"--subject-prefix a/b", "subject_prefix"},
		"a bad log level":              {"--log-level loud", "--log-level"},
		"a bad log format":             {"--log-format xml", "--log-format"},
		"a bad HTTP address":           {"--http 9464", "--http"},
		"a cluster without its token":  {"--cluster 127.0.0.1:1,127.0.0.1:2,127.0.0.1:3 --cluster-listen 127.0.0.1:1", "needs NOVASCHED_CLUSTER_TOKEN"},
		"a member without a cluster":   {"--cluster-listen 127.0.0.1:1", "needs --cluster"},
		"two servers":                  {"--nats " + harness.FreeAddress(t), "does not run with --nats"},
	} {
		t.Run(name, func(t *testing.T) {
			data := filepath.Join(t.TempDir(), "data")
			expectExit(t, 2, c.words, append([]string{"serve", "--listen", "127.0.0.1:0", "--data", data}, strings.Fields(c.args)...)...)
			if _, err := os.Stat(data); err == nil {
				t.Error("the data folder was made")
			}
		})
	}
}

// The data folder is a file, so that no server could start even if the guard let it.
func TestServeRefusesToBeOpenToStrangers(t *testing.T) {
	t.Parallel()
	args := []string{"serve", "--listen", "0.0.0.0:0", "--data", harness.WriteFile(t, "file", "")}
	expectExit(t, 2, "without authentication", args...)
}

func TestServeSaysWhatIsTaken(t *testing.T) {
	t.Parallel()
	first := harness.Serve(t)
	expectExit(t, 1, "address already in use", "serve", "--listen", strings.TrimPrefix(first.URL, "nats://"), "--data", t.TempDir())
	expectExit(t, 1, "in use by another process", "serve", "--listen", "127.0.0.1:0", "--data", first.Data)
	expectExit(t, 1, "address already in use", "serve", "--nats", first.URL, "--http", strings.TrimPrefix(first.HTTP, "http://"))
	dial(t, first.URL).call("hosts", `{}`).is(`{"hosts": []}`)
}

func TestVersionNamesTheBuild(t *testing.T) {
	t.Parallel()
	expectExit(t, 0, "nats-server v2.", "version")
	expectExit(t, 0, "nats-server v2.", "--version")
	expectExit(t, 0, `"platform":"`+runtime.GOOS+"/"+runtime.GOARCH, "version", "--format", "json")
}
