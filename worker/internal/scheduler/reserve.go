package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// Proposal returns the operation for a new reservation before any slot is chosen. That is enough to tell its tries apart from other changes.
func Proposal(r *messages.Reserve) *state.HoldRoom {
	text, _ := messages.JSON.Marshal(r) // what was read from a payload can be written
	terms := &state.Terms{Request: string(text), ProjectID: r.ProjectID, Count: r.Count, Failover: r.Failover}
	if r.Until != nil {
		// A time too far away to count in nanoseconds is as good as none.
		terms.Until = max(1, int64(r.Until.Sub(time.Unix(0, 0))))
	}
	return &state.HoldRoom{Name: r.Name, New: terms}
}

// Reserve chooses the slots of a new reservation, and leaves the map unchanged. A project's must fit whole.
// A failover reservation takes what there is, since it also keeps the fleet from getting any fuller.
func (s *Scheduler) Reserve(r *messages.Reserve) (op *state.HoldRoom, warnings []string, refusal *messages.Error) {
	op = Proposal(r)
	op.Basis = s.fleet.Seq()
	if r.Failover {
		op.New.Zone = r.AvailabilityZone
		op.New.DefaultZone = s.defaultZone
	}
	existing := s.fleet.Reservation(r.Name)
	overlapping := s.fleet.Overlapping(op.New)
	switch {
	case existing != nil && existing.Terms.Request == op.New.Request:
		return op, nil, nil
	case existing != nil:
		return nil, nil, messages.Errorf(messages.InvalidRequest, "name: %q is another reservation; delete that first, or choose another name", r.Name)
	case overlapping != nil:
		return nil, nil, messages.Errorf(messages.InvalidRequest, "failover: the reservation %q protects some of these hosts already", overlapping.Name)
	case r.Until != nil && !r.Until.After(s.fleet.Time()):
		return nil, nil, messages.Errorf(messages.InvalidRequest, "until: must be in the future, not %s", r.Until.Format(time.RFC3339))
	case r.Failover:
		return s.reserveFailover(op)
	}
	claim, reply, fit := s.placeSlots(r, r.Count)
	if claim == nil {
		return nil, nil, refusalOf(r, reply.Error, fit)
	}
	if len(claim.Demand) == 0 {
		return nil, nil, messages.Errorf(messages.InvalidRequest, "flavor: takes nothing, so there is nothing to hold")
	}
	op.New.Demand = claim.Demand
	op.New.Guest = claim.Guest
	addSlots(op, claim)
	return op, reply.Warnings, nil
}

func refusalOf(r *messages.Reserve, cause *messages.Error, fit int64) *messages.Error {
	if cause.Code != messages.NoValidHost {
		return cause
	}
	refusal := *cause
	refusal.Message = fmt.Sprintf("Only %d of the %d instances would fit, so nothing is held.", fit, r.Count)
	if fit == 0 {
		refusal.Message = "Not one instance would fit, so nothing is held."
	}
	if filter := cause.Blamed(); filter != "" {
		refusal.Message += fmt.Sprintf(" %s leaves no node.", filter)
	}
	return &refusal
}

// slotsJob is the request for so many made-up instances of a reservation.
func slotsJob(r *messages.Reserve, count int64) *Job {
	request := r.Request
	request.RequestID = "\x00reservation " + r.Name
	request.NumInstances = count
	j := NewJob(&request)
	j.forSlots = true
	return j
}

// placeSlots finds nodes for slots by the filters. If it fails, it says how many would fit.
func (s *Scheduler) placeSlots(r *messages.Reserve, count int64) (claim *state.Claim, reply messages.Reply, fit int64) {
	decision, reply := s.Decide(slotsJob(r, count), 1)
	switch {
	case decision == nil:
		return nil, reply, 0
	case decision.Claim == nil:
		return nil, reply, int64(len(s.attempt.chosen))
	}
	return decision.Claim, reply, count
}

func addSlots(op *state.HoldRoom, claim *state.Claim) {
	op.Needs = claim.Needs
	for _, p := range claim.Placements {
		op.Add = append(op.Add, state.NewSlot{On: messages.NodeName{Host: p.Candidates[0].Host, Node: p.Candidates[0].Node}, Seats: p.Seats})
	}
	for _, spare := range claim.Spares {
		op.Spares = append(op.Spares, messages.NodeName{Host: spare.Host, Node: spare.Node})
	}
}

// Tend returns what keeps a reservation whole as the fleet changes, or nil if there is nothing to do or to tell.
func (s *Scheduler) Tend(r *state.Reservation) *state.HoldRoom {
	if r.Terms.Failover {
		return s.tendFailover(r)
	}
	asked, err := requestOf(r)
	if err != nil {
		return nil
	}
	draft := s.fleet.Draft(nil, nil)
	defer draft.Discard()
	stranded := s.vacateStranded(r, asked, draft)
	missing := r.Terms.Count - r.Used() - int64(len(r.Slots()))
	op := &state.HoldRoom{Name: r.Name, Basis: s.fleet.Seq(), Needs: r.Needs(), Short: max(0, missing)}
	if missing > 0 {
		s.refill(op, r, asked, missing)
	}
	// A stranded slot is given up only for a new one. Its host may be back in a moment, and the room would be gone.
	lost := int(missing) - len(stranded)
	op.Drop = stranded[:min(len(stranded), max(0, len(op.Add)-lost))]
	if len(op.Add) == 0 && op.Short == r.Short() {
		return nil
	}
	return op
}

