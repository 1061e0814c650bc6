package replay

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// stage plays one instance's life at a time, on four hosts in two racks.
type stage struct {
	*simulation
	runs map[string]map[string]messages.InstanceSize // by host, then by instance
	// sized says that reports give instance_sizes.
	sized bool
	// byHand says that probes are claims which no scheduler has judged, so that the fold alone must. They cannot be replayed.
	byHand bool
	// prefix keeps the ids of one story apart from those of the others.
	prefix string
}

var stageHosts = []string{"a", "b", "c", "d"}

// lives plays each story with and without sizes in the reports, and under each policy.
func lives(t *testing.T, byHand bool) *simulation {
	s := &stage{simulation: newCorpus(t, 6, 2), byHand: byHand, runs: map[string]map[string]messages.InstanceSize{}}
	settings := plugin.Settings{"DEFAULT.service_down_time": {"10000000"}, "novasched.claim_ttl": {"300"}}
	for i := range 2 {
		w := new(simulatedWorker)
		var err error
		w.Core, err = core.New(core.Options{ID: fmt.Sprint("worker-", i), Settings: settings, MaxPayload: 1 << 20, Head: 1}, state.New(), w)
		check(t, err)
		s.workers = append(s.workers, w)
	}
	for i, host := range stageHosts {
		s.runs[host] = map[string]messages.InstanceSize{}
		s.reportHost(host)
		s.do("", &messages.Heartbeat{Host: host})
		s.do("", &messages.UpdateAggregates{Aggregates: []messages.Aggregate{{Name: host, Hosts: []string{host}, Metadata: map[string]string{"rack": fmt.Sprint(i / 2)}}}})
	}
	groups := []messages.InstanceGroup{
		{Policy: messages.AntiAffinity}, {Policy: messages.Affinity},
		{Policy: messages.AntiAffinity, Rules: &messages.GroupRules{SpreadBy: "rack"}},
	}
	stories := []func(*messages.InstanceGroup){s.vanishes, s.buildsOnAlternate, s.triesLate, s.movesMember, s.resizes, s.usesCapitals, s.isDescribed}
	for _, s.sized = range []bool{false, true} {
		for _, group := range groups {
			for _, story := range stories {
				s.prefix = fmt.Sprint("s", len(s.entries), "-")
				group.UUID = s.prefix + "group"
				story(new(group))
				for _, host := range stageHosts {
					clear(s.runs[host])
					s.reportHost(host)
				}
				s.wait(6 * time.Minute)
			}
		}
	}
	s.changesTwice()
	return s.simulation
}

func (s *stage) wait(gap time.Duration) {
	s.now = s.now.Add(gap)
	s.batch()
}

func (s *stage) do(changeID string, op state.Op) {
	s.workers[0].Submit(&core.Task{Op: op, ChangeID: changeID})
	s.settle()
}

func (s *stage) settle() {
	for range 4 {
		s.finish()
	}
}

func (s *stage) reportHost(host string) {
	r := &messages.NodeReport{Host: host, VCPUs: 16, MemoryMB: 16 << 10, LocalGB: 200}
	for _, id := range slices.Sorted(maps.Keys(s.runs[host])) {
		size := s.runs[host][id]
		r.Instances = append(r.Instances, id)
		r.VCPUsUsed, r.MemoryMBUsed, r.LocalGBUsed = r.VCPUsUsed+size.VCPUs, r.MemoryMBUsed+size.MemoryMB, r.LocalGBUsed+size.DiskGB
		if s.sized {
			r.InstanceSizes = append(r.InstanceSizes, size)
		}
	}
	s.store(host, []byte(asJSON(r)))
}

func (s *stage) start(host string, r *messages.Request) {
	id := r.InstanceUUIDs[0]
	s.runs[host][id] = messages.InstanceSize{InstanceUUID: id, VCPUs: r.Flavor.VCPUs, MemoryMB: r.Flavor.MemoryMB, DiskGB: r.Flavor.RootGB}
	s.reportHost(host)
}

func (s *stage) stop(host string, r *messages.Request) {
	delete(s.runs[host], r.InstanceUUIDs[0])
	s.reportHost(host)
}

func (s *stage) request(name string, group *messages.InstanceGroup) *messages.Request {
	return &messages.Request{
		InstanceUUIDs: []string{s.prefix + name}, InstanceGroup: group, ProjectID: "shop", Image: &messages.Image{ID: "debian"},
		Flavor: messages.Flavor{Name: "m", VCPUs: 2, MemoryMB: 2048, RootGB: 20},
	}
}

func (s *stage) submit(w *simulatedWorker, r messages.Request) {
	w.Submit(&core.Task{Job: scheduler.NewJob(&r), Payload: []byte(asJSON(r)), Reply: func(reply any) { s.told[r.RequestID] = *reply.(*messages.Reply) }})
}

