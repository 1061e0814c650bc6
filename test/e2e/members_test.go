package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

// test/faults grows a cluster, and breaks it.

func waitForReason(t *testing.T, p *harness.Process, words string) {
	t.Helper()
	harness.Eventually(t, "/readyz says "+words, func() bool {
		status, reason := p.Get("/readyz")
		return status == http.StatusServiceUnavailable && strings.Contains(reason, words)
	})
}

func waitForLog(t *testing.T, p *harness.Process, words string) {
	t.Helper()
	harness.Eventually(t, "the log says "+words, func() bool { return strings.Contains(p.Log(), words) })
}

func TestAClusterTakesNoStrangerAndNoSecondJournal(t *testing.T) {
	t.Parallel()
	cluster := harness.NewMembers(t, 2)
	first, second := cluster.Launch(0), harness.Serve(t)
	dial(t, second.URL).join("a", 1)
	second.Stop()
	alone := slices.Clone(second.Args)
	cluster.Adopt(1, second)
	own := second.Env

	second.Env = []string{"NOVASCHED_CLUSTER_TOKEN=the token of another cluster"}
	second.Start()
	waitForLog(t, second, "TLS route handshake error")
	waitForReason(t, first, "no answer from "+cluster.Names[1])
	second.Stop()

	// It joins with an empty folder, and so the cluster starts a journal of its own.
	store, aside := filepath.Join(second.Data, "jetstream"), filepath.Join(t.TempDir(), "jetstream")
	must(0, os.Rename(store, aside))
	second.Env = own
	second.Restart()
	second.Stop()
	expectExit(t, 2, "start it with --cluster as before", alone...)

	must(0, os.Rename(aside, store))
	must(0, os.Remove(filepath.Join(second.Data, "cluster", "member")))
	second.Start()
	if code := second.Wait(); code != 1 || !strings.Contains(second.Log(), "the cluster is in use already") {
		t.Errorf("with another journal it ended with %d", code)
	}
	if log := first.Log() + second.Log(); strings.Contains(log, "token of a") {
		t.Errorf("the token is printed:\n%s", log)
	}

	// The journal that was refused is whole.
	second.Args = alone
	second.Restart()
	dial(t, second.URL).call("hosts", `{}`).is(`{"hosts": [{"host": "a"}]}`)
}

func TestMembersTakeCertificatesForTheirRoutes(t *testing.T) {
	t.Parallel()
	cluster := harness.NewMembers(t, 2)
	withCertificate := func() []string {
		return []string{"--nats-config", harness.WriteFile(t, "nats.conf", fmt.Sprintf("cluster {%s}", byCertificate(t).config))}
	}
	args := withCertificate()
	first, second := cluster.Launch(0, args...), cluster.Launch(1, withCertificate()...)
	waitForLog(t, second, "TLS route handshake error")
	second.Args[len(second.Args)-1] = args[1]
	second.Restart()
	first.WaitReady()
	whole := func(r harness.Result) bool { return r.Code == 0 && strings.Contains(r.Stdout, "2 of 2 of the journal") }
	harness.Await(t, whole, "cluster", "status", "--nats", first.URL)
}
