package planner

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// proof shows that no plan can place all that is wanted. Its text is empty if there is none.
type proof struct {
	text string
	// alone says that not even one instance of the shape fits, whatever the others do.
	alone bool
}

// prover looks for proofs by counting. Each of its bounds errs on the side of
// room, so it may miss a proof but never finds a false one. If bystanders may
// move, a bound holds for every way of moving them.
type prover struct {
	*search
	// wanted counts, by shape, the instances that need a place.
	wanted         map[*shape]int64
	proofs         map[*shape]proof
	confinedCounts map[*class]map[*shape]int64
	// needed caches, by class, what the instances that are confined to it need together.
	needed map[*class]vector
	// closedSpace caches the space of each class's closed nodes.
	closedSpace map[*class]vector
	groups      map[groupShape]string
	// work is what is left of the budget for counting. Where every instance has a size of its own, counting for each would take too long.
	work int
}

type groupShape struct {
	group string
	shape *shape
}

func (s *search) newProver(movers []*instance) *prover {
	p := &prover{
		search: s, wanted: map[*shape]int64{}, proofs: map[*shape]proof{},
		confinedCounts: map[*class]map[*shape]int64{}, needed: map[*class]vector{}, closedSpace: map[*class]vector{},
		work:   100_000 + 32*len(s.nodes),
		groups: map[groupShape]string{},
	}
	for _, inst := range movers {
		p.wanted[inst.shape]++
	}
	return p
}

// of looks for a proof about a shape. Nothing may have been moved when it is first asked for that shape.
func (p *prover) of(sh *shape) proof {
	found, known := p.proofs[sh]
	if known {
		return found
	}
	if sh.class.members.Shared(p.open) == 0 {
		found = proof{text: "no move changes that", alone: true}
	} else if p.work > 0 {
		found = p.byCount(sh)
	}
	if found.text == "" {
		found.text = p.byVolume(sh, sh.class, "those nodes")
	}
	if found.text == "" {
		found.text = p.byVolume(sh, p.classOf(nil), "the remaining nodes")
	}
	p.proofs[sh] = found
	return found
}

// known returns the text of a proof that was found for an instance's shape, or of one about its group.
func (p *prover) known(inst *instance) string {
	if text := p.proofs[inst.shape].text; text != "" {
		return text
	}
	return p.ofGroup(inst)
}

// yielding lists the instances that could leave an open node.
func (p *prover) yielding(n *node) (instances []*instance) {
	if p.bystanders {
		for _, inst := range p.nativesOf(n) {
			if p.movable(inst) {
				instances = append(instances, inst)
			}
		}
	}
	return instances
}

// space is the room that a node would have if all had left that can.
func (p *prover) space(n *node) (room vector) {
	yielding := p.yielding(n)
	for d := range room {
		room[d] = max(0, n.free[d])
	}
	for _, inst := range yielding {
		room.add(&inst.shape.takes, 1)
	}
	return room
}

// confinedTo counts, by shape, the instances that must end up on a class's open nodes and that could move.
func (p *prover) confinedTo(c *class) map[*shape]int64 {
	if p.confinedCounts[c] != nil {
		return p.confinedCounts[c]
	}
	counts := map[*shape]int64{}
	for sh, count := range p.wanted {
		counts[sh] = count
	}
	for i := 0; p.bystanders && i < len(p.nodes); i++ {
		if c.members.Has(i) && p.open.Has(i) {
			for _, inst := range p.yielding(p.nodes[i]) {
				counts[inst.shape]++
			}
		}
	}
	for sh := range counts {
		// An instance that qualifies nowhere is stuck for its own reason, and proves nothing about the others.
		if !p.staysInside(sh.class, c) || p.wanted[sh] > 0 && sh.class.members.Shared(p.open) == 0 {
			delete(counts, sh)
		}
	}
	p.confinedCounts[c] = counts
	return counts
}

// bar is a size to count by: the needs, and the hardware of guest if that is not nil.
type bar struct {
	class *class
	needs vector
	guest *shape
}

