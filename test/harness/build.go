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
	"strings"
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
	programs, err = os.MkdirTemp("", "novasched-harness-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	_ = os.RemoveAll(programs)
	os.Exit(code)
}

// Version is one version of novasched's source, and the program that is built from it.
type Version struct {
	// Name is "current", "release" or "first-release".
	Name string
	// Source returns the module's folder. It must not be written to.
	Source func(testing.TB) string
	// Binary returns the program's path. It is built once a run.
	Binary func(testing.TB) string
}

var (
	// Current is the working tree.
	Current = newVersion("current", root)
	// Released is ReleaseCommit, from the repository's history.
	Released = releasedVersion("release", ReleaseCommit)
	// FirstRelease is FirstReleaseCommit, likewise.
	FirstRelease = releasedVersion("first-release", FirstReleaseCommit)

	natsServer = builder("nats-server", "github.com/nats-io/nats-server/v2", root)
)

func newVersion(name string, source func(testing.TB) string) *Version {
	return &Version{Name: name, Source: source, Binary: builder(filepath.Join(name, "novasched"), "./cmd/novasched", source)}
}

// Binary returns the path of the working tree's novasched.
func Binary(t testing.TB) string {
	t.Helper()
	return Current.Binary(t)
}

func root(t testing.TB) string {
	t.Helper()
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatalf("go env GOMOD: %v", err)
	}
	return filepath.Dir(strings.TrimSpace(string(goMod)))
}

// builder builds with the race detector when the tests have it. Only a benchmark gets profile-guided
// optimisation, as users do, since that compiles every package a second time.
func builder(name, pkg string, source func(testing.TB) string) func(testing.TB) string {
	var building sync.Mutex
	built := false
	return func(t testing.TB) string {
		t.Helper()
		if programs == "" {
			t.Fatal("TestMain must call harness.Main")
		}
		building.Lock()
		defer building.Unlock()
		path := filepath.Join(programs, name)
		if !built {
			info, ok := debug.ReadBuildInfo()
			race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
			pgo := "-pgo=auto"
			if testing.Testing() {
				pgo = "-pgo=off"
			}
			output, err := exec.Command("go", "build", "-C", source(t), fmt.Sprint("-race=", race), pgo, "-buildvcs=false", "-o", path, pkg).CombinedOutput()
			if err != nil {
				t.Fatalf("building %s: %v\n%s", name, err, output)
			}
			built = true
		}
		return path
	}
}

// Need skips a test that lacks something which Go does not bring. With CI=true it fails the test.
func Need(t testing.TB, have bool, what string) {
	t.Helper()
	if !have && os.Getenv("CI") == "true" {
		t.Fatalf("this needs %s", what)
	} else if !have {
		t.Skipf("this needs %s", what)
	}
}
