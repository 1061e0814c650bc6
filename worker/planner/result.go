package planner

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// Plan is the moves towards a goal, and what stands in its way. docs/planning.md describes its JSON.
type Plan struct {
	Goal    Goal `json:"goal"`
	Reached bool `json:"reached"`
	// Summary gives the outcome in a sentence or two.
	Summary string `json:"summary"`
	// Moves come in an order that works. Those of a rolling plan are the moves of all its Waves in a row.
	Moves []Move  `json:"moves"`
	Waves []Wave  `json:"waves,omitzero"`
	Stuck []Stuck `json:"stuck"`
	// Hosts lists the hosts that are to be empty, and Emptied those of them that hold nothing afterwards.
	Hosts   []string `json:"hosts,omitempty"`
	Emptied []string `json:"emptied,omitempty"`
	// Selections say where the scheduler puts the request of make-room after the moves.
	Selections []messages.Selection `json:"selections,omitempty"`

	Before Measures `json:"before"`
	After  Measures `json:"after"`
	// Nodes holds, by name, the nodes that change or that the goal is about.
	Nodes    []NodeChange `json:"nodes"`
	Warnings []string     `json:"warnings,omitempty"`

	// disabled holds those of the Hosts that are disabled already.
	disabled map[string]bool
}

// Wave is some hosts that are maintained at the same time, and the moves that empty them.
// It begins once the hosts of the wave before are in service again.
type Wave struct {
	Hosts []string `json:"hosts"`
	Moves []Move   `json:"moves"`
}

// Kind says how a move is made.
type Kind string

// The kinds of move.
const (
	// Live means that the instance migrates while it runs.
	Live Kind = "live"
	// Cold means that the instance is stopped while it moves.
	Cold Kind = "cold"
	// Restart means that its source is lost, so it is started anew on the target.
	Restart Kind = "restart"
)

// Move takes an instance from one node to another.
type Move struct {
	InstanceUUID string                 `json:"instance_uuid"`
	Name         string                 `json:"name,omitempty"`
	VCPUs        int64                  `json:"vcpus"`
	MemoryMB     int64                  `json:"memory_mb"`
	From         messages.NodeName      `json:"from"`
	To           messages.NodeName      `json:"to"`
	FromZone     string                 `json:"from_zone"`
	ToZone       string                 `json:"to_zone"`
	Kind         Kind                   `json:"kind"`
	State        messages.InstanceState `json:"state,omitempty"`
	// After holds the indexes, in the list that this move is in, of the moves that must be over before it starts.
	After []int `json:"after"`
	// WithGroup says that the instance's whole affinity group moves. A scheduler would refuse this move on its own.
	WithGroup bool `json:"with_group,omitempty"`
	// IsRestart and IsCold repeat the Kind, for programs that read these fields.
	IsRestart bool `json:"restart,omitempty"`
	IsCold    bool `json:"cold,omitempty"`
	// NUMA and PCI are the hardware that the instance would get.
	NUMA *messages.NUMAClaim `json:"numa,omitempty"`
	PCI  []messages.PCIClaim `json:"pci,omitempty"`
}

// Cause is the kind of reason for which an instance cannot go.
type Cause string

// The causes.
const (
	// NoFit means that no node takes the instance.
	NoFit Cause = "no_fit"
	// Fixed means that a rule keeps it where it is.
	Fixed Cause = "fixed"
	// Unknown means that it has no description, or not even an id.
	Unknown Cause = "unknown"
	// Busy means that it is being built, moved or resized.
	Busy Cause = "busy"
	// Invalid means that the scheduler would refuse a request with its description.
	Invalid Cause = "invalid"
)

// Stuck is an instance that cannot go.
type Stuck struct {
	// InstanceUUID is empty for instances that a node has but does not name. Count says how many the entry stands for.
	InstanceUUID string `json:"instance_uuid"`
	Name         string `json:"name,omitempty"`
	Host         string `json:"host,omitempty"`
	Node         string `json:"node,omitempty"`
	Count        int64  `json:"count"`
	Cause        Cause  `json:"cause"`
	Reason       string `json:"reason"`
	// Proven is set for NoFit if no plan reaches the goal. Otherwise the search gave up.
	Proven bool `json:"proven"`
	// Filter is what stands in its way most. If that counts a resource class, the instance needs Amount of Resource.
	Filter   string `json:"filter,omitempty"`
	Resource string `json:"resource,omitempty"`
	Amount   int64  `json:"amount,omitempty"`
}

// Measures describe the nodes that are up and enabled.
type Measures struct {
	// Imbalance is the standard deviation of RAM use plus that of vCPU use, each as a share of capacity.
	Imbalance float64 `json:"imbalance"`
	// HostsInUse counts the hosts that have an instance.
	HostsInUse int `json:"hosts_in_use"`
}

// NodeChange is a node before and after the moves.
type NodeChange struct {
	Host   string `json:"host"`
	Node   string `json:"node"`
	Before Load   `json:"before"`
	After  Load   `json:"after"`
}

// Load is what a node holds.
type Load struct {
	Instances int64 `json:"instances"`
	// Resources holds each class that the node has.
	Resources map[string]messages.ResourceUsage `json:"resources"`
}

func (s *search) loadOf(n *node) Load {
	return Load{Instances: n.NumInstances(), Resources: s.meter.Row(n.HostState).Detail.Resources}
}

