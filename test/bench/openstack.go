package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/test/openstack"
)

// Nova knows nothing of a benchmark's instances, so the sweeper would soon free them, and load Placement.
const noSweeps = "[DEFAULT]\nrpc_response_timeout = 3600\n"

// labFigures is what one scheduler did in the lab.
type labFigures struct {
	medianMS, perSecond float64
}

// openstack times Nova's own call against both schedulers in one lab. Most of its hosts exist only as rows.
func (b *bench) openstack() {
	const realHosts, callers = 5, 8
	hosts := 1000
	few := 7
	many := 200
	if b.hosts == quick.hosts {
		hosts = 30
		few = 3
		many = 16
	}
	lab := openstack.Start(b)
	var nova, ours labFigures
	b.within(func(t testing.TB) {
		lab.UseNova(t)
		lab.Run(t, "ghosts", strconv.Itoa(hosts-realHosts))
		nova = timeCalls(t, lab, few, 2*callers, callers)
	})
	b.within(func(t testing.TB) {
		lab.Serve(t, noSweeps)
		ours = timeCalls(t, lab, many, 2*many, callers)
	})
	b.row(text("nova-scheduler's median latency against ours, %d hosts", hosts), nova.medianMS/ours.medianMS, atLeast(30, "%.0f ×"),
		text("%.0f ms and %.1f ms", nova.medianMS, ours.medianMS))
	b.row(text("our rate against nova-scheduler's, %d callers", callers), ours.perSecond/nova.perSecond, atLeast(40, "%.0f ×"),
		text("%.1f and %.2f a second", ours.perSecond, nova.perSecond))

	calls := b.countPlacement(lab)
	lab.Serve(b, noSweeps+calls.conf)
	took, err := timeCall(lab.Caller(b, ""), 40)
	b.check(err)
	b.row("claims in Placement for a request of 40 servers", float64(calls.writes.Load()), atMost(1, "%.0f"), text("answered in %d ms", took.Milliseconds()))
}

// placementCalls counts a bridge's calls, but for its pings.
type placementCalls struct {
	// conf has a bridge send its calls through the counter.
	conf          string
	reads, writes atomic.Int64
}

func (b *bench) countPlacement(lab *openstack.Lab) *placementCalls {
	calls := new(placementCalls)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: lab.Address(openstack.Placement)})
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			calls.writes.Add(1)
		} else if !r.URL.Query().Has("uuid") {
			calls.reads.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	b.Cleanup(counter.Close)
	calls.conf = "[placement]\nendpoint_override = " + counter.URL + "\n"
	return calls
}

// within ends whatever work starts before it returns.
func (b *bench) within(work func(testing.TB)) {
	if !harness.Program(b.Context(), work) {
		b.Fatal("the lab failed")
	}
}

// timeCalls begins with an empty Placement. It times some calls one after another, and then others from several callers at once.
func timeCalls(t testing.TB, lab *openstack.Lab, single, shared, callers int) labFigures {
	lab.Run(t, "sql", "DELETE FROM placement.allocations; DELETE FROM placement.consumers")
	caller, latencies := lab.Caller(t, ""), make([]time.Duration, 1+single)
	for i := range latencies {
		var err error
		latencies[i], err = timeCall(caller, 1)
		if err != nil {
			t.Fatal(err)
		}
	}
	latencies = slices.Sorted(slices.Values(latencies[1:])) // the first call warms the caches
	var group errgroup.Group
	all := make([]*openstack.Caller, callers)
	for i := range all {
		all[i] = lab.Caller(t, "")
	}
	began := time.Now()
	for _, caller := range all {
		group.Go(func() (err error) {
			for i := 0; i < shared/callers && err == nil; i++ {
				_, err = timeCall(caller, 1)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	return labFigures{medianMS: latencies[single/2].Seconds() * 1000, perSecond: float64(shared/callers*callers) / time.Since(began).Seconds()}
}

func timeCall(caller *openstack.Caller, instances int) (time.Duration, error) {
	call, _ := openstack.NewCall(instances)
	began := time.Now()
	answer, err := caller.Ask(call)
	if err == nil && len(answer.Result) != instances {
		err = errors.New("the scheduler refused: " + answer.Failure)
	}
	return time.Since(began), err
}
