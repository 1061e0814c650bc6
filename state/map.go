// Package state holds the host_state_map: nodes, services, aggregates and
// claims, as a pure fold of the journal. It reads no clock, configuration or
// random source. Nothing in it is safe for concurrent use, except Snapshot.
//
// Filters and weighers read a HostState and a Census. docs/plugins.md lists the names that they can rely on.
package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
)

// HostStateMap is everything that the journal says of a fleet.
type HostStateMap struct {
	format int
	seq    uint64
	stamp  int64 // the last record's time, in Unix nanoseconds
	clock  int64 // the sum of the forward gaps between stamps, from the first

	hosts      map[string]*host
	nodeCount  int
	nodeSlots  int
	sorted     []*HostState // nil after a node came or went
	profiles   map[string]*profile
	aggregates map[string]*aggregate
	configs    map[uint64]*storedConfig
	writers    map[string]writer
	sweptAt    int64

	mirroredNodes int64

	sortedAggregates []*messages.Aggregate // nil after a change
	aggregateChanges uint64

	instances set[*instance]
	ahead     readAhead
	absentees absentees
	groups    map[string]*group
	// leavers holds, by a group's uuid, the instances that are in that group again if their move fails.
	leavers  map[string]map[*instance]struct{}
	pending  claimHeap
	serial   uint64 // of the last claim
	requests set[*request]
	ended    []endedRequest // oldest first

	refusals recentRefusals

	reservations reservations
	pools        map[string]*pool
	// scattered holds the instances that are listed and also have a claim, a second listing or a leftover.
	// copiesCounted says that each pool knows how much of its usage counts one of them twice.
	scattered     map[*instance]struct{}
	copiesCounted bool

	changes       []madeChange // oldest first
	changeDigests map[uint64]struct{}

	// These totals are held against the limits of bounds.go, and overLimits counts what those refused.
	hostsWithNodes, reportBytes, aggregateBytes int64
	overLimits                                  map[string]int64

	undo         []undoStep
	credit       *credit
	watchers     []*Watcher
	onClaimEnd   func(ClaimEnd)
	outcomes     []Outcome
	scratch      []byte
	descriptions descriptionTable
	// lastExtras is how many instances had extras in the last snapshot, so that the next seldom grows its list.
	lastExtras int
}

// New returns the state of an empty journal. It is in format 1 until it folds a batch of a later format.
func New() *HostStateMap { return NewInFormat(1) }

// NewInFormat returns an empty state that follows the rules of a format from the start.
func NewInFormat(format int) *HostStateMap {
	m := &HostStateMap{
		leavers:       map[string]map[*instance]struct{}{},
		reservations:  reservations{byName: map[string]*Reservation{}, byProject: map[string][]*Reservation{}},
		pools:         map[string]*pool{},
		scattered:     map[*instance]struct{}{},
		hosts:         map[string]*host{},
		profiles:      map[string]*profile{},
		aggregates:    map[string]*aggregate{},
		configs:       map[uint64]*storedConfig{},
		writers:       map[string]writer{},
		groups:        map[string]*group{},
		changeDigests: map[uint64]struct{}{},
		overLimits:    map[string]int64{},
	}
	m.raiseFormat(format)
	return m
}

// Seq is the sequence of the last record folded.
func (m *HostStateMap) Seq() uint64 { return m.seq }

// Time is the timestamp of the last record folded.
func (m *HostStateMap) Time() time.Time { return time.Unix(0, m.stamp).UTC() }

// Clock is the fold's own time, in nanoseconds. It never goes back.
func (m *HostStateMap) Clock() int64 { return m.clock }

// Len counts the nodes.
func (m *HostStateMap) Len() int { return m.nodeCount }

// Nodes lists the nodes by host, then node. The caller must not change the slice.
func (m *HostStateMap) Nodes() []*HostState {
	if m.sorted == nil {
		hosts := slices.SortedFunc(maps.Values(m.hosts), func(a, b *host) int { return strings.Compare(a.name, b.name) })
		m.sorted = make([]*HostState, 0, m.nodeCount)
		for _, h := range hosts {
			m.sorted = append(m.sorted, h.nodes...)
		}
	}
	return m.sorted
}

// NodesOf lists a host's nodes by name. The caller must not change the slice.
func (m *HostStateMap) NodesOf(host string) []*HostState {
	if h := m.hosts[host]; h != nil {
		return h.nodes
	}
	return nil
}

// Node returns one node, or nil.
func (m *HostStateMap) Node(host, node string) *HostState {
	nodes := m.NodesOf(host)
	if i, found := searchNode(nodes, node); found {
		return nodes[i]
	}
	return nil
}

func searchNode(nodes []*HostState, name string) (int, bool) {
	return slices.BinarySearchFunc(nodes, name, func(h *HostState, name string) int { return strings.Compare(h.Node(), name) })
}

// Compare orders nodes by host, then node, bytewise.
func Compare(a, b *HostState) int {
	return cmp.Or(strings.Compare(a.Host(), b.Host()), strings.Compare(a.Node(), b.Node()))
}
