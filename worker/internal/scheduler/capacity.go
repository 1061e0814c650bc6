package scheduler

import (
	"strconv"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// Counting on a node stops at mostOnNode, or at mostTried where instances must be tried one by one.
const (
	mostOnNode = messages.MaxCount
	mostTried  = 4096
)

// Room is how many more instances one node takes.
type Room struct {
	Node      *state.HostState
	Instances int64
	// Filter would refuse one more, for lack of the resource Class if that is set.
	// It is "" if counting stopped first.
	Filter, Class string
	// Excluded says that the filter refuses the node however empty it is.
	Excluded bool
}

// Capacity says of each node how many instances it would get if a request for
// one were made again and again. It leaves the map unchanged.
// Where a failure domain or a storage pool runs out first, its instances are counted on its first nodes by name.
func (s *Scheduler) Capacity(j *Job, visit func(Room)) error {
	j, err := s.recall(j)
	if err != nil {
		return err
	}
	_, first, err := s.decide(j, 1, nil)
	if err != nil {
		return err
	}
	draft := s.fleet.Draft(nil, j.Request.InstanceGroup)
	defer draft.Discard()
	p, err := s.prepareWithin(plugin.NewBudget(s.budgetOf(j)), j, draft)
	if err != nil {
		return err
	}
	if s.vacateOwnSlots(p.Spec, draft) {
		// What the plug-ins have worked out of the storage pools was from before.
		p, err = s.prepareWithin(plugin.NewBudget(s.budgetOf(j)), j, draft)
		if err != nil {
			return err
		}
	}
	// The first member of an affinity group binds the others to its host.
	if p.Spec.Group != nil && p.Spec.Group.Policy() == messages.Affinity && len(p.Spec.Group.Anchors()) == 0 && first.Error == nil {
		for i := range p.Steps {
			if step := &p.Steps[i]; step.EnforcesGroup {
				step.Passes = func(h *state.HostState) bool { return h.Host() == first.Selections[0].Host }
			}
		}
	}
	tried := 0
	inPools := map[string]int64{}
	for nodes := s.fleet.Nodes(); len(nodes) > 0; {
		// The nodes of one host share its group members, so their drafts are kept together.
		ofHost, undo := s.fleet.NodesOf(nodes[0].Host()), s.fleet.Draft(nil, nil)
		poolRoom := make([][]Room, len(ofHost))
		for i, h := range ofHost {
			poolRoom[i] = poolFits(p, h)
		}
		for i, h := range ofHost {
			found := room(p, h, func() bool {
				tried++
				p.Spec.Budget.Extend(stepsPerCounted)
				_, fits := draft.Consume(p.Spec.Instance, h, p.Spec.Demand, p.Spec.Guest)
				p.Spec.Instance = "\x00" + strconv.Itoa(tried)
				return fits
			})
			found.Node = h
			fitPool(&found, poolRoom[i], inPools)
			visit(found)
		}
		undo.Discard()
		if p.Exhausted() {
			return s.overBudget(j, p.Costliest)
		}
		nodes = nodes[len(ofHost):]
	}
	return nil
}

func room(p *rules.Prepared, h *state.HostState, consume func() bool) Room {
	for i := range p.Narrowing {
		if s := &p.Narrowing[i]; !p.Passes(s, h) {
			return Room{Filter: s.Name, Excluded: true}
		}
	}
	var varying []*rules.Step
	room := Room{Instances: mostOnNode}
	for i := range p.Steps {
		s := &p.Steps[i]
		if s.Static() && !p.Passes(s, h) || s.EnforcesGroup && inNoDomain(p.Spec.Group, h) {
			return Room{Filter: s.Name, Excluded: true}
		} else if s.Passes != nil && !s.Static() {
			varying = append(varying, s)
		}
		for _, need := range s.Needs {
			if need.Limit.Kind == state.LimitResource && h.Inventory(need.Limit.Class).Total == 0 {
				return Room{Filter: s.Name, Class: need.Limit.Class, Excluded: true}
			}
			if n := timesMet(h, need); n < room.Instances {
				room = Room{Instances: n, Filter: s.Name, Class: need.Limit.Class}
			}
		}
	}
	for n := int64(0); len(varying) > 0 && n < room.Instances; n++ {
		for _, s := range varying {
			if !p.Passes(s, h) {
				return Room{Instances: n, Filter: s.Name}
			}
		}
		if n == mostTried || !consume() {
			return Room{Instances: n}
		}
	}
	return room
}

// vacateOwnSlots frees the slots that the request could take, and says whether there are any.
func (s *Scheduler) vacateOwnSlots(spec *plugin.RequestSpec, draft state.Draft) (vacated bool) {
	for _, r := range s.fleet.ReservationsOf(spec.ProjectID) {
		for r.Terms.Serves(spec.Demand, spec.Guest) && len(r.Slots()) > 0 {
			draft.Vacate(r.Slots()[len(r.Slots())-1])
			vacated = true
		}
	}
	return vacated
}

// fitPool cuts a node's count down to what its storage pool has left after the instances that were counted on earlier nodes.
func fitPool(found *Room, poolRoom []Room, counted map[string]int64) {
	pool := found.Node.Report().StoragePool
	if pool == "" {
		return
	}
	for _, fits := range poolRoom {
		if left := max(0, fits.Instances-counted[pool]); left < found.Instances {
			found.Instances = left
			found.Filter = fits.Filter
			found.Class = state.DiskGB
		}
	}
	counted[pool] += found.Instances
}

// poolFits counts, for each filter that needs disk, the instances that the node's whole storage pool has room for.
func poolFits(p *rules.Prepared, h *state.HostState) (counts []Room) {
	for i := range p.Steps {
		for _, need := range p.Steps[i].Needs {
			if need.Limit.Class != state.DiskGB || h.Report().StoragePool == "" {
				continue
			}
			capacity, used := h.PoolUsage(need.Limit)
			fits := Room{Filter: p.Steps[i].Name}
			if h.PoolHolds(need, "") {
				fits.Instances = (capacity - used) / max(1, need.Amount)
			}
			counts = append(counts, fits)
		}
	}
	return counts
}

func inNoDomain(group *state.Census, h *state.HostState) bool {
	if group == nil || group.SpreadBy() == "" {
		return false
	}
	_, found := group.Domain(h)
	return !found
}

// timesMet counts the instances in a row for which a need holds.
func timesMet(h *state.HostState, need state.Need) int64 {
	if h.Room(need.Limit) < need.Amount {
		return 0
	}
	if need.Limit.Class == state.DiskGB && h.Report().StoragePool != "" {
		return mostOnNode // fitPool counts that
	}
	capacity, used := h.Usage(need.Limit)
	return (capacity - used) / max(1, need.Amount)
}