// moves describes the trail, in which no instance may have two steps.
func (s *search) moves(restart bool) []Move {
	moves := make([]Move, len(s.trail))
	order := newPrecedence()
	for i, st := range s.trail {
		inst, flavor := st.instance, &st.instance.description.Flavor
		m := Move{
			InstanceUUID: inst.id, Name: inst.name, VCPUs: flavor.VCPUs, MemoryMB: flavor.MemoryMB,
			From: st.from.name(), To: st.to.name(), Kind: Live, After: order.add(i, inst, st.from, st.to),
			FromZone: s.meter.Zones(st.from.HostState)[0], ToZone: s.meter.Zones(st.to.HostState)[0],
		}
		if inst.held != nil {
			m.NUMA, m.PCI = inst.held.NUMA, inst.held.PCI
		}
		switch {
		case restart || !st.from.up:
			m.Kind, m.IsRestart = Restart, true
		case slices.ContainsFunc(m.PCI, func(c messages.PCIClaim) bool { return c.PhysicalNetwork == "" }):
			m.Kind, m.IsCold = Cold, true
		}
		moves[i] = m
	}
	return moves
}

// conclude fills in the moves of the trail and what they change, and undoes them. The nodes are those that the goal is about.
func (s *search) conclude(plan *Plan, nodes []*node) {
	plan.Moves = s.moves(plan.Goal == GoalFailure)
	plan.After = s.measures()
	plan.Warnings = append(plan.Warnings, doubts(s.trail)...)
	nodes = slices.Clone(nodes)
	for _, st := range s.trail {
		nodes = append(nodes, st.from, st.to)
	}
	sortNodes(nodes)
	nodes = slices.Compact(nodes)
	plan.Nodes = make([]NodeChange, len(nodes))
	for i, n := range nodes {
		plan.Nodes[i] = NodeChange{Host: n.Host(), Node: n.Node(), After: s.loadOf(n)}
	}
	s.rollBack(0)
	for i, n := range nodes {
		plan.Nodes[i].Before = s.loadOf(n)
	}
	plan.Before = s.measures()
	if plan.Stuck == nil {
		plan.Stuck = []Stuck{}
	}
}

// doubts names what the moves take on trust.
func doubts(moves []step) (warnings []string) {
	var bySize, unheld []string
	for _, st := range moves {
		inst := st.instance
		if inst.sizeOnly {
			bySize = append(bySize, inst.id)
		}
		if inst.shape.guest != nil && inst.originHeld == nil && !inst.leaving {
			unheld = append(unheld, inst.id)
		}
	}
	if bySize != nil {
		warnings = append(warnings, fmt.Sprintf("only the size is known of %s (%s), so the moves keep no zone, group or image; describe_instances adds those",
			plural(len(bySize), "moved instance"), some(bySize)))
	}
	return append(warnings, unheldWarning(unheld)...)
}

func unheldWarning(ids []string) []string {
	if ids == nil {
		return nil
	}
	return []string{fmt.Sprintf("the cells, CPUs and devices of %s (%s) are not known, so the plan does not count a move as freeing them",
		plural(len(ids), "instance"), some(ids))}
}

func some(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func (s *search) measures() (m Measures) {
	var spreads [2]spread
	last := ""
	for _, n := range s.nodes {
		if !n.inService() {
			continue
		}
		for d := range spreads {
			if n.capacity[d] > 0 {
				spreads[d].add(share(s.used(n, d), n.capacity[d]))
			}
		}
		if n.Host() != last && (n.NumInstances() > 0 || n.Inventory(state.VCPU).Used > n.Report().VCPUsReserved && n.Report().NumInstances == nil) {
			m.HostsInUse, last = m.HostsInUse+1, n.Host()
		}
	}
	m.Imbalance = spreads[memory].deviation() + spreads[vcpus].deviation()
	return m
}

// spread holds what the standard deviation of some shares follows from.
type spread struct{ count, sum, squares float64 }

func (s *spread) add(x float64) {
	s.count = s.count + 1
	s.sum = s.sum + x
	s.squares = s.squares + x*x
}

// shifted is the spread once one of the shares has gone from x to y.
func (s spread) shifted(x, y float64) spread {
	return spread{count: s.count, sum: s.sum + y - x, squares: s.squares + y*y - x*x}
}

func (s spread) deviation() float64 {
	// Rounding leaves a trace of variance among equal shares, and a root would magnify it.
	if mean := s.sum / s.count; s.count > 0 && s.squares/s.count-mean*mean > 1e-13 {
		return math.Sqrt(s.squares/s.count - mean*mean)
	}
	return 0
}

// Zones names the move's zone, or both if it crosses from one to another.
func (m Move) Zones() string {
	if m.FromZone == m.ToZone {
		return m.FromZone
	}
	return m.FromZone + " → " + m.ToZone
}

// How says in a few words how the move is made.
func (m Move) How() string {
	if m.WithGroup {
		return string(m.Kind) + ", with its group"
	}
	return string(m.Kind)
}

// Follows lists the moves that this one must follow, by their numbers in a table that counts from 1.
func (m Move) Follows() string {
	numbers := make([]string, len(m.After))
	for i, index := range m.After {
		numbers[i] = strconv.Itoa(index + 1)
	}
	return strings.Join(numbers, ",")
}
