package core

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// simulation is the callers and nodes of one run.
type simulation struct {
	*ledger
	told map[string]*messages.Reply // each request's first final reply
	// ending holds the requests whose claims a caller has begun to release, replace or confirm.
	ending   map[string]bool
	disabled map[string]bool // the hosts whose disabling was acknowledged
	calls    int             // that are unanswered
	changes  int             // that were ever sent
}

func newSimulation(seed int, flaw flaw) *simulation {
	w := &world{format: 1, Rand: rand.New(rand.NewPCG(uint64(seed), 3)), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), flaw: flaw}
	w.settings = func() plugin.Settings { // the workers of a run may disagree on what is best
		return plugin.Settings{
			"DEFAULT.service_down_time":              {"86400"},
			"novasched.claim_ttl":                    {"0"},
			"filter_scheduler.ram_weight_multiplier": {[]string{"1", "-5", "-5"}[w.IntN(3)]},
			"filter_scheduler.host_subset_size":      {[]string{"1", "1", "3"}[w.IntN(3)]},
			"filter_scheduler.enabled_filters": {
				"ComputeFilter", "ServerGroupAntiAffinityFilter", "ServerGroupAffinityFilter", "NUMATopologyFilter", "PciPassthroughFilter",
			},
			"pci.alias": {`{"name": "gpu", "vendor_id": "10de", "product_id": "1eb8"}`},
		}
	}
	// Only workers with equal settings share a decider.
	w.relayed = w.IntN(2) == 0
	if w.relayed {
		shared := w.settings()
		w.settings = func() plugin.Settings { return shared }
	}
	s := &simulation{
		ledger: &ledger{
			world: w, fleet: state.New(), requests: map[string]*messages.Request{},
			placed: map[string][]messages.Selection{}, held: map[string]holding{}, running: map[string]bool{}, racks: map[string]string{},
			hosts: 3 + w.IntN(14), refusedAt: map[string]uint64{},
		},
		told: map[string]*messages.Reply{}, ending: map[string]bool{}, disabled: map[string]bool{},
	}
	w.stored = s.note
	if w.IntN(4) == 0 {
		byRelease := state.Batch{Worker: "release", Number: 1, Format: 1 + w.IntN(2)}
		w.store("", byRelease.Encode(byRelease.AppendOp(nil, &state.Config{ID: 1, Text: "{}"})))
	}
	for range 1 + w.IntN(8) {
		w.workers = append(w.workers, w.start())
	}
	for n := range s.hosts {
		s.report(fmt.Sprint("h", n), "")
		s.call(Task{Op: &messages.Heartbeat{Host: fmt.Sprint("h", n)}}, func(any) {})
	}
	s.deal(0)
	w.run()
	// The first reports were read in an older format, which knows no storage pool.
	for n := range s.hosts {
		s.report(fmt.Sprint("h", n), "")
	}
	w.faulty = seed%8 != 0
	return s
}

// report lists the host's running instances, and one more that has just booted.
func (s *simulation) report(host, booted string) {
	ids, cpus, devices := s.usage(host, func(id string) bool { return s.running[id] || id == booted })
	report := &messages.NodeReport{
		LocalGB: 1000, LocalGBUsed: s.diskOf(ids),
		Host: host, VCPUs: 64, MemoryMB: slotsPerHost * slotMB, MemoryMBUsed: int64(len(ids)) * slotMB, Instances: ids,
		NUMATopology: &messages.NUMATopology{Cells: []messages.NUMACell{
			{PCPUSet: []int64{0, 1, 2, 3}, PinnedCPUs: cpus, MemoryMB: slotsPerHost * slotMB},
		}},
		PCIDevicePools: []messages.PCIPool{{VendorID: "10de", ProductID: "1eb8", Count: max(0, devicesPerHost-devices)}},
	}
	if inPool(host) {
		report.LocalGB = poolGB
		report.StoragePool = "shared"
	}
	payload, _ := messages.MessagePack.Marshal(report)
	s.store(host, payload)
}

// deal puts every host but h1 in one of three racks. Another shift gives each another rack.
func (s *simulation) deal(shift int) {
	racks := make([]messages.Aggregate, 3)
	for i := range racks {
		racks[i] = messages.Aggregate{Name: fmt.Sprint("rack", i), Metadata: map[string]string{"rack": fmt.Sprint(i)}}
	}
	for n := range s.hosts {
		if rack := &racks[(n+n*shift/4)%len(racks)]; n != 1 {
			rack.Hosts = append(rack.Hosts, fmt.Sprint("h", n))
		}
	}
	s.change(&messages.UpdateAggregates{Aggregates: racks}, func() {})
}

