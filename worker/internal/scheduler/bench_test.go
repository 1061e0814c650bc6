package scheduler

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/heap"
	"github.com/novasched/novasched/worker/workload"
)

// rig is a fleet with a scheduler, driven as a worker drives them.
type rig struct {
	tb    testing.TB
	fleet *state.HostStateMap
	*Scheduler
	record state.Record
}

func newRig(tb testing.TB, settings plugin.Settings) *rig {
	return newRigIn(tb, state.NewestFormat, settings)
}

func newRigIn(tb testing.TB, format int, settings plugin.Settings) *rig {
	r := &rig{tb: tb, fleet: state.NewInFormat(format), record: state.Record{Time: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}}
	var err error
	r.Scheduler, err = New(settings, r.fleet)
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

func (r *rig) apply(ops ...state.Op) []state.Outcome {
	r.record.Seq++
	r.record.Ops = append(r.record.Ops[:0], ops...)
	outcomes, _ := r.fleet.Apply(&r.record)
	return outcomes
}

// claim decides with as many candidates as a lone worker does, and folds the decision.
func (r *rig) claim(request *messages.Request) messages.Reply {
	job := NewJob(request)
	if reply, repeat := r.Repeat(job); repeat {
		return reply
	}
	decision, reply := r.Decide(job, 3)
	if decision != nil {
		reply, _ = Settle(reply, r.apply(decision)[0])
	}
	return reply
}

func loaded(b testing.TB, w workload.Workload) *rig {
	return loadedWith(b, w, w.Settings())
}

func loadedWith(b testing.TB, w workload.Workload, settings plugin.Settings) *rig {
	heap.UseHugePages() // as a worker does
	r := newRig(b, settings)
	for n := range w.Hosts {
		r.apply(w.Report(n), &messages.Heartbeat{Host: w.Host(n)})
	}
	r.apply(&messages.UpdateAggregates{Aggregates: w.Aggregates()})
	return r
}

// cycle times decide, claim and release in the steady state, in which as many
// claims are pending as there are hosts. between, if set, runs after each.
func cycle(b *testing.B, r *rig, w workload.Workload, request func(int) *messages.Request, between func(n int)) {
	const chunk = 2000
	requests := make([]*messages.Request, chunk)
	releases := make([]*messages.Release, chunk)
	refused := 0
	run := func(from, count int) {
		b.StopTimer()
		for i := range count {
			requests[i] = request(from + i)
			requests[i].RequestID = "r" + strconv.Itoa(from+i)
			releases[i] = &messages.Release{InstanceUUIDs: []string{w.Instance(from + i - w.Hosts)}}
		}
		b.StartTimer()
		for i := range count {
			if r.claim(requests[i]).Error != nil {
				refused++
			}
			r.apply(releases[i])
			if between != nil {
				between(from + i)
			}
		}
	}
	warm := (2*w.Hosts + chunk - 1) / chunk * chunk
	for from := 0; from < warm; from += chunk {
		run(from, chunk)
	}
	b.ResetTimer()
	for from := 0; from < b.N; from += chunk {
		run(warm+from, min(chunk, b.N-from))
	}
	if refused > (warm+b.N)/100 {
		b.Fatalf("%d requests were refused, so this does not measure placing", refused)
	}
}

func BenchmarkCycle(b *testing.B) {
	for _, hosts := range []int{1000, 3000, 10_000, 30_000, 100_000} {
		for _, w := range []workload.Workload{
			{}, {Mixed: true}, {Packing: true}, {Mixed: true, Packing: true},
			{Unique: true}, {Mixed: true, Unique: true}, {Mixed: true, Unique: true, Packing: true},
		} {
			w.Hosts, w.Seed = hosts, 1
			b.Run(fmt.Sprintf("%s/%d", name(w), hosts), func(b *testing.B) { cycle(b, loaded(b, w), w, w.Request, nil) })
		}
	}
}

func name(w workload.Workload) string {
	name := "plain"
	if w.Mixed {
		name = "mixed"
	}
	if w.Unique {
		name += "-unique"
	}
	if w.Packing {
		name += "-packing"
	}
	return name
}

// BenchmarkLive adds a changed report for every 10 decisions, and the 6
// heartbeats that a node sends between two reports, while the clock runs.
func BenchmarkLive(b *testing.B) {
	for _, w := range []workload.Workload{{Hosts: 10_000, Seed: 1}, {Hosts: 10_000, Seed: 1, Mixed: true}} {
		b.Run(fmt.Sprintf("%s/%d", name(w), w.Hosts), func(b *testing.B) {
			r := loaded(b, w)
			reports, beats := make([]*messages.NodeReport, w.Hosts), make([]*messages.Heartbeat, w.Hosts)
			for n := range reports {
				reports[n], beats[n] = w.Report(n), &messages.Heartbeat{Host: w.Host(n)}
			}
			cycle(b, r, w, w.Request, func(n int) {
				r.record.Time = r.record.Time.Add(600 * time.Microsecond)
				if n%10 < 6 {
					r.apply(beats[(n/10*6+n%10)%w.Hosts])
				}
				if n%10 == 0 {
					report := *reports[n/10*7919%w.Hosts]
					report.MemoryMBUsed += int64(n/10%7+1) * 512
					report.VCPUsUsed += int64(n / 10 % 3)
					r.apply(&report)
				}
			})
		})
	}
}

// BenchmarkThousand places and releases 1,000 instances, in one request or in 1,000.
func BenchmarkThousand(b *testing.B) {
	w := workload.Workload{Hosts: 10_000, Seed: 1}
	ids := make([]string, 1000)
	for i := range ids {
		ids[i] = w.Instance(i)
	}
	for _, size := range []int{1000, 1} {
		b.Run(fmt.Sprintf("per-request/%d", size), func(b *testing.B) {
			r := loaded(b, w)
			request := w.Request(0)
			serial := 0
			for b.Loop() {
				for from := 0; from < len(ids); from += size {
					serial++
					request.RequestID, request.InstanceUUIDs = "r"+strconv.Itoa(serial), ids[from:from+size]
					if reply := r.claim(request); reply.Error != nil {
						b.Fatal(reply.Error)
					}
				}
				r.apply(&messages.Release{InstanceUUIDs: ids})
			}
		})
	}
}
