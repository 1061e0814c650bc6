package messages

import "slices"

// InstanceState says what an instance is doing, and so how it can be moved.
// In every state, an instance keeps its room and its place in its group.
type InstanceState string

// The states. An instance of which nobody has given one counts as running.
const (
	StateRunning   InstanceState = "running"
	StatePaused    InstanceState = "paused"
	StateStopped   InstanceState = "stopped"
	StateSuspended InstanceState = "suspended"
	StateError     InstanceState = "error"
	// StateBusy is that of an instance with a task under way, in a rescue, or with a resize that is not confirmed yet.
	StateBusy InstanceState = "busy"
)

var instanceStates = []InstanceState{StateRunning, StatePaused, StateStopped, StateSuspended, StateError, StateBusy}

// InstanceStates lists every state.
func InstanceStates() []InstanceState { return slices.Clone(instanceStates) }
