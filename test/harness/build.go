// Package harness runs the real novasched and nats-server programs for tests,
// on free loopback ports and in temporary folders. Whatever a test starts ends with it.
package harness

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/novasched/novasched/cmd"
)

// programs is the folder of this run's builds.
var programs string

// Main is the whole TestMain of a package that uses the harness.
func Main(m *testing.M) {
	// This links the whole program, so that go test reuses no result after its source has changed.
	fmt.Fprintf(io.Discard, "%p", cmd.Main)
	var err error
	if programs, err = os.MkdirTemp("", "novasched-harness-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	_ = os.RemoveAll(programs)
	os.Exit(code)
}

var (
	novasched  = builder("novasched", "github.com/novasched/novasched/cmd/novasched")
	natsServer = builder("nats-server", "github.com/nats-io/nats-server/v2")
)

// Binary returns the path of novasched, which is built once a run.
func Binary(t testing.TB) string {
	t.Helper()
	return novasched(t)
}

// builder builds with the race detector when the tests have it.
func builder(name, pkg string) func(testing.TB) string {
	build := sync.OnceValues(func() ([]byte, error) {
		info, ok := debug.ReadBuildInfo()
		race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
		return exec.Command("go", "build", fmt.Sprint("-race=", race), "-buildvcs=false", "-o", filepath.Join(programs, name), pkg).CombinedOutput()
	})
	return func(t testing.TB) string {
		t.Helper()
		if programs == "" {
			t.Fatal("TestMain must call harness.Main")
		}
		if output, err := build(); err != nil {
			t.Fatalf("building %s: %v\n%s", name, err, output)
		}
		return filepath.Join(programs, name)
	}
}
