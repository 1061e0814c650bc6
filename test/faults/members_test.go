//go:build unix

package faults

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

// memberArgs are the settings that start gives to the workers of other shapes, without replicas.
var memberArgs = []string{"--set", "claim_ttl=0", "--set", "service_down_time=86400", "--set", "snapshot_records=500", "--set", "replay_window=0"}

// members is a load on `serve --cluster`, where each process is both a server and a worker.
type members struct {
	*load
	cluster *harness.Members
}

// grownCluster loads a single server until it has purged its journal, and then, still under
// load, makes it the first of three members. The other two start before it, and so are a majority without it.
func grownCluster(t *testing.T) members {
	single, cluster := harness.Serve(t, memberArgs...), harness.NewMembers(t, 3)
	others := []*harness.Process{cluster.Launch(1, memberArgs...), cluster.Launch(2, memberArgs...)}
	// The callers know every member. They begin with the first, and move on only when that stops.
	d := &deployment{t: t, servers: append([]*harness.Process{single}, others...), workers: []*harness.Process{single}}
	m := members{newLoad(d.start(0)), cluster}
	m.during(func() {
		harness.Eventually(t, "the journal is purged", func() bool {
			s, err := d.js.Stream(t.Context(), stream)
			return err == nil && s.CachedInfo().State.FirstSeq > 1
		})
		for _, other := range others {
			harness.Eventually(t, "a new member says whom it waits for", func() bool {
				status, reason := other.Get("/readyz")
				return status == http.StatusServiceUnavailable && strings.Contains(reason, "no answer from "+cluster.Names[0]+";")
			})
		}
		single.Stop()
		cluster.Adopt(0, single)
		single.Start()
		// An interrupted copy begins again.
		d.waitForLog(single, "copying a stream into the cluster stream="+stream)
		single.Kill()
		single.Start()
		d.workers = d.servers
		m.waitUntilWhole()
	})
	return m
}

type memberStatus struct{ Name, State string }

type clusterStatus struct {
	Members []memberStatus
	Journal struct{ Copies, Current int }
}

// status is what `cluster status` prints, and whether it found all well.
func (m members) status(through int) (status clusterStatus, well bool) {
	result := harness.Run(m.t, "cluster", "status", "--format", "json", "--nats", m.servers[through].URL)
	_ = json.Unmarshal([]byte(result.Stdout), &status) // it prints nothing if it cannot connect
	return status, result.Code == 0
}

func (m members) waitUntilWhole() {
	waitReady(m.servers...)
	harness.Eventually(m.t, "three copies are current", func() bool {
		status, well := m.status(0)
		return well && status.Journal.Current == 3
	})
}

func (m members) leader() int { return slices.Index(m.cluster.Names, m.journal().Cluster.Leader) }

// loseDisk replaces a member's disk, once the others have served without it.
func (m members) loseDisk(i int) {
	m.servers[i].Kill()
	harness.Eventually(m.t, "the status shows that "+m.cluster.Names[i]+" is away", func() bool {
		status, well := m.status((i + 1) % 3)
		return !well && slices.Contains(status.Members, memberStatus{m.cluster.Names[i], "away"})
	})
	m.outlast()
	if err := os.RemoveAll(m.servers[i].Data); err != nil {
		m.t.Fatal(err)
	}
	m.servers[i].Start()
}

func (m members) freeze(p *harness.Process) {
	p.Signal(syscall.SIGSTOP)
	m.outlast()
	p.Signal(syscall.SIGCONT)
}

func (m members) killAll() {
	for _, p := range m.servers {
		p.Kill()
	}
	for _, p := range m.servers {
		p.Start()
	}
}

func (m members) restartEach() {
	for _, p := range m.servers {
		if code := p.Stop(); code != 0 {
			m.t.Errorf("%s answered SIGTERM with exit code %d", p, code)
		}
		p.Start()
		m.waitUntilWhole()
	}
}

func TestAClusterOfMembersLosesNothing(t *testing.T) {
	t.Parallel()
	m := grownCluster(t)
	faults := []struct {
		name   string
		inject func()
	}{
		{"replace the disk that brought the journal", func() { m.loseDisk(0) }},
		{"freeze the leader", func() { m.freeze(m.servers[m.leader()]) }},
		{"kill every member", m.killAll},
		{"replace the leader's disk", func() { m.loseDisk(m.leader()) }},
		{"kill the decider", func() { m.decider().Restart() }},
		{"freeze the decider", func() { m.freeze(m.decider()) }},
		{"restart each in turn", m.restartEach},
		{"freeze a follower", func() { m.freeze(m.servers[(m.leader()+1)%3]) }},
	}
	for i := range (*faultCount + 1) / 2 {
		fault := faults[i%len(faults)]
		t.Logf("fault %d: %s", i+1, fault.name)
		m.during(func() {
			fault.inject()
			m.waitUntilWhole()
		})
	}
	for _, p := range m.servers {
		if strings.Contains(p.Log(), diverged) {
			t.Errorf("%s raised a false alarm: the store survived", p)
		}
	}
	t.Logf("%d claims were acknowledged; none was lost, doubled or overbooked", m.ledger.total)
}

func TestTheJournalGetsThreeCopiesOnceTheClusterAllows(t *testing.T) {
	t.Parallel()
	servers := harness.Cluster(t, 3, "")
	url := harness.URLs(servers)
	copies := func(each string) bool {
		printed := harness.Run(t, "cluster", "status", "--format", "json", "--nats", url).Stdout
		return strings.Contains(printed, `"journal":`+each+`,"snapshots":`+each)
	}
	const one, three = `{"copies":1,"current":1}`, `{"copies":3,"current":3}`
	harness.Join(t, url, "--set", "replicas=1").Stop()
	harness.Eventually(t, "a number that is set is kept", func() bool { return copies(one) })
	harness.Join(t, url)
	harness.Eventually(t, "the streams that exist are raised", func() bool { return copies(three) })
}
