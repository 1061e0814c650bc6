package runner

import (
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
)

// Action is one thing that the core wants done. It is one of the types below.
type Action interface{ action() }

type (
	// Save stores the record, so that it survives the end of the process or of the machine.
	Save struct{ Record Record }
	// Look waits for Pause, and then sees how some hosts, moves and commands stand. Its event has a Sight.
	Look struct {
		Pause    time.Duration
		Hosts    []string
		Moves    []Move
		Commands []Command
	}
	// MakePlan reads the fleet and plans. Its event has a Plan.
	MakePlan struct{ Wish Wish }
	// SetService changes a host's service.
	SetService struct{ Update messages.UpdateService }
	// Claim claims the move's target, and has the driver prepare. Its event has the Move as they leave it.
	Claim struct{ Move Move }
	// StartMove starts a move that is claimed.
	StartMove struct{ Move Move }
	// AbortMove asks for a move to end.
	AbortMove struct{ Move Move }
	// CleanUp has the driver remove what a move has left.
	CleanUp struct{ Move Move }
	// Release ends a move's claim.
	Release struct{ Move Move }
	// StartCommand starts one of the operator's commands.
	StartCommand struct{ Command Command }
	// AbortCommand asks for one to end.
	AbortCommand struct{ Command Command }
	// Exit ends the run. The core must not be used afterwards.
	Exit struct{ Result Result }
)

func (Save) action()         {}
func (Look) action()         {}
func (MakePlan) action()     {}
func (SetService) action()   {}
func (Claim) action()        {}
func (StartMove) action()    {}
func (AbortMove) action()    {}
func (CleanUp) action()      {}
func (Release) action()      {}
func (StartCommand) action() {}
func (AbortCommand) action() {}
func (Exit) action()         {}

// Event says how an action went.
type Event struct {
	Err   error
	Sight *Sight
	Plan  *Plan
	Move  Move
}

// Sight is what a Look has seen.
type Sight struct {
	Hosts map[string]Host
	// Moves is keyed by each move's ID.
	Moves    map[string]MoveSight
	Commands map[Command]Progress
}

// MoveSight is what the driver and the fleet say of a move.
type MoveSight struct {
	Progress Progress
	// Place is read after the progress, and only once the move no longer runs.
	Place Place
	// Err says why the move could not be seen.
	Err error
}

// Wish is what a plan must respect beside its goal, because of what the run has done so far.
type Wish struct {
	// Hosts are those of the current wave that are still to be emptied. It is empty between waves.
	Hosts []string
	// Done lists the hosts that have had their turn, and Skipped those that will not get one.
	Done, Skipped []string
	// Keep lists the instances that must not move.
	Keep []string
	// MovesMade counts against the goal's limit on moves.
	MovesMade int
	// Avoid holds the hosts that must take no instance, and Forbidden the targets that single instances must not get.
	Avoid     map[string]bool
	Forbidden map[Pairing]bool
}

// Pairing is an instance with a target.
type Pairing struct{ InstanceID, Host string }

// Forbids says whether the instance must not go to the host.
func (w Wish) Forbids(instanceID, host string) bool {
	return w.Avoid[host] || w.Forbidden[Pairing{instanceID, host}]
}

// Plan is what is to be done next: the whole of a plan, or its first wave.
type Plan struct {
	// Whole is the plan as the planner gave it.
	Whole *planner.Plan
	// Chosen lists the hosts that the whole task is about.
	Chosen []string
	// DisabledFor holds the reason of each of those that is disabled.
	DisabledFor map[string]string
	// Hosts are to be empty after the Moves.
	Hosts []string
	Moves []planner.Move
	// Reached says that the moves reach the goal. Otherwise Stuck says why not.
	Reached bool
	Stuck   []planner.Stuck
	// Obstacles says, by instance, why some of the moves must not be made.
	Obstacles map[string]string
	// Later describes the waves that follow. It is nil in a plan that covers only the current wave.
	Later *Later
}

// Later counts the work that follows the current wave.
type Later struct{ Hosts, Waves, Moves int }
