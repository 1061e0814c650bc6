package runner_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/runner"
)

// The simulation makes up the hosts, their guests, the moves and the commands. The runner, its
// site, the planner, the scheduler and the fold are the real ones. The checks look only at what is made up.

const (
	hostMemoryMB = 32 << 10
	// reportDelay is the most that a host takes to report a change. It must be below the runner's Lag.
	reportDelay       = 2 * time.Second
	heartbeatInterval = 10 * time.Second
)

type host struct {
	name, pool string
	guests     []*guest
	// A host that is off runs nothing. One that is silent runs its guests, but sends nothing.
	off, silent bool
	// foreign says that somebody else has disabled it.
	foreign bool
	// maintained counts the host commands that have succeeded on it.
	maintained int
}

type guest struct {
	id, group        string
	memoryMB, diskGB int64
	state            messages.InstanceState
	// moves counts how often it has moved.
	moves int
}

type timer struct {
	at   time.Time
	fire func()
}

// world is everything outside the runner's process.
type world struct {
	scenario
	random *rand.Rand
	now    time.Time
	timers []timer
	fleet  *fleet.Fleet
	hosts  []*host
	guests int

	moves    map[string]*work
	commands map[runner.Command]*work
	record   runner.Record
	process

	// broken holds the first breach of each check.
	broken map[check]string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWorld(s scenario) *world {
	w := &world{
		scenario: s, random: rand.New(rand.NewPCG(s.seed, 24)), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		fleet: must(fleet.New(state.NewInFormat(state.NewestFormat), fleet.Options{Settings: plugin.Settings{}})),
		moves: map[string]*work{}, commands: map[runner.Command]*work{}, record: runner.Record{ID: "sim"}, broken: map[check]string{},
	}
	for i := range s.hostCount {
		h := &host{name: fmt.Sprint("h", i), pool: s.pool}
		w.hosts = append(w.hosts, h)
		w.report(h)
		w.beat(h)
		rack := fmt.Sprint("r", i/2)
		members := []string{fmt.Sprint("h", i/2*2), fmt.Sprint("h", i/2*2+1)}
		w.apply(&messages.UpdateAggregates{Aggregates: []messages.Aggregate{{Name: rack, Hosts: members, Metadata: map[string]string{"rack": rack}}}})
	}
	s.populate(w)
	if s.arrivals > 0 {
		w.arrive(s.arrivals)
	}
	return w
}

func (w *world) host(name string) *host {
	return w.hosts[slices.IndexFunc(w.hosts, func(h *host) bool { return h.name == name })]
}

func (h *host) find(id string) *guest {
	if at := slices.IndexFunc(h.guests, func(g *guest) bool { return g.id == id }); at >= 0 {
		return h.guests[at]
	}
	return nil
}

func (w *world) apply(op state.Op) state.Outcome {
	return w.fleet.Apply(fleet.Position{Seq: w.fleet.Next().Seq, Time: w.now}, op)
}

func (w *world) service(name string) state.Service { return w.fleet.State().NodesOf(name)[0].Service() }

// after has something happen later. Timers that are due at the same time fire in the order in which they were set.
func (w *world) after(d time.Duration, fire func()) {
	at := w.now.Add(d)
	place := slices.IndexFunc(w.timers, func(t timer) bool { return t.at.After(at) })
	if place < 0 {
		place = len(w.timers)
	}
	w.timers = slices.Insert(w.timers, place, timer{at, fire})
}

func (w *world) upTo(most time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(most)))
}

func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for len(w.timers) > 0 && !w.timers[0].at.After(end) {
		next := w.timers[0]
		w.timers = w.timers[1:]
		w.now = next.at
		next.fire()
	}
	w.now = end
	w.apply(nil)
}

func (w *world) beat(h *host) {
	if !h.off && !h.silent {
		w.apply(&messages.Heartbeat{Host: h.name})
	}
	w.after(heartbeatInterval, func() { w.beat(h) })
}

func (w *world) report(h *host) {
	if h.off || h.silent {
		return
	}
	r := messages.NodeReport{Host: h.name, VCPUs: 64, MemoryMB: hostMemoryMB, LocalGB: 1000, RAMAllocationRatio: 1, StoragePool: h.pool}
	for _, g := range h.guests {
		r.VCPUsUsed++
		r.MemoryMBUsed += g.memoryMB
		r.LocalGBUsed += g.diskGB
		r.InstanceSizes = append(r.InstanceSizes, messages.InstanceSize{InstanceUUID: g.id, VCPUs: 1, MemoryMB: g.memoryMB, DiskGB: g.diskGB, State: g.state})
	}
	w.apply(state.NewDecoder(state.NewestFormat).Report(h.name, must(messages.MessagePack.Marshal(&r))))
}

