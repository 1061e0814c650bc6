package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

// only is a configuration under which one host alone passes.
func only(host string) string {
	return fmt.Sprintf("[filter_scheduler]\nenabled_filters = Only\n[filter:Only]\nexpression = host.hypervisor_hostname == '%s'\n[DEFAULT]\nservice_down_time = 86400\n", host)
}

// reloading is a worker and its file.
type reloading struct {
	*harness.Process
	t    *testing.T
	file string
}

// reload returns once the worker has logged these words once more.
func (r reloading) reload(config, words string) {
	r.t.Helper()
	before := strings.Count(r.Log(), words)
	must(0, os.WriteFile(r.file, []byte(config), 0o600))
	r.Signal(syscall.SIGHUP)
	harness.Eventually(r.t, "the log says "+words, func() bool { return strings.Count(r.Log(), words) > before })
}

func tiny() messages.Request { return messages.Request{Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1}} }

func twoHosts(t *testing.T, url string) *client.Client {
	c := client.New(harness.Connect(t, url), client.WithTimeout(harness.Patience))
	for _, host := range []string{"a", "b"} {
		must(0, c.Report(t.Context(), messages.NodeReport{Host: host, VCPUs: 1 << 16, MemoryMB: 1 << 20}))
		must(0, c.Heartbeat(t.Context(), host))
	}
	return c
}

func expectHost(t *testing.T, c *client.Client, want string) {
	t.Helper()
	reply, err := c.Schedule(t.Context(), tiny())
	if err != nil || reply.Selections[0].Host != want {
		t.Fatalf("got %+v and %v, want host %s", reply.Selections, err, want)
	}
}

func TestSIGHUPChangesTheSettingsUnderLoad(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, "nova.conf", only("a"))
	worker := reloading{harness.Serve(t, "--config", file), t, file}
	c := twoHosts(t, worker.URL)
	expectHost(t, c, "a")

	// Each round's callers have requests in flight while the signal comes. They try once.
	once := client.New(harness.Connect(t, worker.URL), client.WithAttempts(1), client.WithTimeout(harness.Patience))
	for _, host := range []string{"b", "a", "b"} {
		var callers sync.WaitGroup
		reloaded := make(chan struct{})
		for range 8 {
			callers.Go(func() {
				for range 300 {
					if _, err := once.Schedule(t.Context(), tiny()); err != nil {
						t.Errorf("a request during a reload got %v", err)
					}
					select {
					case <-reloaded:
						return
					default:
					}
				}
			})
		}
		worker.reload(only(host), "changed=[filter:Only.expression]")
		expectHost(t, c, host)
		close(reloaded)
		callers.Wait()
	}

	worker.reload(only("a")+"[filter:Bad]\nexpression = host.nmae\n", "the worker keeps its settings")
	waitForLog(t, worker.Process, "the configuration is not valid: "+file+":")
	expectHost(t, c, "b")
	if !worker.Shows("reload_failed 1") {
		t.Error("no metric tells of the failed reload")
	}
	worker.reload(only("a")+"[novasched]\nsubject_prefix = other\n", "reloaded the settings")
	waitForLog(t, worker.Process, "until a restart options=[novasched.subject_prefix]")
	expectHost(t, c, "a")

	recording := filepath.Join(t.TempDir(), "reloads.jsonl")
	expectExit(t, 0, "", "record", "--nats", worker.URL, "--out", recording)
	expectExit(t, 0, "Reproduced", "replay", recording, "--verify")
}

func TestAWorkerLeavesADeciderWhoseSettingsHaveChanged(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, "nova.conf", only("a"))
	decider := reloading{harness.Serve(t, "--config", file), t, file}
	c := twoHosts(t, decider.URL)
	expectHost(t, c, "a")
	other := harness.Join(t, decider.URL, "--config", file)
	decider.reload(only("b"), "reloaded the settings")
	waitForLog(t, other, "another worker's configuration differs")
	harness.Eventually(t, "the other worker decides by its own settings", func() bool {
		return must(c.Schedule(t.Context(), tiny())).Selections[0].Host == "a"
	})
}
