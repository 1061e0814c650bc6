package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// The fold keeps a failover reservation's promise whatever slots it has. The choice of slots decides only how
// much can be admitted. Best is to hold the worth of the zone's largest host in as few pieces as possible,
// which on an empty zone is all of that host: any other then fits there, and its own loss costs nothing.
const (
	// mostFailoverSlots bounds the slots of one zone.
	mostFailoverSlots = 256
	// countsFrom is how full a zone's vCPUs or disks must be before they count in a node's worth. Until then
	// its few instances say little about the ones to come, and memory alone counts.
	countsFrom = 0.25
	// growth is by how much the held room grows in each try while some host's instances do not fit it.
	growth = 1.05
	// Slots stay as they are while their worth is within these shares of the best choice's.
	leastKept, mostKept = 0.98, 1.2
)

// sizes is an amount of each of state.FailoverClasses, of which memory is the first.
type sizes = [len(state.FailoverClasses)]int64

// zone is the nodes of one zone, and how their instances use them.
type zone struct {
	*Scheduler
	nodes []*state.HostState
	// perMB is how much of each class the zone's instances take for each MB of memory, or 0 for a class that does not count.
	perMB [len(state.FailoverClasses)]float64
}

func (s *Scheduler) reserveFailover(op *state.HoldRoom) (*state.HoldRoom, []string, *messages.Error) {
	r := &state.Reservation{Name: op.Name, Terms: op.New}
	zones := s.zonesOf(r)
	if len(zones) == 0 && op.New.Zone != "" {
		return nil, nil, messages.Errorf(messages.InvalidRequest, "availability_zone: no host is in the zone %q", op.New.Zone)
	}
	draft := s.fleet.Draft(nil, nil)
	defer draft.Discard()
	op.Needs = s.failoverNeeds()
	for _, z := range zones {
		z.holdFor(r, draft)
	}
	op.Add = proposed(r.Slots())
	op.Short = int64(len(s.fleet.UncoveredHosts(r)))
	if op.Short == 0 {
		return op, nil, nil
	}
	return op, []string{fmt.Sprintf("the loss of %d of the hosts is not survived yet, since too little room is free; they take no new instances until it is", op.Short)}, nil
}

func (s *Scheduler) tendFailover(r *state.Reservation) *state.HoldRoom {
	op := &state.HoldRoom{Name: r.Name, Basis: s.fleet.Seq(), Needs: s.failoverNeeds()}
	before := slices.Clone(r.Slots())
	draft := s.fleet.Draft(nil, nil)
	defer draft.Discard()
	s.vacateStrandedFailover(r, draft)
	for _, z := range s.zonesOf(r) {
		z.improve(r)
	}
	for _, slot := range before {
		if !slices.Contains(r.Slots(), slot) {
			op.Drop = append(op.Drop, nameOf(slot.Node()))
		}
	}
	op.Add = proposed(slices.DeleteFunc(slices.Clone(r.Slots()), func(slot *state.Slot) bool { return slices.Contains(before, slot) }))
	op.Short = int64(len(s.fleet.UncoveredHosts(r)))
	if len(op.Drop) == 0 && len(op.Add) == 0 && op.Short == r.Short() {
		return nil
	}
	return op
}

func proposed(slots []*state.Slot) (list []state.NewSlot) {
	for _, slot := range slots {
		list = append(list, state.NewSlot{On: nameOf(slot.Node()), Amounts: slot.Amounts()})
	}
	return list
}

func (s *Scheduler) failoverNeeds() (needs []state.Need) {
	for _, class := range state.FailoverClasses {
		needs = append(needs, state.Need{Limit: s.meter.Limit(class)})
	}
	return needs
}

func (s *Scheduler) vacateStrandedFailover(r *state.Reservation, draft state.Draft) {
	for _, slot := range slices.Clone(r.Slots()) {
		if h := slot.Node(); !s.inService(h) || !r.Terms.Protects(h) || overfull(h, r.Needs()) {
			draft.Vacate(slot)
		}
	}
}