// place asks under a new request id, for that host unless it is "". It returns the selection, if there is one.
func (s *stage) place(r *messages.Request, host string) messages.Selection {
	try := *r
	try.RequestID = fmt.Sprint("r", len(s.entries), "-", len(s.told))
	if host != "" {
		try.RequestedDestination = &messages.Destination{Host: host}
	}
	s.submit(s.workers[0], try)
	s.settle()
	return append(s.told[try.RequestID].Selections, messages.Selection{})[0]
}

// probe asks for a further member on each host, so that the verdicts show where the group counts its members.
func (s *stage) probe(group *messages.InstanceGroup) {
	r := s.request("probe", group)
	for _, host := range stageHosts {
		if !s.byHand {
			s.place(r, host)
			s.do("", &messages.Release{InstanceUUIDs: r.InstanceUUIDs})
			continue
		}
		id := fmt.Sprint("p", len(s.entries))
		s.batch(&state.Decision{RequestID: id, Basis: uint64(len(s.entries)), Claim: &state.Claim{
			Group: group, EnforceGroup: true, Description: r.Description(),
			Placements: []state.Placement{{Instance: r.InstanceUUIDs[0], Candidates: []state.Candidate{{Host: host, Node: host}}}},
		}}, &messages.Release{InstanceUUIDs: r.InstanceUUIDs})
	}
}

// move is the request for a running instance that says nothing but its size.
func move(r *messages.Request) *messages.Request {
	return &messages.Request{InstanceUUIDs: r.InstanceUUIDs, Flavor: r.Flavor}
}

func (s *stage) vanishes(group *messages.InstanceGroup) {
	r := s.request("vm", group)
	for _, gap := range []time.Duration{0, time.Minute, 25 * time.Hour} {
		s.place(r, "a")
		s.start("a", r)
		s.stop("a", r)
		s.probe(group)
		s.wait(gap)
		s.start(pick(s.simulation, "a", "b"), r)
		s.probe(group)
		s.stop("a", r)
		s.stop("b", r)
	}
	s.place(r, "c")
	s.start("c", r)
	s.do("", &messages.DeleteNode{Host: "c"})
	s.reportHost("c")
	s.probe(group)
}

func (s *stage) buildsOnAlternate(group *messages.InstanceGroup) {
	for _, end := range []string{"release", "expiry", "release first"} {
		r := s.request(end, group)
		selection := s.place(r, "")
		other := stageHosts[(slices.Index(stageHosts, selection.Host)+1)%len(stageHosts)]
		if len(selection.Alternates) > 0 {
			other = selection.Alternates[0].Host
		}
		if end == "release first" {
			s.do("", &messages.Release{InstanceUUIDs: r.InstanceUUIDs})
		}
		s.start(other, r)
		s.probe(group)
		if end == "release" {
			s.do("", &messages.Release{InstanceUUIDs: r.InstanceUUIDs})
		}
		s.wait(301 * time.Second)
		s.probe(group)
		s.stop(other, r)
	}
}

// triesLate has a worker's claim stored after another worker has refused the same request.
func (s *stage) triesLate(group *messages.InstanceGroup) {
	r := s.request("vm", group)
	r.RequestID, r.RequestedDestination = s.prefix+"late", &messages.Destination{Host: "a"}
	s.settle()
	s.settle()
	slow := s.workers[1]
	s.submit(slow, *r)
	for slow.batch == nil || slow.Outstanding() == 0 || !strings.Contains(string(slow.batch), r.RequestID) {
		s.run(slow)
	}
	s.workers = s.workers[:1]
	hog := s.request("hog", nil)
	hog.Flavor.MemoryMB = 16 << 10
	s.start("a", hog)
	s.submit(s.workers[0], *r)
	s.settle()
	if s.told[r.RequestID].Error == nil {
		s.t.Fatal("the second try was not refused")
	}
	newer := s.request("vm", group)
	s.place(newer, "c")
	s.stop("a", hog)
	s.workers = append(s.workers, slow)
	s.settle()
	if got := slow.Fleet().HostsOf(r.InstanceUUIDs[0]); !slices.Equal(got, []string{"a"}) {
		s.t.Fatalf("the late try left the instance on %v", got)
	}
	s.probe(group)
	s.submit(s.workers[0], *r)
	s.settle()
}

