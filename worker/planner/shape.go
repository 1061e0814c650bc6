package planner

import (
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// shape is what instances have in common that take the same and qualify for the same nodes.
type shape struct {
	id     int
	demand []state.Amount
	// guests holds the hardware of each resident that needs some.
	guests []*hardware.Guest
	// needs is the room that the filters ask for, and takes is what the instance then uses.
	needs, takes vector
	// neededBy names the filter that asks for each need.
	neededBy [maxDimensions]string
	// size is the share that it takes of the fleet's room, so whatever is scarce counts most.
	size float64

	// plain says that its class, its needs, its hardware and its server group are all that the filters go by.
	plain bool
	// orderMatters says that what else arrives on a host, and when, can decide whether it fits there.
	orderMatters bool
	// neverLive names what keeps it from migrating while it runs, if anything does.
	neverLive string

	verdicts []*verdict
	// class holds the nodes that it qualifies for. bestClass, unless nil, holds the fewer that it can reach without being stopped or losing a disk.
	class, bestClass *class
}

// shapeOf returns the shape of a request by the scheduler's filters alone, which has no class yet.
func (s *search) shapeOf(plan *rules.Prepared) *shape {
	neverLive := s.neverLive(plan.Spec)
	key := string(shapeKey(plan)) + neverLive
	found := s.shapes[key]
	if found == nil {
		found = s.newShape(plan)
		found.neverLive = neverLive
		s.register(key, found)
	}
	return found
}

// static says whether no move can change a step's verdict on a node. A disk's room in a storage pool changes with moves elsewhere.
func static(step *rules.Step) bool { return step.Static() && !countsDisk(step) }

func countsDisk(step *rules.Step) bool {
	return len(step.Needs) > 0 && step.Needs[0].Limit.Class == state.DiskGB
}

func shapeKey(plan *rules.Prepared) []byte {
	key := append(make([]byte, 0, 256), 'f')
	add := func(n int64, text string) {
		key = append(binary.AppendUvarint(binary.AppendVarint(key, n), uint64(len(text))), text...)
	}
	for step := range plan.Checks {
		switch {
		case static(step):
			add(int64(step.ID), "="+step.Key)
		case countsDisk(step):
			add(int64(step.ID), "") // whether it has a check for pools changes with the moves
		case step.Passes != nil:
			add(int64(step.ID), "?")
		case len(step.Needs) > 0:
			add(int64(step.ID), "")
		}
	}
	for _, amount := range plan.Spec.Demand {
		add(amount.N, amount.Class)
	}
	if guest := plan.Spec.Guest; guest != nil {
		text, _ := json.Marshal(guest) // a guest holds only numbers and text
		key = append(key, text...)
	}
	return key
}

func (s *search) newShape(plan *rules.Prepared) *shape {
	sh := &shape{demand: plan.Spec.Demand, plain: true}
	if guest := plan.Spec.Guest; guest != nil {
		sh.guests = []*hardware.Guest{guest}
	}
	need := func(wanted dimension, amount int64, filter string) {
		if d := s.dimensionOf(wanted); d >= 0 {
			sh.needs[d], sh.neededBy[d] = amount, filter
		} else {
			sh.plain = false
		}
	}
	for step := range plan.Checks {
		if static(step) {
			sh.verdicts = append(sh.verdicts, s.verdictOfStep(step))
		} else if step.Passes != nil {
			sh.noteChanging(step)
		}
		for _, n := range step.Needs {
			if n.Limit.Kind != state.LimitInstances {
				sh.verdicts = append(sh.verdicts, s.verdictOfNeed(step, n))
			}
			// A pool that has room now may run out, and only the filter would see that.
			if n.Limit.Class == state.DiskGB && s.pooled {
				sh.plain = false
			}
			if n.Limit.Kind != state.LimitIOOps {
				need(dimension{limit: n.Limit}, n.Amount, step.Name)
			}
		}
	}
	if devices := sh.takesOf(dimension{devices: true}); devices > 0 {
		need(dimension{devices: true}, devices, "")
	}
	return sh
}

// noteChanging takes a step whose verdict on a node can change with the moves.
func (sh *shape) noteChanging(step *rules.Step) {
	switch {
	case step.Name == "ServerGroupAffinityFilter" || step.Name == "ServerGroupAntiAffinityFilter":
	case step.Name == "NUMATopologyFilter" || step.Name == "PciPassthroughFilter":
		sh.orderMatters = true
	case countsDisk(step): // room in a storage pool
		sh.plain = false
	default:
		sh.plain, sh.orderMatters = false, true
	}
}

// register completes a new shape.
func (s *search) register(key string, sh *shape) {
	sh.id = len(s.shapes)
	for d, dim := range s.dimensions {
		sh.takes[d] = sh.takesOf(dim)
		sh.size += share(sh.takes[d], max(1, s.total[d]))
	}
	s.shapes[key] = sh
}

// shapeOfMove adds up the own shapes of an instance's residents, and adds the rules that a move must keep.
func (s *search) shapeOfMove(inst *instance) *shape {
	required, preferred := s.ruleVerdicts(inst)
	key := appendVerdicts([]byte{'m'}, required)
	if preferred != nil {
		key = binary.AppendVarint(key, -int64(preferred.id))
	}
	key = append(key, 0)
	for _, r := range inst.residents {
		key = binary.AppendUvarint(key, uint64(r.own.id))
	}
	if known := s.shapes[string(key)]; known != nil {
		return known
	}
	sh := &shape{plain: len(inst.residents) == 1}
	for _, r := range inst.residents {
		sh.include(r.own)
	}
	sh.verdicts = append(sh.verdicts, required...)
	sh.class = s.classOf(sh.verdicts)
	if preferred != nil {
		if best := s.classOf(append(slices.Clip(sh.verdicts), preferred)); best != sh.class {
			sh.bestClass = best
		}
	}
	s.register(string(key), sh)
	return sh
}

// include adds all that another shape asks for.
func (sh *shape) include(part *shape) {
	sh.demand = append(sh.demand, part.demand...)
	// This amount stands for the part's place among a node's instances.
	sh.demand = append(sh.demand, state.Amount{Class: headClass, N: 1})
	sh.guests = append(sh.guests, part.guests...)
	sh.verdicts = append(sh.verdicts, part.verdicts...)
	sh.needs.add(&part.needs, 1)
	for d, filter := range part.neededBy {
		if filter != "" {
			sh.neededBy[d] = filter
		}
	}
	sh.plain = sh.plain && part.plain
	sh.orderMatters = sh.orderMatters || part.orderMatters
}

// headClass is no resource class, since those are in capitals.
const headClass = "instances"

func (sh *shape) takesOf(dim dimension) (n int64) {
	switch {
	case dim.devices:
		for _, guest := range sh.guests {
			for _, request := range guest.Devices {
				n += request.Count
			}
		}
		return n
	case dim.limit.Kind == state.LimitInstances:
		return max(1, sh.wants(headClass))
	default:
		return sh.wants(dim.limit.Class)
	}
}

func (sh *shape) wants(class string) (n int64) {
	for _, amount := range sh.demand {
		if amount.Class == class {
			n += amount.N
		}
	}
	return n
}
