package e2e

import (
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

func TestTheWorkerThatEmbedsTheServerBecomesTheDecider(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, "nova.conf", only("a"))
	embedding := harness.Serve(t, "--config", file)
	others := []*harness.Process{harness.Join(t, embedding.URL, "--config", file), harness.Join(t, embedding.URL, "--config", file)}
	c := twoHosts(t, embedding.URL)
	shows := func(worker *harness.Process, line string) bool {
		_, page := worker.Get("/metrics")
		return strings.Contains(page, "\nnovasched_"+line+"\n")
	}
	harness.Eventually(t, "the others forward to the worker with the server", func() bool {
		expectHost(t, c, "a")
		for _, other := range others {
			if !shows(other, "decider 0") || shows(other, "forwarded_requests_total 0") {
				return false
			}
		}
		return shows(embedding, "decider 1")
	})
	if !shows(embedding, "forwarded_requests_total 0") {
		t.Error("it has forwarded a request itself")
	}
}
