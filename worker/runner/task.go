package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/planner"
)

// Task is a goal, with what the operator has allowed on the way to it.
type Task struct {
	planner.Task
	// CanFence says that there is a command to switch hosts off.
	CanFence bool
	// AllowDiskLoss lets an instance be restarted on a host that does not have its disk.
	AllowDiskLoss bool
}

// Fleet is a copy of the fleet that a task may plan on.
type Fleet interface {
	State() *state.HostStateMap
	Planner() (*planner.Planner, error)
}

// Plan plans what is left of the task.
func (t Task) Plan(ctx context.Context, fleet Fleet, wish Wish) (*Plan, error) {
	if len(t.Hosts) == 0 && t.Goal == planner.GoalRolling {
		for _, h := range fleet.State().Nodes() {
			t.Hosts = append(t.Hosts, h.Host())
		}
		t.Hosts = slices.Compact(t.Hosts)
	}
	task, gone := t.remainder(fleet.State(), wish)
	whole := &planner.Plan{Goal: task.Goal, Reached: true, Summary: "No host is left.", Moves: []planner.Move{}, Stuck: []planner.Stuck{}}
	// To the planner, a task without hosts is about the whole fleet.
	if len(task.Hosts) > 0 || !emptiesHosts(task.Goal) {
		p, err := fleet.Planner()
		if err != nil {
			return nil, err
		}
		whole, err = p.Plan(ctx, task)
		if err != nil {
			return nil, err
		}
	}
	plan := &Plan{Whole: whole, Chosen: t.Hosts, Moves: whole.Moves, Reached: whole.Reached && len(gone) == 0, Stuck: slices.Concat(whole.Stuck, gone)}
	switch {
	case task.Goal == planner.GoalRolling:
		plan.takeFirstWave()
	case task.Goal == planner.GoalPack:
		plan.Hosts = whole.Emptied
	case emptiesHosts(task.Goal):
		plan.Hosts = slices.Clone(task.Hosts)
		for _, stuck := range gone {
			plan.Hosts = append(plan.Hosts, stuck.Host)
		}
	}
	plan.DisabledFor = disabledReasons(fleet.State(), t.Hosts)
	plan.Obstacles = t.obstacles(fleet.State(), plan.Moves)
	// The rest of a packing is planned as a drain, which knows no limit on its moves.
	if t.Goal == planner.GoalPack && len(plan.Moves) > task.MaxMoves {
		for _, move := range plan.Moves[task.MaxMoves:] {
			plan.Obstacles[move.InstanceUUID] = "its move would be more than --max-moves allows"
		}
	}
	return plan, nil
}

func disabledReasons(fleet *state.HostStateMap, hosts []string) map[string]string {
	reasons := map[string]string{}
	for _, host := range hosts {
		if nodes := fleet.NodesOf(host); len(nodes) > 0 && nodes[0].Service().Disabled {
			reasons[host] = nodes[0].Service().DisabledReason
		}
	}
	return reasons
}

// emptiesHosts says whether a goal is to empty each of its task's hosts.
func emptiesHosts(goal planner.Goal) bool { return goal == planner.GoalRolling || goal.NeedsHosts() }

// remainder narrows the task to what has not been done. gone stands for the hosts to empty that the fleet no longer has.
func (t Task) remainder(fleet *state.HostStateMap, wish Wish) (task planner.Task, gone []planner.Stuck) {
	task = t.Task
	task.Done, task.Keep = wish.Done, wish.Keep
	task.MaxMoves = max(0, task.MaxMoves-wish.MovesMade)
	task.Forbidden = wish.Forbids
	if t.Goal == planner.GoalFailure && !t.AllowDiskLoss {
		task.Forbidden = t.alsoForbidOtherPools(fleet, wish.Forbids)
	}
	// Once hosts have been chosen and disabled, all that is left to do for them is a drain.
	if len(wish.Hosts) > 0 && t.Goal != planner.GoalDrain && t.Goal != planner.GoalFailure {
		task.Goal, task.Hosts = planner.GoalDrain, wish.Hosts
	}
	over := map[string]bool{}
	for _, host := range slices.Concat(wish.Done, wish.Skipped) {
		over[host] = true
	}
	hosts := slices.Compact(slices.Sorted(slices.Values(task.Hosts)))
	task.Hosts = nil
	for _, host := range hosts {
		switch {
		case !emptiesHosts(task.Goal) || !over[host] && len(fleet.NodesOf(host)) > 0:
			task.Hosts = append(task.Hosts, host)
		case !over[host]:
			gone = append(gone, planner.Stuck{Host: host, Cause: planner.Unknown, Reason: "the host is no longer in the fleet"})
		}
	}
	return task, gone
}

func (p *Plan) takeFirstWave() {
	p.Later = new(Later)
	for i, wave := range p.Whole.Waves {
		if i == 0 {
			p.Hosts, p.Moves = wave.Hosts, wave.Moves
			continue
		}
		p.Later.Hosts += len(wave.Hosts)
		p.Later.Waves++
		p.Later.Moves += len(wave.Moves)
	}
}

// alsoForbidOtherPools keeps an instance whose disk is in a shared pool to the hosts that have that pool.
func (t Task) alsoForbidOtherPools(fleet *state.HostStateMap, forbidden func(id, host string) bool) func(id, host string) bool {
	// The planner moves instances about on the fleet while it asks, so their pools are noted beforehand.
	pools := map[string]string{}
	for _, host := range t.Hosts {
		for _, h := range fleet.NodesOf(host) {
			for _, instance := range h.Instances() {
				if hasOwnDisk(instance) {
					pools[instance.ID] = h.Report().StoragePool
				}
			}
		}
	}
	return func(id, host string) bool {
		hasPool := func(h *state.HostState) bool { return h.Report().StoragePool == pools[id] }
		return forbidden(id, host) || pools[id] != "" && !slices.ContainsFunc(fleet.NodesOf(host), hasPool)
	}
}

// hasOwnDisk says whether an instance keeps data on its node's storage. With a flavor that has no disk, Nova makes one of the image's size.
func hasOwnDisk(instance state.Instance) bool {
	d := instance.Description
	return d != nil && (d.Flavor.EphemeralGB > 0 || !d.IsBFV && (d.Flavor.RootGB > 0 || d.Image != nil && d.Image.ID != ""))
}

// SharePool says whether two nodes keep their instances' disks on the same storage.
func SharePool(a, b *state.HostState) bool {
	return a.Report().StoragePool != "" && a.Report().StoragePool == b.Report().StoragePool
}

// obstacles finds the restarts that the operator has not made safe.
func (t Task) obstacles(fleet *state.HostStateMap, moves []planner.Move) map[string]string {
	obstacles := map[string]string{}
	for _, move := range moves {
		if !isRestart(move) {
			continue
		}
		source, target := fleet.Node(move.From.Host, move.From.Node), fleet.Node(move.To.Host, move.To.Node)
		instance, _ := fleet.Running(move.InstanceUUID)
		switch {
		case !t.CanFence && !source.Service().ForcedDown:
			obstacles[move.InstanceUUID] = notKnownOff(move.From.Host)
		case !t.AllowDiskLoss && hasOwnDisk(instance) && !SharePool(source, target):
			obstacles[move.InstanceUUID] = fmt.Sprintf("a restart would lose its disk, which is not known to be anywhere but on %s; --allow-disk-loss accepts that",
				move.From.Host)
		}
	}
	return obstacles
}

func notKnownOff(host string) string {
	return host + " is not known to be off; give --fence-command, or switch the host off and force it down"
}