// byCount compares the instances of at least some size with the places for them. It
// tries the shape's own size, and then in each dimension some of the next smaller ones.
func (p *prover) byCount(sh *shape) proof {
	own := bar{class: sh.class, needs: sh.needs}
	if len(sh.guests) == 1 {
		own.guest = sh
	}
	switch count, slots := p.count(own); {
	case count > slots && slots == 0 && p.bystanders:
		return proof{text: "it would fit on none of them even if all instances left that can", alone: true}
	case count > slots && slots == 0:
		return proof{text: "it fits on none of them even before any other instance arrives", alone: true}
	case count > slots:
		return p.tooMany(count, slots, "this size")
	}
	const tries = 4
	for d, need := range sh.needs {
		var amounts []int64
		for other := range p.confinedTo(sh.class) {
			if amount := other.needs[d]; amount > 0 && amount <= need {
				amounts = append(amounts, amount)
			}
		}
		slices.Sort(amounts)
		amounts = slices.Compact(amounts)
		for _, amount := range slices.Backward(amounts[max(0, len(amounts)-tries):]) {
			lower := bar{class: sh.class}
			lower.needs[d] = amount
			if count, slots := p.count(lower); count > slots {
				return p.tooMany(count, slots, fmt.Sprint(amount, " ", p.dimensions[d].unit()))
			}
		}
	}
	return proof{}
}

func (p *prover) tooMany(count, slots int64, size string) proof {
	if p.bystanders {
		return proof{text: fmt.Sprintf("however instances move, those nodes can hold %d of %s or more, and would have to hold %d", slots, size, count)}
	}
	return proof{text: fmt.Sprintf("those nodes have room for %d of %s or more, and %d need it", slots, size, count)}
}

// count returns how many instances that reach a bar are confined to its class, and for how many there are places.
func (p *prover) count(b bar) (instances, slots int64) {
	p.work -= len(p.confinedTo(b.class)) + len(p.closed)
	for other, n := range p.confinedTo(b.class) {
		if other == b.guest || b.guest == nil && other.needs.covers(&b.needs) {
			instances += n
		}
	}
	// The sum over the whole class is kept, so that checking every host's failure does not add it up for each.
	slots, known := p.slots[b]
	if !known {
		p.work -= len(p.nodes)
		for _, n := range p.nodes {
			if b.class.members.Has(n.index) {
				slots += p.slotsOn(n, &b)
			}
		}
		p.slots[b] = slots
	}
	for _, n := range p.closed {
		if b.class.members.Has(n.index) {
			slots -= p.slotsOn(n, &b)
		}
	}
	return instances, slots
}

// slotsOn bounds how many instances that reach a bar a node can hold, beside those that cannot leave it.
func (p *prover) slotsOn(n *node, b *bar) int64 {
	room, slots := p.space(n), int64(messages.MaxCount)
	for d, need := range b.needs {
		if need > 0 {
			slots = min(slots, room[d]/need)
		}
	}
	if slots == 0 || b.guest == nil {
		return slots
	}
	mark, present := len(p.trail), int64(0)
	defer p.rollBack(mark)
	for _, inst := range p.yielding(n) {
		if inst.shape.guests == nil {
			continue
		}
		if inst.held == nil || len(inst.residents) > 1 && slices.Contains(inst.held, nil) {
			return slots // nobody knows what it would free
		}
		p.lift(inst)
		if slices.Contains(inst.shape.guests, b.guest.guests[0]) {
			present++
		}
	}
	if n.Hardware().Fits(b.guest.guests[0]) {
		return slots
	}
	return present
}

// byVolume compares what the instances that are confined to a class need with what its nodes have.
func (p *prover) byVolume(sh *shape, c *class, which string) string {
	needed, known := p.needed[c]
	if !known {
		for other, count := range p.confinedTo(c) {
			needed.add(&other.needs, count)
		}
		p.needed[c] = needed
	}
	if c.spaceDimensions != len(p.dimensions) {
		c.space, c.spaceDimensions = vector{}, len(p.dimensions)
		for _, n := range p.nodes {
			if c.members.Has(n.index) {
				c.space.add(new(p.space(n)), 1)
			}
		}
	}
	lost, known := p.closedSpace[c]
	for i := 0; !known && i < len(p.closed); i++ {
		if n := p.closed[i]; c.members.Has(n.index) {
			lost.add(new(p.space(n)), 1)
		}
	}
	p.closedSpace[c] = lost
	room := c.space
	room.add(&lost, -1)
	for d := range c.spaceDimensions {
		if sh.needs[d] > 0 && needed[d] > room[d] {
			return fmt.Sprintf("%s are %d %s short of what all the instances need that have no other place", which, needed[d]-room[d], p.dimensions[d].unit())
		}
	}
	return ""
}

func (d dimension) unit() string {
	switch {
	case d.devices:
		return "PCI devices"
	case d.limit.Kind == state.LimitInstances:
		return "instances"
	}
	return unitOf(d.limit.Class)
}

func unitOf(class string) string {
	switch class {
	case state.MemoryMB:
		return "MB of RAM"
	case state.DiskGB:
		return "GB of disk"
	}
	return class
}