// Wanting lists the projects' reservations that lack a slot, or have one on a host that is out of service.
func (s *Scheduler) Wanting() []*state.Reservation {
	stranded := func(slot *state.Slot) bool { return !s.inService(slot.Node()) }
	return slices.DeleteFunc(s.fleet.Reservations(), func(r *state.Reservation) bool {
		whole := r.Used()+int64(len(r.Slots())) >= r.Terms.Count
		return r.Terms.Failover || whole && !slices.ContainsFunc(r.Slots(), stranded)
	})
}

// refill adds as many of the missing slots as fit.
func (s *Scheduler) refill(op *state.HoldRoom, r *state.Reservation, asked *messages.Reserve, missing int64) {
	if g := asked.InstanceGroup; g != nil && g.Policy == messages.AntiAffinity {
		// The slots that stay are no instances, so the group's policy would overlook them.
		for _, slot := range r.Slots() {
			asked.IgnoreHosts = append(asked.IgnoreHosts, slot.Node().Host())
		}
	}
	claim, _, fit := s.placeSlots(asked, missing)
	if claim == nil && fit > 0 {
		claim, _, fit = s.placeSlots(asked, fit)
	}
	if claim != nil {
		addSlots(op, claim)
		op.Short = missing - fit
	}
}

func requestOf(r *state.Reservation) (*messages.Reserve, error) {
	asked := new(messages.Reserve)
	return asked, messages.Unmarshal([]byte(r.Terms.Request), asked)
}

// vacateStranded takes out the slots that no instance could use, and returns their nodes. Such a slot is on a
// host that is down or disabled, that the filters no longer allow, or whose room something else has taken.
func (s *Scheduler) vacateStranded(r *state.Reservation, asked *messages.Reserve, draft state.Draft) (stranded []messages.NodeName) {
	prepared, err := s.prepare(slotsJob(asked, 1), s.fleet.Draft(nil, asked.InstanceGroup))
	for _, slot := range slices.Clone(r.Slots()) {
		h := slot.Node()
		if !s.inService(h) || overfull(h, r.Needs()) || err == nil && !allowsSlots(prepared, h) {
			draft.Vacate(slot)
			stranded = append(stranded, nameOf(h))
		}
	}
	return stranded
}

// allowsSlots leaves out the steps that need room, since the slots that are there already have taken it.
func allowsSlots(p *rules.Prepared, h *state.HostState) bool {
	for step := range p.Checks {
		if step.Static() && len(step.Needs) == 0 && !step.Passes(h) {
			return false
		}
	}
	return true
}

func overfull(h *state.HostState, needs []state.Need) bool {
	return slices.ContainsFunc(needs, func(need state.Need) bool {
		capacity, used := h.Usage(need.Limit)
		if need.Limit.Class == state.DiskGB && h.Report().StoragePool != "" {
			capacity, used = h.PoolUsage(need.Limit)
		}
		return used > capacity && (need.Limit.Kind != state.LimitResource || h.Held(need.Limit.Class) > 0)
	})
}

// mostHeldNodes bounds the nodes that one row lists.
const mostHeldNodes = 1000

// Row says how a reservation stands now. It leaves the map unchanged.
func (s *Scheduler) Row(r *state.Reservation) messages.ReservationRow {
	asked, _ := requestOf(r) // a row without its flavor is better than none
	row := messages.ReservationRow{
		Name: r.Name, Failover: r.Terms.Failover, ProjectID: r.Terms.ProjectID, AvailabilityZone: asked.AvailabilityZone, Until: asked.Until,
		Count: r.Terms.Count, Used: r.Used(), Resources: map[string]int64{}, Nodes: []messages.HeldRoom{},
	}
	draft := s.fleet.Draft(nil, nil)
	defer draft.Discard()
	if r.Terms.Failover {
		s.vacateStrandedFailover(r, draft)
		row.Short = int64(len(s.fleet.UncoveredHosts(r)))
		row.Uncovered, row.MoreUncovered = s.uncoveredInstances(r)
	} else {
		s.vacateStranded(r, asked, draft)
		row.Flavor = &asked.Flavor
		row.Held = int64(len(r.Slots()))
		row.Short = max(0, row.Count-row.Used-row.Held)
	}
	var last *state.HostState
	for _, slot := range r.Slots() {
		if slot.Node() != last {
			last = slot.Node()
			row.Nodes = append(row.Nodes, messages.HeldRoom{Host: last.Host(), Node: last.Node(), Resources: map[string]int64{}})
		}
		held := &row.Nodes[len(row.Nodes)-1]
		if !r.Terms.Failover {
			held.Slots++
		}
		for _, amount := range slot.Amounts() {
			held.Resources[amount.Class] += amount.N
			row.Resources[amount.Class] += amount.N
		}
	}
	row.Nodes = row.Nodes[:min(len(row.Nodes), mostHeldNodes)]
	return row
}
