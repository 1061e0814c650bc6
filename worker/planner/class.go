package planner

import (
	"encoding/binary"
	"slices"

	"github.com/novasched/novasched/worker/internal/bitmap"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// catalog holds what a search has worked out about the nodes that instances qualify for.
type catalog struct {
	shapes   map[string]*shape
	verdicts map[verdictKey]*verdict
	// classes holds each class under its members, and classesByVerdicts under each list of verdicts that leads to it.
	classes, classesByVerdicts map[string]*class
	atoms                      []*atom
	// totals lists, in order, the amounts that nodes have of each resource class.
	totals map[string][]int64
	// domains holds the nodes of each value of an aggregate key.
	domains map[string][]bitmap.Set
	// slots caches, for the prover, how many instances of a size a whole class can hold.
	slots map[bar]int64
}

func newCatalog() catalog {
	return catalog{
		shapes: map[string]*shape{}, verdicts: map[verdictKey]*verdict{}, classes: map[string]*class{}, classesByVerdicts: map[string]*class{},
		totals: map[string][]int64{}, domains: map[string][]bitmap.Set{}, slots: map[bar]int64{},
	}
}

// verdict holds the nodes that pass one test whose outcome no move can change.
type verdict struct {
	id               int
	filter, resource string
	passes           bitmap.Set
	// why is set for a rule of the planner's own, and says why a node fails it. advice says how the user can lift the rule.
	why    func(*node) string
	advice string
}

type verdictKey struct {
	name, text string
	number     int64
}

// class holds the nodes in service that pass all of a shape's verdicts.
type class struct {
	members   bitmap.Set
	atoms     []*atom
	atomsSeen int
	// space caches the sum of prover.space over the members, in that many dimensions.
	space           vector
	spaceDimensions int
}

func (s *search) verdict(key verdictKey, v verdict, passes func(*node) bool) *verdict {
	if s.verdicts[key] == nil {
		v.id = len(s.verdicts) + 1
		v.passes = bitmap.New(len(s.nodes))
		for _, n := range s.nodes {
			v.passes.Put(n.index, n.inService() && passes(n))
		}
		s.verdicts[key] = &v
	}
	return s.verdicts[key]
}

// byKind runs a test only once for each kind of node.
func (s *search) byKind(passes func(*node) bool) func(*node) bool {
	known := bitmap.New(s.kinds)
	passed := bitmap.New(s.kinds)
	return func(n *node) bool {
		if !known.Has(n.kind) {
			known.Put(n.kind, true)
			passed.Put(n.kind, passes(n))
		}
		return passed.Has(n.kind)
	}
}

func (s *search) verdictOfStep(step *rules.Step) *verdict {
	passes := func(n *node) bool { return step.Passes(n.HostState) }
	if step.Reads == filters.ReadsKind {
		passes = s.byKind(passes)
	}
	return s.verdict(verdictKey{name: step.Name, text: "=" + step.Key}, verdict{filter: step.Name}, passes)
}

// verdictOfNeed rules out the nodes that are too small for a need however empty they are.
// A finished move adds no I/O operation, so a limit on those is settled too.
func (s *search) verdictOfNeed(step *rules.Step, need state.Need) *verdict {
	class := need.Limit.Class
	v := verdict{filter: step.Name, resource: class}
	if need.Limit.Kind == state.LimitIOOps {
		return s.verdict(verdictKey{name: step.Name, number: need.Amount}, v, func(n *node) bool { return n.Room(need.Limit) >= need.Amount })
	}
	if s.totals[class] == nil {
		for _, n := range s.nodes {
			s.totals[class] = append(s.totals[class], n.Inventory(class).Total)
		}
		slices.Sort(s.totals[class])
		s.totals[class] = slices.Compact(s.totals[class])
	}
	// All amounts between two sizes of node share a verdict, however many flavors there are.
	tooSmall, _ := slices.BinarySearch(s.totals[class], need.Amount)
	return s.verdict(verdictKey{name: step.Name, text: class, number: int64(tooSmall)}, v, func(n *node) bool {
		return n.Inventory(class).Total >= need.Amount || n.inPool(class)
	})
}

func appendVerdicts(key []byte, verdicts []*verdict) []byte {
	for _, v := range verdicts {
		key = binary.AppendVarint(key, int64(v.id))
	}
	return key
}

func (s *search) classOf(verdicts []*verdict) *class {
	list := string(appendVerdicts(nil, verdicts))
	if known := s.classesByVerdicts[list]; known != nil {
		return known
	}
	members := slices.Clone(s.inService)
	for _, v := range verdicts {
		members.Intersect(v.passes)
	}
	key, _ := binary.Append(nil, binary.LittleEndian, []uint64(members)) // a slice of numbers always encodes
	c := s.classes[string(key)]
	if c == nil {
		c = &class{members: members}
		s.classes[string(key)] = c
		s.divide(members)
	}
	s.classesByVerdicts[list] = c
	return c
}

// staysInside says whether every open node of the class is in outer too.
func (s *search) staysInside(c, outer *class) bool {
	for i := 0; c != outer && i < len(c.members); i++ {
		if c.members[i]&s.open[i]&^outer.members[i] != 0 {
			return false
		}
	}
	return true
}

// domainsFull says whether an instance's group has no place left in any failure domain that has an
// open node of its class. That spares a look at every node. It is false for a group without such domains.
func (s *search) domainsFull(inst *instance) bool {
	if inst.policy() != messages.AntiAffinity {
		return false
	}
	rule := inst.description.InstanceGroup.Rules
	if rule == nil || rule.SpreadBy == "" {
		return false
	}
	census := s.censusOf(inst.resident)
	for _, domain := range s.domainsOf(census) {
		example := s.nodes[domain.First()]
		hasPlace := census.InDomain(example.HostState) < census.MaxPerDomain() || inst.at != nil && domain.Has(inst.at.index)
		if hasPlace && domain.Meets(s.open, inst.shape.class.members) {
			return false
		}
	}
	return true
}

func (s *search) domainsOf(census *state.Census) []bitmap.Set {
	domains, known := s.domains[census.SpreadBy()]
	if known {
		return domains
	}
	byName := map[string]bitmap.Set{}
	for _, n := range s.nodes {
		name, found := census.Domain(n.HostState)
		if !found {
			continue
		}
		if byName[name] == nil {
			byName[name] = bitmap.New(len(s.nodes))
			domains = append(domains, byName[name])
		}
		byName[name].Put(n.index, true)
	}
	s.domains[census.SpreadBy()] = domains
	return domains
}