func (s *stage) movesMember(group *messages.InstanceGroup) {
	r := s.request("vm", group)
	s.place(r, "a")
	s.start("a", r)
	s.place(move(r), "c")
	s.probe(group)
	s.do("", &messages.Release{InstanceUUIDs: r.InstanceUUIDs})
	s.place(move(r), "b")
	s.start("b", r)
	s.probe(group)
	s.stop("b", r)
	s.place(move(r), "d")
	s.stop("a", r)
	s.probe(group)
	s.start("d", r)
	peer := s.request("peer", group)
	if selection := s.place(peer, ""); selection.Host != "" {
		s.start(selection.Host, peer)
	}
	s.place(move(r), "")
	s.place(move(peer), "d")
	s.place(s.request("vm", &messages.InstanceGroup{UUID: s.prefix + "other", Policy: messages.SoftAffinity}), "c")
	s.start("c", r)
	s.wait(11 * time.Minute)
	s.probe(group)
	s.stop("c", r)
}

func (s *stage) resizes(group *messages.InstanceGroup) {
	r := s.request("vm", group)
	s.place(r, "a")
	s.start("a", r)
	for _, change := range []messages.Flavor{{RootGB: 10}, {MemoryMB: 1024}, {VCPUs: -1}, {EphemeralGB: 5}} {
		for _, end := range []string{"report", "resized", "release"} {
			next := move(r)
			next.Resize = true
			next.Flavor = messages.Flavor{VCPUs: 2 + change.VCPUs, MemoryMB: 2048 + change.MemoryMB, RootGB: 20 + change.RootGB, EphemeralGB: change.EphemeralGB}
			s.place(next, "a")
			s.start("a", next)
			if end == "report" {
				s.wait(301 * time.Second)
			} else {
				s.do("", &messages.Release{InstanceUUIDs: r.InstanceUUIDs, Resized: end == "resized"})
			}
			s.start("a", r)
		}
	}
}

func (s *stage) usesCapitals(group *messages.InstanceGroup) {
	upper, lower := s.request("", group), s.request("", group)
	upper.InstanceUUIDs = []string{fmt.Sprintf("ABCDEF01-0000-4000-8000-%012X", len(s.entries))}
	lower.InstanceUUIDs = []string{strings.ToLower(upper.InstanceUUIDs[0])}
	s.place(upper, "a")
	s.start("a", lower)
	s.do("", &messages.Release{InstanceUUIDs: lower.InstanceUUIDs})
	s.do("", &messages.DescribeInstances{Instances: []messages.InstanceDescription{{InstanceUUID: upper.InstanceUUIDs[0], Name: "upper", Flavor: upper.Flavor}}})
	s.place(move(lower), "c")
	s.start("c", upper)
	for _, uuid := range []string{"FEDCBA98-0000-4000-8000-00000000000A", "fedcba98-0000-4000-8000-00000000000a"} {
		s.place(s.request(uuid, &messages.InstanceGroup{UUID: uuid, Policy: messages.AntiAffinity, Members: upper.InstanceUUIDs}), "d")
	}
	s.probe(group)
}

// isDescribed has descriptions on either side of their limit, from requests, operators and reports.
func (s *stage) isDescribed(group *messages.InstanceGroup) {
	for _, kib := range []int{15, 17} {
		r := s.request(fmt.Sprint("bulky", kib), group)
		r.Flavor.ExtraSpecs = bulkySpecs(kib)
		if selection := s.place(r, ""); selection.Host != "" {
			s.start(selection.Host, r)
		}
		id := s.prefix + fmt.Sprint("foreign", kib)
		s.runs["d"][id] = messages.InstanceSize{InstanceUUID: id, Name: "foreign", VCPUs: 1, MemoryMB: 512, ExtraSpecs: bulkySpecs(kib)}
		s.reportHost("d")
		d := *r.Description()
		d.InstanceUUID, d.InstanceGroup, d.Movable = id, group, new(false)
		s.do("", &messages.DescribeInstances{Instances: []messages.InstanceDescription{d, {InstanceUUID: "nobody", Flavor: d.Flavor}}})
		s.reportHost("d")
		s.do("", &messages.DescribeInstances{Instances: []messages.InstanceDescription{{InstanceUUID: id, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1}, LeaveGroup: true}}})
		delete(s.runs["d"], id)
	}
	nameless := &messages.InstanceGroup{Policy: group.Policy}
	for i := range 400 {
		nameless.Members = append(nameless.Members, fmt.Sprintf("member-%029d", i))
	}
	s.place(s.request("nameless", nameless), "")
}

// changesTwice repeats a change within the life of its id, and after it.
func (s *stage) changesTwice() {
	for _, gap := range []time.Duration{0, 9 * time.Minute, 2 * time.Minute} {
		s.wait(gap)
		s.do("first", &messages.UpdateService{Host: "a", Disabled: new(true)})
		s.do("", &messages.UpdateService{Host: "a", Disabled: new(false)})
	}
	s.do("first", &messages.UpdateService{Host: "b", Disabled: new(true)})
}
