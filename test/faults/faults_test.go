//go:build unix

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/novasched/novasched/test/harness"
)

var (
	faultCount = flag.Int("faults", 6, "how many faults to bring about; there are ten kinds")
	timed      = flag.Bool("timed", false, "require service within 1 s of the decider's loss, and of the election after a leader's death")
)

// fault is a kind of fault, and the times to service that it has given, if it gives any.
type fault struct {
	name string
	// inject returns once every process is back. It returns the time to service, or 0.
	inject func(*load) time.Duration
	// prompt says that service must be back within a second, in a run with -timed.
	prompt bool

	count int
	times []time.Duration
}

func TestFaultsLoseDoubleAndReorderNothing(t *testing.T) {
	l := newLoad(deployLinked(t, "novasched.snapshot_records=2000", "novasched.replay_window=0"))
	l.addSmallHost(probeHost, 100)
	faults := []*fault{
		{name: "kill the decider", inject: (*load).killDecider, prompt: true},
		{name: "freeze the decider", inject: (*load).freezeDecider, prompt: true},
		{name: "kill the leader", inject: (*load).killLeader, prompt: true},
		{name: "cut off the leader", inject: (*load).cutOffLeader},
		{name: "cut off a worker", inject: (*load).cutOffWorker},
		{name: "kill everything", inject: (*load).killEverything},
		{name: "freeze the leader", inject: (*load).freezeLeader},
		{name: "kill a worker", inject: (*load).killWorker},
		{name: "freeze a worker", inject: (*load).freezeWorker},
		{name: "kill a follower", inject: (*load).killFollower},
	}
	for i := range *faultCount {
		f := faults[i%len(faults)]
		t.Logf("%s: fault %d, %s", time.Now().Format(time.TimeOnly), i+1, f.name)
		l.during(func() { f.count, f.times = f.count+1, append(f.times, f.inject(l)) })
	}
	l.during(l.restartInTurn)
	for _, w := range l.workers {
		if strings.Contains(w.Log(), diverged) {
			t.Errorf("%s raised a false alarm: the store survived", w)
		}
	}
	t.Logf("%d claims were acknowledged; none was lost, doubled or overbooked", l.ledger.total)
	t.Logf("%d calls were linearizable", l.histories[0].checked+l.histories[1].checked)
	t.Logf("%d claims were made for an earlier attempt of a request whose retry was refused", l.strays)
	for _, f := range faults {
		f.summarize(t)
	}
}

func (f *fault) summarize(t *testing.T) {
	slices.Sort(f.times)
	if len(f.times) == 0 || f.times[0] == 0 {
		t.Logf("%-19s %3d times", f.name, f.count)
		return
	}
	median, worst := f.times[len(f.times)/2], slices.Max(f.times)
	t.Logf("%-19s %3d times; to service, median %v, most %v", f.name, f.count, median.Round(time.Millisecond), worst.Round(time.Millisecond))
	if *timed && f.prompt && worst > time.Second {
		t.Errorf("%s: service was back only after %v", f.name, worst)
	}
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

// leader is the place of the server that leads the journal.
func (d *deployment) leader() int { return int(d.journal().Cluster.Leader[len("n")] - '0') }

// withoutLeader times the recovery from a fault of the leader, and then mends it.
func (d *deployment) withoutLeader(inject, mend func(server int)) time.Duration {
	leader, began := d.leader(), time.Now()
	inject(leader)
	took := d.recovery(began)
	mend(leader)
	waitReady(d.servers...)
	return took
}

func (d *deployment) killLeader() time.Duration {
	return d.withoutLeader(func(n int) { d.servers[n].Kill() }, func(n int) { d.servers[n].Restart() })
}

func (d *deployment) freezeLeader() time.Duration {
	return d.withoutLeader(func(n int) { d.servers[n].Signal(syscall.SIGSTOP) }, func(n int) { d.servers[n].Signal(syscall.SIGCONT) })
}

// cutOffLeader leaves the leader its workers and callers, who must get no answer
// from what it knows while the other side goes on. Service is not timed, because
// nobody on the cut-off server is served until the partition ends.
func (d *deployment) cutOffLeader() time.Duration {
	const bothSidesRun = 2 * time.Second
	links, began := d.serverLinks[d.leader()], time.Now()
	forEach(links, (*harness.Link).Cut)
	d.election(began)
	time.Sleep(bothSidesRun)
	forEach(links, (*harness.Link).Mend)
	waitReady(d.servers...)
	return 0
}

func forEach[T any](list []T, do func(T)) {
	for _, item := range list {
		do(item)
	}
}

func (d *deployment) killFollower() time.Duration {
	d.servers[(d.leader()+1)%len(d.servers)].Restart()
	return 0
}

func (d *deployment) killWorker() time.Duration {
	d.workers[rand.N(len(d.workers))].Restart()
	return 0
}

// outlast returns once callers have given up on a silent worker, and have been served by the others.
func (l *load) outlast() {
	enough := l.answered.Load() + 4*callers
	harness.Eventually(l.t, "the other workers serve", func() bool { return l.answered.Load() >= enough || l.t.Failed() })
}

func (l *load) freezeWorker() time.Duration {
	worker := l.workers[rand.N(len(l.workers))]
	worker.Signal(syscall.SIGSTOP)
	l.outlast()
	worker.Signal(syscall.SIGCONT)
	return 0
}

// cutOffWorker holds back what the worker sends and is sent, and delivers it all late.
func (l *load) cutOffWorker() time.Duration {
	links := l.workerLinks[rand.N(len(l.workers))]
	forEach(links, (*harness.Link).Cut)
	l.outlast()
	forEach(links, (*harness.Link).Mend)
	return 0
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

// election waits for the first one after a time, and returns its own time by the winner's log.
func (d *deployment) election(since time.Time) (elected time.Time) {
	harness.Eventually(d.t, "a leader is elected", func() bool {
		for _, server := range d.servers {
			for _, line := range electionLine.FindAllStringSubmatch(server.Log(), -1) {
				if at, _ := time.ParseInLocation("2006/01/02 15:04:05.000000", line[1], time.Local); at.After(since) {
					elected = at
					return true
				}
			}
		}
		return false
	})
	return elected
}

// recovery is the time from the next election until a burst of new requests is answered: enough of them to reach every worker.
func (d *deployment) recovery(killed time.Time) time.Duration {
	elected := d.election(killed)
	var probes [16]*placement
	together(len(probes), func(i int) {
		probes[i] = d.place(newRequest(fmt.Sprint("probe", killed.UnixNano(), "-", i), 1, "", ""))
	})
	took := time.Since(elected)
	together(len(probes), func(i int) {
		if probes[i] != nil {
			d.release(probes[i])
		}
	})
	return took
}
