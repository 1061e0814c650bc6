package e2e

import (
	"testing"

	"github.com/novasched/novasched/test/harness"
)

func TestTheWorkerThatEmbedsTheServerBecomesTheDecider(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, "nova.conf", only("a"))
	embedding := harness.Serve(t, "--config", file)
	others := []*harness.Process{harness.Join(t, embedding.URL, "--config", file), harness.Join(t, embedding.URL, "--config", file)}
	c := twoHosts(t, embedding.URL)
	harness.Eventually(t, "the others forward to the worker with the server", func() bool {
		expectHost(t, c, "a")
		for _, other := range others {
			if !other.Shows("decider 0") || other.Shows("forwarded_requests_total 0") {
				return false
			}
		}
		return embedding.Shows("decider 1")
	})
	if !embedding.Shows("forwarded_requests_total 0") {
		t.Error("it has forwarded a request itself")
	}
}
