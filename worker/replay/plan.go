package replay

import "github.com/novasched/novasched/worker/planner"

// The planner's types. They serve only the commands and the console; programs read the JSON of novasched plan.
type (
	// Planner plans drains, failures, balancing, packing and room for a request.
	Planner = planner.Planner
	// Plan is the moves towards a goal, and what stands in its way.
	Plan = planner.Plan
	// Move takes an instance from one node to another.
	Move = planner.Move
	// Stuck is an instance that cannot go.
	Stuck = planner.Stuck
	// NodeChange is a node before and after a plan.
	NodeChange = planner.NodeChange
	// NodeLoad is what a node holds.
	NodeLoad = planner.Load
	// Failures says of each host, zone or failure domain whether its instances could restart elsewhere.
	Failures = planner.Failures
	// Failure is one case of Failures.
	Failure = planner.Failure
)

// NoMoveLimit lets Planner.Pack make any number of moves. It serves only the commands.
const NoMoveLimit = planner.NoLimit

// Planner returns a planner on the player's fleet, by the player's settings. While it plans it
// changes the fleet, and afterwards puts everything back. So the player must be the caller's
// own: one that is loaded, or a Fork of one that follows a journal. It serves only the commands and the console.
func (p *Player) Planner() (*Planner, error) {
	decider, err := p.schedulers.now()
	if err != nil {
		return nil, err
	}
	return planner.New(p.fleet, decider, p.Settings()), nil
}
