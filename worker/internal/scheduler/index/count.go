package index

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/bitmap"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// Count says how many nodes each filter leaves for a request's first instance.
func (ix *Index) Count(p *rules.Prepared) []messages.FilterCount {
	ix.refresh()
	alive := append(bitmap.Set(nil), ix.present...)
	for i := range p.Narrowing {
		ix.apply(p, &p.Narrowing[i], alive)
	}
	var counts []messages.FilterCount
	for i, left := 0, alive.Count(); i < len(p.Steps) && left > 0; i++ {
		ix.apply(p, &p.Steps[i], alive)
		counts = append(counts, messages.FilterCount{Name: p.Steps[i].Name, Start: left, End: alive.Count()})
		left = counts[i].End
	}
	return counts
}

// apply removes from alive the nodes that a step does not accept.
func (ix *Index) apply(p *rules.Prepared, s *rules.Step, alive bitmap.Set) {
	if s.Static() {
		alive.Intersect(ix.verdicts(p, s))
	}
	needs, whole := ix.appendNeeds(nil, s)
	for i, word := range alive {
		for quarter := 0; quarter < 4 && len(needs) > 0; quarter++ {
			members := uint16(word >> (quarter * leafSize))
			alive[i] &^= uint64(members&^fitting(needs, 4*i+quarter, members)) << (quarter * leafSize)
		}
	}
	if !whole || s.Passes != nil && !s.Static() {
		for pos := range alive.All {
			alive.Put(pos, p.Accepts(s, ix.nodes[pos]))
		}
	}
}
