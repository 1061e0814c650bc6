package index

import (
	"encoding/binary"
	"slices"

	"github.com/novasched/novasched/worker/internal/bitmap"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// Requests choose the keys, so the caches are emptied when they grow past these.
const (
	maxKeyedBytes = 32 << 20
	maxClasses    = 1024
)

// class is a set of nodes that pass all the static steps of some requests.
// Requests with different keys share one if the same nodes pass.
type class struct {
	members bitmap.Set
	hash    uint64
	// confirmed is the end of the log of moves when a request last had just these members.
	confirmed int
	// grove holds its trees under the plain view. Any other view keeps them itself.
	grove grove
}

// verdicts is the nodes that pass one filter under one key.
type verdicts struct {
	passed bitmap.Set
	// mark is how far into the log of moves they are right, or -1 if none of them is.
	mark int
}

// selection is the class that a request last had, and the end of the log of moves at that time.
type selection struct {
	class *class
	mark  int
}

// classCache remembers which nodes pass static steps. Anything in it can be dropped and found again.
type classCache struct {
	byStep     map[string]*verdicts
	byRequest  map[string]selection
	keyedBytes int
	byMembers  map[uint64]*class

	key, stepKey []byte
	scratch      bitmap.Set
	kindVerdicts []int8
}

func appendKey(key []byte, s *rules.Step) []byte {
	key = binary.AppendVarint(key, int64(s.ID))
	key = binary.AppendUvarint(key, uint64(len(s.Key)))
	return append(key, s.Key...)
}

func (ix *Index) trimCaches() {
	c := &ix.classes
	if c.byMembers == nil || len(c.byMembers) > maxClasses {
		ix.dropTrees()
		c.byMembers, c.byStep = map[uint64]*class{}, nil
	}
	if c.byStep == nil || c.keyedBytes > maxKeyedBytes {
		c.byStep = map[string]*verdicts{}
		c.byRequest = map[string]selection{}
		c.keyedBytes = 0
	}
}

// classOf finds the nodes that pass a request's static steps. It returns nil if the request's budget ran out.
func (ix *Index) classOf(p *rules.Prepared) *class {
	ix.trimCaches()
	c := &ix.classes
	c.key = c.key[:0]
	for s := range p.Checks {
		if s.Static() {
			c.key = appendKey(c.key, s)
		}
	}
	last, known := c.byRequest[string(c.key)]
	if known && last.mark == ix.moved.end() {
		return last.class
	}
	if !known {
		c.keyedBytes += len(c.key) + 64
	}
	c.scratch = append(c.scratch[:0], ix.present...)
	for s := range p.Checks {
		if s.Static() {
			c.scratch.Intersect(ix.verdicts(p, s))
		}
	}
	if p.Exhausted() {
		return nil
	}
	found := ix.intern(c.scratch, last.class)
	c.byRequest[string(c.key)] = selection{class: found, mark: ix.moved.end()}
	return found
}

// intern returns the class with these members. If there is none, a node has usually just joined or
// left the class that the request had before. That class then takes the new members, and so keeps its
// trees. It is left alone if another request has found it right since the last move, for that one needs it as it is.
func (ix *Index) intern(members bitmap.Set, former *class) *class {
	var hash uint64
	for _, word := range members {
		hash = (hash ^ word) * 0x9e3779b97f4a7c15
		hash ^= hash >> 29
	}
	byMembers := ix.classes.byMembers
	c := byMembers[hash]
	switch {
	case c != nil && slices.Equal(c.members, members):
	case former != nil && former.confirmed != ix.moved.end():
		c = former
		if byMembers[c.hash] == c {
			delete(byMembers, c.hash)
		}
		for _, t := range ix.trees {
			if t.class == c {
				t.membersChanging(members)
			}
		}
		copy(c.members, members)
	default:
		c = &class{members: slices.Clone(members)}
	}
	c.hash = hash
	c.confirmed = ix.moved.end()
	byMembers[hash] = c
	return c
}

// verdicts returns the nodes that pass a static step. The caller must not change them.
func (ix *Index) verdicts(p *rules.Prepared, s *rules.Step) bitmap.Set {
	c := &ix.classes
	if c.byStep == nil {
		ix.trimCaches()
	}
	c.stepKey = appendKey(c.stepKey[:0], s)
	v := c.byStep[string(c.stepKey)]
	if v == nil {
		v = &verdicts{passed: make(bitmap.Set, len(ix.present)), mark: -1}
		c.byStep[string(c.stepKey)] = v
		c.keyedBytes += len(c.stepKey) + 8*len(v.passed) + 96
	}
	if moved, recent := ix.moved.since(v.mark); recent && len(moved) < len(ix.nodes) {
		for _, pos := range moved {
			h := ix.nodes[pos]
			v.passed.Put(int(pos), h != nil && p.Passes(s, h))
		}
	} else {
		ix.judgeAll(p, s, v.passed)
	}
	v.mark = ix.moved.end()
	if p.Exhausted() {
		v.mark = -1
	}
	return v.passed
}

// judgeAll runs a static step on every node, or on one node of each kind if that is all it reads.
func (ix *Index) judgeAll(p *rules.Prepared, s *rules.Step, passed bitmap.Set) {
	const unknown, fails, passes = 0, 2, 3
	byKind := append(ix.classes.kindVerdicts[:0], make([]int8, len(ix.kindIDs))...)
	ix.classes.kindVerdicts = byKind
	for i := range passed {
		var word uint64
		for pos := i << 6; pos < min(i<<6+64, len(ix.nodes)); pos++ {
			verdict := byKind[ix.kinds[pos]]
			if verdict == unknown && ix.nodes[pos] != nil {
				verdict = fails
				if p.Passes(s, ix.nodes[pos]) {
					verdict = passes
				}
				if s.Reads == filters.ReadsKind {
					byKind[ix.kinds[pos]] = verdict
				}
			}
			word |= uint64(verdict&1) << (pos & 63)
		}
		passed[i] = word
	}
}
