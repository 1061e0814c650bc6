package scheduler

import "github.com/novasched/novasched/messages"

// count says how many nodes each filter leaves for a request's first instance.
func (ix *index) count(p *plan) []messages.FilterCount {
	ix.refresh()
	alive := append(bitmap(nil), ix.present...)
	for i := range p.narrowing {
		ix.apply(&p.narrowing[i], alive)
	}
	var counts []messages.FilterCount
	for i, left := 0, alive.count(); i < len(p.steps) && left > 0; i++ {
		ix.apply(&p.steps[i], alive)
		counts = append(counts, messages.FilterCount{Name: p.steps[i].name, Start: left, End: alive.count()})
		left = counts[i].End
	}
	return counts
}

func (ix *index) apply(s *step, alive bitmap) {
	if s.static() {
		alive.and(ix.verdicts(s))
	}
	needs, whole := ix.appendNeeds(nil, s)
	for i, word := range alive {
		for quarter := 0; quarter < 4 && len(needs) > 0; quarter++ {
			members := uint16(word >> (quarter * leafSize))
			alive[i] &^= uint64(members&^fitting(needs, 4*i+quarter, members)) << (quarter * leafSize)
		}
	}
	if !whole || s.Passes != nil && !s.static() {
		for pos := range alive.all {
			alive.set(pos, s.passes(ix.nodes[pos]))
		}
	}
}
