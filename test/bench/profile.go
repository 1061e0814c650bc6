package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strconv"
	"testing"

	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/embedded"
	"github.com/novasched/novasched/worker/workload"
)

// profileFile is where go build looks for the profile that guides its optimisation of the program.
const profileFile = "cmd/novasched/default.pgo"

// profile writes that file anew, from a worker in this process under the standard loads.
func (b *bench) profile() {
	file, err := os.Create(filepath.Join(harness.Current.Source(b), profileFile))
	b.check(err)
	b.check(pprof.StartCPUProfile(file))
	b.serveInProcess("plain", workload.Workload{})
	b.serveInProcess("mixed", workload.Workload{Mixed: true})
	pprof.StopCPUProfile()
	b.check(file.Close())
}

func (b *bench) serveInProcess(name string, w workload.Workload) {
	address := harness.FreeAddress(b)
	served, err := worker.Start(worker.Options{
		Embedded: &embedded.Options{Listen: address, DataDir: b.TempDir()},
		Settings: w.Settings(),
		Logger:   slog.New(slog.DiscardHandler),
	})
	b.check(err)
	defer func() { b.check(served.Stop()) }()
	ctx, cancel := context.WithTimeout(b.Context(), harness.Patience)
	defer cancel()
	b.check(served.WaitReady(ctx))
	b.execute(harness.Binary(b), "bench", "--nats", "nats://"+address, "--workload", name,
		"--hosts", strconv.Itoa(b.natsHosts), "--live", "--keep", "--duration", (2 * b.loadTime).String())
}

// profileFlag has a version's Go benchmarks compiled as its program is. The tests of this package leave that out, as the harness does.
func profileFlag(v *harness.Version) string {
	if v != harness.Current || testing.Testing() {
		return "-pgo=off"
	}
	return "-pgo=" + profileFile
}
