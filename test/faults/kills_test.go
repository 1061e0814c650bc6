package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/test/harness"
)

var kills = flag.Int("kills", 0, "kill this many times, and require service within 1 s of each election of a new leader")

func TestKillsLoseAndDoubleNoClaim(t *testing.T) {
	l := &load{deployment: deploy(t, 3, 3, "novasched.snapshot_records=2000", "novasched.replay_window=0")}
	var afterLeader, afterEverything []time.Duration
	workerKills := 0
	worker := func() { l.workers[rand.N(len(l.workers))].Restart(); workerKills++ }
	leader := func() { afterLeader = append(afterLeader, l.killLeader()) }
	everything := func() { afterEverything = append(afterEverything, l.killEverything()) }
	faults := []func(){worker, leader, everything, leader, worker}
	for i := range max(*kills, 3) {
		l.during(faults[i%len(faults)])
	}
	l.during(l.restartInTurn)
	for _, w := range l.workers {
		if strings.Contains(w.Log(), diverged) {
			t.Errorf("%s raised a false alarm: the store survived", w)
		}
	}
	t.Logf("%d claims were acknowledged; none was lost, doubled or overbooked", l.ledger.total)
	t.Logf("%d were made for an earlier attempt of a request whose retry was refused", l.strays)
	t.Logf("a worker:    %d kills", workerKills)
	t.Logf("the leader:  %s", summary(afterLeader))
	t.Logf("everything:  %s", summary(afterEverything))
	if worst := slices.Max(afterLeader); *kills > 0 && worst > time.Second {
		t.Errorf("service was back only %v after an election", worst)
	}
}

func summary(times []time.Duration) string {
	slices.Sort(times)
	return fmt.Sprintf("%d kills; from the election to service, median %v, most %v",
		len(times), times[len(times)/2].Round(time.Millisecond), slices.Max(times).Round(time.Millisecond))
}

// restartInTurn is a rolling upgrade.
func (d *deployment) restartInTurn() {
	for _, p := range slices.Concat(d.workers, d.servers) {
		if code := p.Stop(); code != 0 {
			d.t.Errorf("%s answered SIGTERM with exit code %d", p, code)
		}
		p.Restart()
	}
}

func (d *deployment) killLeader() time.Duration {
	leader := d.servers[d.journal().Cluster.Leader[len("n")]-'0']
	killed := time.Now()
	leader.Kill()
	took := d.recovery(killed)
	leader.Restart()
	return took
}

func (d *deployment) killEverything() time.Duration {
	all, killed := slices.Concat(d.servers, d.workers), time.Now()
	for _, p := range all {
		p.Signal(os.Kill)
	}
	for _, p := range all {
		p.Wait()
	}
	for _, p := range all {
		p.Start()
	}
	took := d.recovery(killed)
	waitReady(all...)
	return took
}

var electionLine = regexp.MustCompile(`\] (\S+ \S+) \[INF\] JetStream cluster new stream leader for '\$G > ` + stream + `'`)

// recovery is the time from the next election, by the winner's log, until a
// burst of new requests is answered: enough of them to reach every worker.
func (d *deployment) recovery(killed time.Time) time.Duration {
	var elected time.Time
	harness.Eventually(d.t, "a leader is elected", func() bool {
		for _, server := range d.servers {
			for _, line := range electionLine.FindAllStringSubmatch(server.Log(), -1) {
				if at, _ := time.ParseInLocation("2006/01/02 15:04:05.000000", line[1], time.Local); at.After(killed) {
					elected = at
					return true
				}
			}
		}
		return false
	})
	var placed [16]*placement
	together(len(placed), func(i int) {
		placed[i] = d.place(newRequest(fmt.Sprint("probe", killed.UnixNano(), "-", i), 1, "", ""))
	})
	took := time.Since(elected)
	together(len(placed), func(i int) {
		if placed[i] != nil {
			d.release(placed[i])
		}
	})
	return took
}