// zonesOf returns the zones that a failover reservation protects, by name.
func (s *Scheduler) zonesOf(r *state.Reservation) (zones []*zone) {
	byName := map[string][]*state.HostState{}
	for _, h := range s.fleet.Nodes() {
		if r.Terms.Protects(h) {
			name := r.Terms.ZoneOf(h)
			byName[name] = append(byName[name], h)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		z := &zone{Scheduler: s, nodes: byName[name]}
		z.measure()
		zones = append(zones, z)
	}
	return zones
}

// stock returns what a node may hold, and what it does. A node in a storage pool needs no disk for an instance of that pool, so none counts.
func (z *zone) stock(h *state.HostState) (capacity, used sizes) {
	for i, class := range state.FailoverClasses {
		if class != state.DiskGB || h.Report().StoragePool == "" {
			capacity[i], used[i] = h.Usage(z.meter.Limit(class))
		}
	}
	return capacity, used
}

func (z *zone) measure() {
	var capacity, used sizes
	for _, h := range z.nodes {
		own, taken := z.stock(h)
		for i, class := range state.FailoverClasses {
			capacity[i] += own[i]
			used[i] += max(0, taken[i]-h.Held(class))
		}
	}
	z.perMB[0] = 1
	for i := 1; i < len(used) && used[0] > 0; i++ {
		if float64(used[i]) >= countsFrom*float64(capacity[i]) {
			z.perMB[i] = float64(used[i]) / float64(used[0])
		}
	}
}

// worth is the memory that the zone's usual instances take of some room on a node before any class runs out.
func (z *zone) worth(h *state.HostState, room sizes) float64 {
	worth := math.Inf(1)
	for i, class := range state.FailoverClasses {
		if z.perMB[i] > 0 && (class != state.DiskGB || h.Report().StoragePool == "") {
			worth = min(worth, float64(room[i])/z.perMB[i])
		}
	}
	return max(0, worth)
}

// goal is the worth of the largest host, and of the instances that still wait on hosts that are down.
func (z *zone) goal() float64 {
	var waiting float64
	byHost := map[string]float64{}
	for _, h := range z.nodes {
		if h.Up(z.downTime) {
			capacity, _ := z.stock(h)
			byHost[h.Host()] += z.worth(h, capacity)
			continue
		}
		for inst := range h.OnlyHere {
			waiting += float64(inst.MemoryMB)
		}
	}
	var largest float64
	for _, worth := range byHost {
		largest = max(largest, worth)
	}
	return largest + waiting
}

// offer is a node's free room.
type offer struct {
	node  *state.HostState
	room  sizes
	worth float64
}

// offers lists the nodes with the most free room first.
func (z *zone) offers() (offers []offer) {
	for _, h := range z.nodes {
		o := offer{node: h}
		capacity, used := z.stock(h)
		for i := range o.room {
			o.room[i] = max(0, capacity[i]-used[i])
		}
		o.worth = z.worth(h, o.room)
		if o.worth >= 1 && o.room[1] > 0 && z.inService(h) {
			offers = append(offers, o)
		}
	}
	slices.SortStableFunc(offers, func(a, b offer) int {
		return cmp.Or(cmp.Compare(b.worth, a.worth), slices.Compare(b.room[:], a.room[:]))
	})
	return offers[:min(len(offers), mostFailoverSlots)]
}

// holdFor gives the reservation, which has no slot in the zone, the least room that reaches the goal and covers every host.
func (z *zone) holdFor(r *state.Reservation, draft state.Draft) {
	offers := z.offers()
	for goal := max(1, z.goal()); ; goal *= growth {
		trial := z.fleet.Draft(nil, nil)
		left := goal
		for _, o := range offers {
			if left < 1 {
				break
			}
			share := min(1, left/o.worth)
			for i := range o.room {
				o.room[i] = int64(math.Ceil(share * float64(o.room[i])))
			}
			draft.HoldForFailover(r, o.node, state.FailoverAmounts(o.room))
			left -= o.worth
		}
		if left >= 1 || !slices.ContainsFunc(z.nodes, func(h *state.HostState) bool { return !r.Covers(h) }) {
			return
		}
		trial.Discard()
	}
}

// standing is how well a reservation's slots serve a zone.
type standing struct {
	worth     float64
	uncovered int
}

func (z *zone) slotsOf(r *state.Reservation) []*state.Slot {
	name := r.Terms.ZoneOf(z.nodes[0])
	return slices.DeleteFunc(slices.Clone(r.Slots()), func(slot *state.Slot) bool { return r.Terms.ZoneOf(slot.Node()) != name })
}

func (z *zone) standingOf(r *state.Reservation) (s standing) {
	for _, slot := range z.slotsOf(r) {
		var room sizes
		for _, amount := range slot.Amounts() {
			room[slices.Index(state.FailoverClasses[:], amount.Class)] = amount.N
		}
		s.worth += z.worth(slot.Node(), room)
	}
	for _, h := range z.nodes {
		if !r.Covers(h) {
			s.uncovered++
		}
	}
	return s
}

// improve drafts other slots for the zone if they are clearly better than those that it has.
func (z *zone) improve(r *state.Reservation) {
	old := z.standingOf(r)
	goal := z.goal()
	if old.uncovered == 0 && old.worth >= leastKept*goal && old.worth <= mostKept*goal {
		return
	}
	trial := z.fleet.Draft(nil, nil)
	for _, slot := range z.slotsOf(r) {
		trial.Vacate(slot)
	}
	z.holdFor(r, trial)
	chosen := z.standingOf(r)
	otherSize := old.worth < leastKept*chosen.worth || old.worth > mostKept*chosen.worth && chosen.uncovered == 0
	if chosen.uncovered > old.uncovered || chosen.uncovered == old.uncovered && !otherSize {
		trial.Discard()
	}
}

// The bounds of one search for uncovered instances, which runs between decisions.
const (
	mostUncovered   = 100
	mostInspections = 20_000
)

// uncoveredInstances names the instances that some filter keeps off every slot that the loss of their host would leave them.
func (s *Scheduler) uncoveredInstances(r *state.Reservation) (found []messages.UncoveredInstance, more bool) {
	slots := slices.Clone(r.Slots())
	open := s.fleet.Draft(nil, nil)
	defer open.Discard()
	open.OpenFailover()
	type kind struct{ shape, zone, slotHost string }
	obstacles := map[kind]string{}
	inspections := 0
	for _, h := range s.fleet.Nodes() {
		if !r.Terms.Protects(h) {
			continue
		}
		k := kind{zone: r.Terms.ZoneOf(h)}
		var refuges []*state.HostState
		for _, slot := range slots {
			if slot.Node().Host() == h.Host() {
				k.slotHost = h.Host()
			} else if r.Terms.ZoneOf(slot.Node()) == k.zone {
				refuges = append(refuges, slot.Node())
			}
		}
		for inst := range h.OnlyHere {
			k.shape = inst.Shape
			filter, known := obstacles[k]
			if !known || inst.Grouped {
				inspections++
				filter = s.obstacle(inst.ID, refuges)
			}
			if !inst.Grouped {
				obstacles[k] = filter
			}
			if inspections > mostInspections || filter != "" && len(found) == mostUncovered {
				return found, true
			}
			if filter != "" {
				running, _ := s.fleet.Running(inst.ID)
				found = append(found, messages.UncoveredInstance{InstanceUUID: inst.ID, Name: running.Name, Host: h.Host(), Filter: filter})
			}
		}
	}
	return found, false
}

// obstacle names a filter that keeps an instance off the last of these nodes, unless one of them takes it.
// The room for its memory, vCPUs and disk is not judged here, since the reservation's Short tells of that.
func (s *Scheduler) obstacle(id string, refuges []*state.HostState) (filter string) {
	running, _ := s.fleet.Running(id)
	if running.Description == nil || len(refuges) == 0 {
		return ""
	}
	s.DropUnreadHints(running.Description)
	request := running.Description.Request()
	request.InstanceGroup = nil // the map knows it
	// An instance whose flavor the settings no longer allow cannot be judged, and is not named.
	_ = s.InspectMove(&request, func(p *rules.Prepared, _ state.Draft) {
		for _, h := range refuges {
			filter = firstObstacle(p, h)
			if filter == "" {
				return
			}
		}
	})
	return filter
}

func firstObstacle(p *rules.Prepared, h *state.HostState) string {
	for step := range p.Checks {
		held := slices.ContainsFunc(step.Needs, func(need state.Need) bool { return slices.Contains(state.FailoverClasses[:], need.Limit.Class) })
		if !held && !step.Accepts(h) {
			return step.Name
		}
	}
	return ""
}