// change gives all tries of a change one id, as the client does.
func (s *simulation) change(op state.Op, then func()) {
	task := Task{Op: op}
	s.changes++
	if !s.flaw.anonymous {
		task.ChangeID = fmt.Sprint("c", s.changes)
	}
	s.call(task, func(message any) {
		if reply, failed := message.(*messages.Reply); failed {
			s.failf("a %T was told %v", op, reply.Error)
		}
		then()
	})
}

// call retries as a client does, on any worker, until it has an answer other than Unavailable.
func (s *simulation) call(task Task, then func(reply any)) {
	s.calls++
	began, done := s.now, false
	var try func()
	try = func() {
		t, superseded := task, false
		retry := func() {
			if s.now.Sub(began) > 2*time.Minute && !done {
				s.failf("a call is not answered in two minutes: %T, %T or %+v", task.Op, task.List, cmp.Or(task.Job, new(scheduler.Job)).Request)
			}
			if !done && !superseded {
				superseded = true
				s.after(s.delay(), try)
			}
		}
		t.Reply = func(reply any) {
			if unavailable(reply) {
				retry()
			} else if !done {
				done = true
				s.calls--
				then(reply)
			}
		}
		s.anyWorker().submit(t)
		s.after(3*time.Second, retry)
	}
	try()
}

func (s *simulation) schedule(request *messages.Request, then func(*messages.Reply)) {
	id := request.RequestID
	if s.requests[id] == nil {
		s.requests[id] = request
	}
	var forbidden []string
	for host := range s.disabled {
		forbidden = append(forbidden, host)
	}
	_, known := s.placed[id]
	s.call(Task{Job: scheduler.NewJob(request)}, func(message any) {
		reply := message.(*messages.Reply)
		switch {
		case reply.Error == nil && !reflect.DeepEqual(reply.Selections, s.placed[id]):
			s.failf("%s was told %v, and the journal says %v", id, reply.Selections, s.placed[id])
		case reply.Error == nil && s.told[id] == nil && !known && !s.chancy(id) && slices.Contains(forbidden, reply.Selections[0].Host):
			s.failf("%s landed on %s after its disabling was acknowledged", id, reply.Selections[0].Host)
		case reply.Error != nil && reply.Error.Code == messages.Superseded && !s.ending[id],
			reply.Error != nil && reply.Error.Code == messages.InvalidRequest,
			reply.Error != nil && reply.Error.Code == messages.NoValidHost && known:
			s.failf("%s was told %v", id, reply.Error)
		}
		if s.told[id] == nil || s.told[id].Error != nil && reply.Error == nil {
			s.told[id] = reply
			then(reply)
		}
	})
}

// chancy requests are sent twice, so one copy may be older than the other knows.
func (*simulation) chancy(id string) bool { return strings.HasPrefix(id, "twice") }

func plain(id string, instances ...string) *messages.Request {
	return &messages.Request{RequestID: id, InstanceUUIDs: instances, Flavor: messages.Flavor{VCPUs: 2, MemoryMB: slotMB}}
}

func (s *simulation) send(request *messages.Request, spread time.Duration, then func(*messages.Reply)) {
	copies := 1
	if s.chance(15) {
		request.RequestID, copies = "twice-"+request.RequestID, 2
	}
	for range copies {
		s.after(time.Duration(s.Int64N(int64(spread))), func() { s.schedule(request, then) })
	}
}

func (s *simulation) faults(spread time.Duration) {
	for range s.IntN(6) {
		if s.faulty {
			s.after(time.Duration(s.Int64N(int64(spread))), []func(){s.crashOne, s.crashOne, s.pauseOne, s.pauseOne, s.pauseOne, s.loseCell}[s.IntN(6)])
		}
	}
}

// rush asks for an eighth more than there is room for, all at once.
func (s *simulation) rush() {
	slots := s.hosts * slotsPerHost
	for n := range slots + slots/8 + 1 {
		s.send(plain(fmt.Sprint("r", n), fmt.Sprint("vm", n)), 5*time.Millisecond, func(*messages.Reply) {})
	}
	s.faults(20 * time.Millisecond)
	s.run()
	succeeded := 0
	for _, reply := range s.told {
		if reply.Error == nil {
			succeeded++
		}
	}
	if succeeded != slots || len(s.held) != slots {
		s.failf("%d requests succeeded and %d instances hold a claim, for %d slots", succeeded, len(s.held), slots)
	}
}