func (w *world) reportSoon(h *host) {
	if w.instant {
		w.report(h)
		return
	}
	w.after(w.upTo(reportDelay), func() { w.report(h) })
}

// schedule asks the scheduler for a new guest's host. It returns nil if there is none.
func (w *world) schedule(g *guest, to string) *host {
	w.guests++
	g.id = fmt.Sprint("vm", w.guests)
	request := messages.Request{InstanceUUIDs: []string{g.id}, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: g.memoryMB, RootGB: g.diskGB}}
	if g.group != "" {
		request.InstanceGroup = &messages.InstanceGroup{UUID: g.group, Policy: messages.AntiAffinity}
	}
	if to != "" {
		request.RequestedDestination = &messages.Destination{Host: to}
	}
	reply := must(w.fleet.Schedule(request))
	if reply.Error != nil {
		return nil
	}
	return w.host(reply.Selections[0].Host)
}

// create puts a guest on a host at once, if the scheduler allows that.
func (w *world) create(g *guest, to string) {
	if h := w.schedule(g, to); h != nil {
		w.land(g, h)
		w.report(h)
	}
}

func (w *world) randomGuest() *guest {
	g := &guest{memoryMB: 1024 * (1 + w.random.Int64N(6)), state: messages.StateRunning}
	if w.random.IntN(3) == 0 {
		g.group = fmt.Sprint("group", w.random.IntN(3))
	}
	if w.random.IntN(4) == 0 {
		g.diskGB = 10
	}
	if w.random.IntN(6) == 0 {
		g.state = messages.StateStopped
	}
	return g
}

// arrive has users create guests, one after another, each of which takes a while to build.
func (w *world) arrive(count int) {
	g := w.randomGuest()
	if h := w.schedule(g, ""); h != nil {
		w.after(w.upTo(20*time.Second), func() {
			if h.off || h.silent {
				w.apply(&messages.Release{InstanceUUIDs: []string{g.id}})
				return
			}
			w.land(g, h)
			w.reportSoon(h)
		})
	}
	if count > 1 {
		w.after(w.upTo(15*time.Second), func() { w.arrive(count - 1) })
	}
}

// land is the only way in which a guest comes to a host.
func (w *world) land(g *guest, h *host) {
	used := g.memoryMB
	for _, other := range h.guests {
		used += other.memoryMB
		w.expect(g.group == "" || other.group != g.group, groupsHold, "%s joins %s of its group on %s", g.id, other.id, h.name)
	}
	w.expect(used <= hostMemoryMB, roomHolds, "%s overfills %s", g.id, h.name)
	for _, other := range w.hosts {
		w.expect(other.off || other.find(g.id) == nil, runsOnce, "%s runs on %s and on %s", g.id, other.name, h.name)
	}
	maintenance := w.commands[runner.Command{Role: runner.HostCommand, Host: h.name}]
	w.expect(maintenance == nil || maintenance.phase != runner.Running, emptyInMaintenance, "%s comes to %s during its command", g.id, h.name)
	h.guests = append(h.guests, g)
}

// The world is the scheduler and the follower of the real site.

func (w *world) View(look func(*fleet.Fleet)) { look(w.fleet) }

func (w *world) Err() error {
	if w.chance(w.outages) {
		return errOutage
	}
	return nil
}

func (w *world) Schedule(_ context.Context, request messages.Request) (reply messages.Reply, err error) {
	err = w.call(func() error {
		reply = must(w.fleet.Schedule(request))
		if reply.Error != nil {
			return reply.Error
		}
		return nil
	})
	return reply, err
}

func (w *world) Release(_ context.Context, release messages.Release) ([]string, error) {
	return nil, w.call(func() error {
		w.apply(&release)
		return nil
	})
}

func (w *world) UpdateService(_ context.Context, update messages.UpdateService) error {
	return w.call(func() error {
		if h := w.host(update.Host); update.Disabled != nil && !*update.Disabled {
			w.expect(!h.foreign, enablesOnlyItsOwn, "%s is enabled", h.name)
			w.expect(!h.off, waitsForHosts, "%s is enabled while it is off", h.name)
		}
		w.apply(&update)
		return nil
	})
}
