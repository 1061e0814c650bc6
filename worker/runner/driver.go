// Package runner carries plans out. It reads the fleet, plans, starts the moves whose
// predecessors are done, watches them, and plans again until the goal is reached or nothing more can be done.
//
// Core makes every decision and does no I/O: it is told how its last action went, and answers with the
// next one. Runner performs those actions through the interfaces in this file. The packages below this
// one implement them for real, and the simulation in the tests makes them up.
package runner

import (
	"context"
	"errors"
	"time"

	"github.com/novasched/novasched/messages"
)

// Site is the authority on a fleet: a deployment, or an OpenStack cloud.
type Site interface {
	// Hosts says how some hosts stand. It leaves out those that it does not know.
	Hosts(ctx context.Context, names []string) (map[string]Host, error)
	// Locate says where the fleet shows an instance.
	Locate(ctx context.Context, instanceID string) (Place, error)
	// SetService disables, enables or forces down a host.
	SetService(ctx context.Context, update messages.UpdateService) error
	// Claim takes room for the move on its target, until after its deadline, and fills in what the instance gets there.
	Claim(ctx context.Context, move *Move) error
	// Release ends the move's claim, if it has one.
	Release(ctx context.Context, move Move) error
}

// Driver makes moves. A move must outlive the process that has started it, and
// every method must work on a move that another process has started.
type Driver interface {
	// Prepare checks that the move can be made, and changes nothing. It may fill in the move's Note.
	Prepare(ctx context.Context, move *Move) error
	// Start returns as soon as the move is under way.
	Start(ctx context.Context, move Move) error
	// Follow says how the move stands, and takes any step that it needs from its caller, such as a confirmation.
	Follow(ctx context.Context, move Move) (Progress, error)
	// Abort asks for the move to end with the instance where it runs. It is repeated until Follow shows an end.
	Abort(ctx context.Context, move Move) error
	// CleanUp removes what a move that has ended, well or badly, leaves behind.
	CleanUp(ctx context.Context, move Move) error
}

// Commands runs the operator's commands for hosts. Like moves, they outlive the process that has started them.
type Commands interface {
	// Start runs the command, unless it is running already.
	Start(command Command) error
	Follow(command Command) (Progress, error)
	Abort(command Command) error
}

// Command is one of the operator's commands, for one host.
type Command struct {
	Role Role
	Host string
}

// Role says what a command is for.
type Role string

// The roles.
const (
	// HostCommand does the maintenance of a host that is empty.
	HostCommand Role = "host"
	// FenceCommand makes sure that a host is off.
	FenceCommand Role = "fence"
)

// Sites and drivers wrap these errors. After any other error the runner tries again for a while.
var (
	// ErrRefused says that a move has not begun, because its target does not take the instance.
	ErrRefused = errors.New("the target refuses it")
	// ErrOutdated says that a move has not begun, because the instance is no longer as the plan found it.
	ErrOutdated = errors.New("it has changed since the plan was made")
	// ErrImmovable says that the driver cannot move the instance to any target.
	ErrImmovable = errors.New("it cannot be moved")
	// ErrDenied says that the operator's account may not do this, so that trying again is of no use.
	ErrDenied = errors.New("access is denied")
)

// Host is how a host's service stands.
type Host struct {
	Up             bool
	Disabled       bool
	DisabledReason string
	ForcedDown     bool
	// Heartbeat is the time of the last heartbeat, by any clock. The runner only looks whether it changes.
	Heartbeat time.Time
}

// Place is where the fleet shows an instance.
type Place struct {
	// Hosts lists the hosts that have it. A pending claim does not count.
	Hosts []string
	// InError says that the instance is in the state error.
	InError bool
	// Deleted says that its owner has deleted it. A site that cannot tell that from its absence leaves this false.
	Deleted bool
}

// Progress is how a move or a command stands.
type Progress struct {
	Phase Phase
	// Reason says why it has failed.
	Reason string
}

// Phase is the part of its life that a move or a command is in.
type Phase int

// The phases.
const (
	Running Phase = iota
	// NotStarted means that there is no trace of it.
	NotStarted
	Succeeded
	Failed
	// CutShort means that it was ended from outside, so that nobody knows how far it got.
	CutShort
)
