package planner

import (
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
)

// Plan is the moves towards a goal, and what stands in its way. docs/plans.md describes its JSON.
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
	// Violations are the misplaced instances that a plan to mend has found.
	Violations []messages.Violation `json:"violations,omitempty"`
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
	// WrongState means that it is suspended, paused or in error, or that its host is down, so the operator must act first.
	WrongState Cause = "state"
	// Invalid means that the scheduler would refuse a request with its description.
	Invalid Cause = "invalid"
)

// causes lists every cause, with the words that count it in a summary.
var causes = []struct {
	cause Cause
	label string
}{
	{NoFit, "for which the search gave up"},
	{Fixed, "held by a rule"},
	{Unknown, "unknown"},
	{Busy, "being built, moved or resized"},
	{WrongState, "in a state that the operator must change"},
	{Invalid, "with an invalid description"},
}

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