// churn mixes groups, hardware and several instances with all the ways in which a claim ends.
func (s *simulation) churn() {
	const spread = 150 * time.Millisecond
	for n := range 5 * s.hosts {
		request := plain(fmt.Sprint("r", n))
		for i := range []int{1, 1, 1, 2, 3}[s.IntN(5)] {
			request.InstanceUUIDs = append(request.InstanceUUIDs, fmt.Sprint("vm", n, "-", i))
		}
		switch kind := s.IntN(8); kind {
		case 4, 5:
			rules := &messages.GroupRules{SpreadBy: "rack", MaxServerPerDomain: int64(kind - 3)}
			request.InstanceGroup = &messages.InstanceGroup{UUID: fmt.Sprint("racks", kind, s.IntN(2)), Policy: messages.AntiAffinity, Rules: rules}
		case 6:
			request.Flavor.RootGB = diskGB
		case 0:
			request.InstanceGroup = &messages.InstanceGroup{UUID: fmt.Sprint("apart", s.IntN(2)), Policy: messages.AntiAffinity}
		case 1:
			request.InstanceGroup = &messages.InstanceGroup{UUID: fmt.Sprint("together", s.IntN(4)), Policy: messages.Affinity}
		case 2:
			request.Flavor.ExtraSpecs = map[string]string{"hw:cpu_policy": "dedicated"}
		case 3:
			request.Flavor.ExtraSpecs = map[string]string{"pci_passthrough:alias": "gpu:1"}
		}
		s.send(request, spread, func(reply *messages.Reply) { s.followUp(request, reply) })
	}
	s.after(time.Duration(s.Int64N(int64(spread))), func() {
		s.change(&messages.UpdateService{Host: "h0", Disabled: new(true)}, func() { s.disabled["h0"] = true })
	})
	s.after(time.Duration(s.Int64N(int64(spread))), func() { s.deal(1) })
	s.reserve(spread)
	operator := &operator{simulation: s}
	s.after(time.Duration(s.Int64N(int64(spread/2))), operator.begin)
	s.faults(spread)
	s.run()
	operator.lookAtEverything()
	s.run()
}

func (s *simulation) followUp(request *messages.Request, reply *messages.Reply) {
	if reply.Error != nil {
		return
	}
	id, first := request.RequestID, reply.Selections[0]
	lateDuplicate := func() { s.schedule(request, func(*messages.Reply) {}) }
	switch s.IntN(7) {
	case 5:
		s.ending[id] = true
		s.stopAndReturn(first.InstanceUUID)
	case 6:
		s.ending[id] = true
		s.buildOnAlternate(first.InstanceUUID)
	case 0:
		s.ending[id] = true
		s.change(&messages.Release{InstanceUUIDs: request.InstanceUUIDs, RequestID: id}, lateDuplicate)
	case 1:
		s.ending[id] = true
		again := *request
		again.RequestID += "-again"
		s.requests[again.RequestID] = new(again)
		again.InstanceGroup = nil // the scheduler must remember it, and the ledger does
		s.schedule(&again, func(*messages.Reply) { lateDuplicate() })
	case 2:
		s.after(s.delay(), func() { s.report(first.Host, first.InstanceUUID); lateDuplicate() })
	default:
		s.call(Task{List: &ClaimsQuery{Host: first.Host}}, func(message any) {
			if !slices.ContainsFunc(message.(*messages.ClaimsReply).Claims, func(c messages.ClaimRow) bool { return c.InstanceUUID == first.InstanceUUID }) {
				s.failf("%s was acknowledged, and a later listing lacks it", first.InstanceUUID)
			}
		})
	}
}

// settle checks the end of a run.
func (s *simulation) settle() {
	if len(s.failures) > 0 {
		return
	}
	if s.calls != 0 {
		s.failf("%d calls were never answered", s.calls)
	}
	for id, reply := range s.told {
		for _, selection := range reply.Selections {
			if h := s.held[selection.InstanceUUID]; !s.ending[id] && (h.Host != selection.Host || h.request.RequestID != id) {
				s.failf("%s was told that %s is on %s, and it is not", id, selection.InstanceUUID, selection.Host)
			}
		}
	}
	for _, worker := range s.workers {
		fleet := worker.core.Fleet()
		if got, want := fleet.Snapshot().Hash(), s.fleet.Snapshot().Hash(); got != want {
			s.failf("%s ends with the hash %x at %d, and the journal with %x at %d", worker.core.ID, got, fleet.Seq(), want, s.fleet.Seq())
		}
		for _, h := range fleet.Nodes() {
			if ids, _, _ := s.usage(h.Host(), func(string) bool { return true }); h.Host() != ownHost && h.FreeRAMMB()+h.Held(state.MemoryMB) != int64(slotsPerHost-len(ids))*slotMB {
				s.failf("%s has %d MB free on %s, which holds %v", worker.core.ID, h.FreeRAMMB(), h.Host(), ids)
			}
		}
	}
}

func simulate(seed int, flaw flaw) *simulation {
	s := newSimulation(seed, flaw)
	if seed%3 == 0 {
		s.rush()
	} else {
		s.churn()
	}
	s.settle()
	return s
}
