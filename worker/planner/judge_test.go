package planner_test

import (
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
)

// An ordering returns the moves in an order that keeps to their After.
type ordering func([]planner.Move) []planner.Move

func asListed(moves []planner.Move) []planner.Move { return moves }

// latestFirst always makes the last move that may start, so it differs from the list as much as it can.
func latestFirst(moves []planner.Move) (ordered []planner.Move) {
	made := make([]bool, len(moves))
	for len(ordered) < len(moves) {
		for i, move := range slices.Backward(moves) {
			if !made[i] && !slices.ContainsFunc(move.After, func(earlier int) bool { return !made[earlier] }) {
				made[i], ordered = true, append(ordered, move)
				break
			}
		}
	}
	return ordered
}

// carryOut judges and makes a plan's moves, and checks that the hosts are then as empty as it says.
func (m *model) carryOut(plan *planner.Plan, order ordering) {
	m.t.Helper()
	waves := plan.Waves
	if waves == nil {
		waves = []planner.Wave{{Hosts: plan.Emptied, Moves: plan.Moves}}
	}
	for _, wave := range waves {
		moved := map[string]bool{}
		for _, move := range order(wave.Moves) {
			if moved[move.InstanceUUID] && plan.Goal != planner.GoalBalance {
				m.t.Fatalf("%s moves twice", move.InstanceUUID)
			}
			moved[move.InstanceUUID] = true
			if fault := m.fault(plan, move); fault != "" {
				m.t.Fatalf("%s: %+v must not be made: %s", plan.Goal, move, fault)
			}
			m.makeMove(move)
		}
		for _, move := range wave.Moves {
			apart := func(v *vm) bool {
				return v.InstanceGroup == m.vm(move.InstanceUUID).InstanceGroup && v.host != m.vm(move.InstanceUUID).host
			}
			if move.WithGroup && slices.ContainsFunc(m.vms, apart) {
				m.t.Fatalf("%s: %s has left its group", plan.Goal, move.InstanceUUID)
			}
		}
		if m.on(wave.Hosts...) > 0 {
			m.t.Fatalf("%s leaves instances on %v", plan.Goal, wave.Hosts)
		}
	}
}

func (m *model) node(host string) messages.NodeReport {
	return m.nodes[slices.IndexFunc(m.nodes, func(node messages.NodeReport) bool { return node.Host == host })]
}

func (m *model) zoneOf(host string) string {
	for _, aggregate := range m.aggregates {
		if zone := aggregate.Metadata["availability_zone"]; zone != "" && slices.Contains(aggregate.Hosts, host) {
			return zone
		}
	}
	return "nova"
}

// fault judges a move by the rules that no filter knows.
func (m *model) fault(plan *planner.Plan, move planner.Move) string {
	v := m.vm(move.InstanceUUID)
	from, to := move.From.Host, move.To.Host
	zoneStays := slices.ContainsFunc(m.nodes, func(node messages.NodeReport) bool {
		givenUp := slices.Contains(m.down, node.Host) || plan.Goal != planner.GoalPack && slices.Contains(plan.Hosts, node.Host)
		return m.zoneOf(node.Host) == m.zoneOf(from) && !givenUp
	})
	avoids := func(other *vm) bool {
		return !m.inherits && other.host == to && slices.Contains(other.SchedulerHints["different_host"], v.InstanceUUID)
	}
	kind := planner.Live
	switch {
	case plan.Goal == planner.GoalFailure || slices.Contains(m.down, from):
		kind = planner.Restart
	case v.State == messages.StateStopped || len(v.PCI) > 0 || v.Flavor.ExtraSpecs["resources:VGPU"] != "" || m.node(to).HypervisorVersion < m.node(from).HypervisorVersion:
		kind = planner.Cold
	case v.Flavor.ExtraSpecs[messages.ContainerSpec] == "true":
		kind = planner.Cold
	}
	switch {
	case v.known > bySize || v.Movable != nil && !*v.Movable:
		return "it must stay"
	case v.host != from || from == to || slices.Contains(m.down, to):
		return "it is not there, or the target is no other host that is up"
	case move.Kind != kind && m.node(from).CPUInfo == "":
		return "its kind is " + string(kind)
	case move.Kind == planner.Restart && !slices.Contains(plan.Hosts, from):
		return "nobody has asked to restart it"
	case move.Kind == planner.Cold && v.State != messages.StateStopped && (!m.options.AllowCold || v.State == messages.StatePaused):
		return "it must not be stopped"
	case move.FromZone != m.zoneOf(from) || move.ToZone != m.zoneOf(to):
		return "its zones are others"
	case move.FromZone != move.ToZone && zoneStays && !m.options.CrossZones && v.AvailabilityZone == "":
		return "it leaves its zone"
	case move.WithGroup && !m.options.MoveGroups:
		return "its group must stay"
	case slices.ContainsFunc(m.vms, avoids):
		return "another instance must be apart from it"
	}
	return ""
}

// makeMove asks the scheduler about a move, on a fleet loaded afresh with the moves before it made.
// A request that names its destination and wants an explanation is decided by the plain scan.
func (m *model) makeMove(move planner.Move) {
	m.t.Helper()
	v := m.vm(move.InstanceUUID)
	request := v.Request()
	if m.inherits {
		request = messages.Request{InstanceUUIDs: request.InstanceUUIDs, Inherit: true}
	}
	request.DryRun = true
	request.Explain = true
	request.RequestedDestination = &messages.Destination{Host: move.To.Host}
	if move.WithGroup {
		request.InstanceGroup = &messages.InstanceGroup{UUID: "none", Policy: messages.SoftAffinity}
	}
	reply, err := m.load().Schedule(request)
	check(m.t, err)
	if reply.Error != nil {
		m.t.Fatalf("%+v is refused: %v", move, reply.Error)
	}
	v.host = move.To.Host
	v.NUMA = reply.Selections[0].NUMA
	v.PCI = reply.Selections[0].PCI
}
