package planner

import (
	"encoding/binary"
	"encoding/json"
	"math/bits"
	"slices"
	"strconv"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// shape is what instances have in common that take the same and qualify for the same nodes.
type shape struct {
	demand []state.Amount
	guest  *hardware.Guest
	// needs is the room that the filters ask for, and takes is what the instance then uses.
	needs, takes vector
	// size is the share that it takes of the fleet's room, so whatever is scarce counts most.
	size float64

	// orderMatters says that what else arrives on a host, and when, can decide whether it fits there.
	orderMatters bool

	verdicts []*verdict
	class    *class
}

// verdict holds the nodes that pass one test whose outcome no move can change.
type verdict struct {
	filter, resource string
	passes           bitmap
}

// class holds the nodes in service that pass all of a shape's verdicts.
type class struct {
	members   bitmap
	atoms     []*atom
	atomsSeen int
	// space caches the sum of prover.space over the members, in that many dimensions.
	space           vector
	spaceDimensions int
}

// shapeOf returns the error with which the scheduler would refuse the request as invalid.
func (s *search) shapeOf(r *messages.Request) (found *shape, err error) {
	err = s.scheduler.Inspect(r, func(plan *rules.Plan, _ state.Draft) {
		key := shapeKey(plan)
		found = s.shapes[string(key)]
		if found == nil {
			found = s.newShape(plan)
			s.shapes[string(key)] = found
		}
	})
	return found, err
}

func shapeKey(plan *rules.Plan) []byte {
	key := make([]byte, 0, 256)
	add := func(n int64, text string) {
		key = append(binary.AppendUvarint(binary.AppendVarint(key, n), uint64(len(text))), text...)
	}
	for step := range plan.Checks {
		if step.Static() {
			add(int64(step.ID), step.Key)
		}
		if len(step.Needs) > 0 {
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

func (s *search) newShape(plan *rules.Plan) *shape {
	sh := &shape{demand: plan.Spec.Demand, guest: plan.Spec.Guest}
	need := func(wanted dimension, amount int64) {
		if d := s.dimensionOf(wanted); d >= 0 {
			sh.needs[d] = amount
		}
	}
	for step := range plan.Checks {
		if step.Static() {
			sh.verdicts = append(sh.verdicts, s.verdictOfStep(step))
		}
		if step.Passes != nil && !step.Static() && !step.EnforcesGroup {
			sh.orderMatters = true
		}
		for _, n := range step.Needs {
			if n.Limit.Kind != state.LimitInstances {
				sh.verdicts = append(sh.verdicts, s.verdictOfNeed(step, n))
			}
			if n.Limit.Kind != state.LimitIOOps {
				need(dimension{limit: n.Limit}, n.Amount)
			}
		}
	}
	if devices := sh.takesOf(dimension{devices: true}); devices > 0 {
		need(dimension{devices: true}, devices)
	}
	for d, dim := range s.dimensions {
		sh.takes[d] = sh.takesOf(dim)
		sh.size += share(sh.takes[d], max(1, s.total[d]))
	}
	sh.class = s.classOf(sh.verdicts)
	return sh
}

func (sh *shape) takesOf(dim dimension) (n int64) {
	switch {
	case dim.devices && sh.guest != nil:
		for _, request := range sh.guest.Devices {
			n += request.Count
		}
	case dim.limit.Kind == state.LimitInstances:
		n = 1
	default:
		n = sh.wants(dim.limit.Class)
	}
	return n
}

func (sh *shape) wants(class string) int64 {
	for _, amount := range sh.demand {
		if amount.Class == class {
			return amount.N
		}
	}
	return 0
}

func (s *search) verdictOfStep(step *rules.Step) *verdict {
	passes := step.Passes
	if step.Reads == filters.ReadsKind {
		known, passed := newBitmap(s.kinds), newBitmap(s.kinds)
		passes = func(h *state.HostState) bool {
			kind := s.nodeOf[h].kind
			if !known.has(kind) {
				known.set(kind, true)
				passed.set(kind, step.Passes(h))
			}
			return passed.has(kind)
		}
	}
	return s.verdict(strconv.Itoa(step.ID)+":"+step.Key, verdict{filter: step.Name}, passes)
}

// verdictOfNeed rules out the nodes that are too small for a need however empty they are.
// Moves run one after another and add no I/O operation, so a limit on those is settled too.
func (s *search) verdictOfNeed(step *rules.Step, need state.Need) *verdict {
	key := step.Name + ":" + need.Limit.Class + ":" + strconv.FormatInt(need.Amount, 10)
	return s.verdict(key, verdict{filter: step.Name, resource: need.Limit.Class}, func(h *state.HostState) bool {
		if need.Limit.Kind == state.LimitIOOps {
			return h.Room(need.Limit) >= need.Amount
		}
		return h.Inventory(need.Limit.Class).Total >= need.Amount
	})
}

func (s *search) verdict(key string, v verdict, passes func(*state.HostState) bool) *verdict {
	if s.verdicts[key] == nil {
		v.passes = newBitmap(len(s.nodes))
		for _, n := range s.nodes {
			v.passes.set(n.index, n.inService() && passes(n.HostState))
		}
		s.verdicts[key] = &v
	}
	return s.verdicts[key]
}

func (s *search) classOf(verdicts []*verdict) *class {
	members := slices.Clone(s.open)
	for _, n := range s.closed {
		members.set(n.index, true)
	}
	for _, v := range verdicts {
		members.intersect(v.passes)
	}
	key, _ := binary.Append(nil, binary.LittleEndian, []uint64(members)) // a slice of numbers always encodes
	c := s.classes[string(key)]
	if c == nil {
		c = &class{members: members}
		s.classes[string(key)] = c
		s.divide(members)
	}
	return c
}

// bitmap is a set of small numbers.
type bitmap []uint64

func newBitmap(size int) bitmap { return make(bitmap, (size+63)/64) }

func (b bitmap) has(i int) bool { return b[i/64]&(1<<(i%64)) != 0 }

func (b bitmap) set(i int, on bool) {
	b[i/64] &^= 1 << (i % 64)
	if on {
		b[i/64] |= 1 << (i % 64)
	}
}

func (b bitmap) intersect(other bitmap) {
	for i := range b {
		b[i] &= other[i]
	}
}

// shared counts the numbers that both sets hold.
func (b bitmap) shared(other bitmap) (count int) {
	for i := range b {
		count += bits.OnesCount64(b[i] & other[i])
	}
	return count
}

// first returns the least number of a set that is not empty.
func (b bitmap) first() int {
	i := slices.IndexFunc(b, func(word uint64) bool { return word != 0 })
	return 64*i + bits.TrailingZeros64(b[i])
}

// staysInside says whether every open node of the class is in outer too.
func (s *search) staysInside(c, outer *class) bool {
	for i, word := range c.members {
		if word&s.open[i]&^outer.members[i] != 0 {
			return false
		}
	}
	return true
}
