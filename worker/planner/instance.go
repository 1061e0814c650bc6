package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// resident is what is known of one instance on one node.
type resident struct {
	id, name string
	state    messages.InstanceState
	// description is nil if it is not known.
	description *messages.InstanceDescription
	// sizeOnly says that the description is only what the node has told of its size.
	sizeOnly bool
	// cause and reason say why it must stay where it is. They are empty if it may move.
	cause  Cause
	reason string
	// own is its shape by the scheduler's filters alone. It is set by movable.
	own *shape
}

// instance is what the search moves. That is one resident or, rarely, a bundle of several that must stay on one host.
type instance struct {
	// The first of the residents stands for all.
	*resident
	residents []*resident
	// withGroup says that the residents include a whole affinity group.
	withGroup bool
	// shape is set by movable.
	shape *shape

	// origin is where it really runs, and at is where the search has put it. Each has the hardware that it holds there.
	origin, at       *node
	originHeld, held holding
	// leaving says that the goal is to take it off its origin. It is no bystander then.
	leaving bool
	// waiting says that its host is down. The plan keeps room for it, and has no move for it.
	waiting bool
	// allowed, unless nil, narrows its targets for a reason that only the goal knows.
	allowed func(*node) bool
	// ejections counts how often it has had to make way.
	ejections int
}

// holding is the hardware of each resident of an instance. It is nil if none has any that is known.
type holding []*hardware.Allocation

func (h holding) of(resident int) *hardware.Allocation {
	if h == nil {
		return nil
	}
	return h[resident]
}

// stale is the cause of a copy on a host that is down, of an instance which has been restarted elsewhere. No plan shows it.
const stale Cause = "stale"

// nativesOf lists the instances that really are on a node.
func (s *search) nativesOf(n *node) []*instance {
	if n.read {
		return n.natives
	}
	n.read = true
	views := s.readInstances(n)
	for i := range views {
		view := &views[i]
		if slices.ContainsFunc(n.newcomers, func(inst *instance) bool { return inst.includes(messages.CanonicalID(view.ID)) }) {
			continue
		}
		r := &resident{id: view.ID, name: view.Name, state: view.State, description: view.Description, sizeOnly: view.SizeOnly}
		r.cause, r.reason = s.whyStay(n, view)
		inst := &instance{resident: r, residents: []*resident{r}, origin: n, at: n}
		if view.Holding != nil {
			inst.originHeld = holding{view.Holding}
			inst.held = inst.originHeld
		}
		n.natives = append(n.natives, inst)
	}
	n.natives = s.bundle(n.natives)
	return n.natives
}

// forget drops what was read of a node's instances. None of them may be away.
func (n *node) forget() { n.natives, n.read = nil, false }

func (inst *instance) includes(canonicalID string) bool {
	return slices.ContainsFunc(inst.residents, func(r *resident) bool { return messages.CanonicalID(r.id) == canonicalID })
}

func (s *search) whyStay(n *node, view *state.Instance) (Cause, string) {
	if !n.up && (view.Duplicate || view.Moving) && s.runsElsewhere(view) {
		return stale, ""
	}
	if reason := s.whyBusy(view); reason != "" {
		return Busy, reason
	}
	lost := s.lost(n)
	switch d := view.Description; {
	case view.State == messages.StateSuspended && lost:
		return WrongState, "is suspended, and Nova evacuates no such server; reset its state, which gives up its saved memory, and plan again"
	case view.State == messages.StateSuspended:
		return WrongState, "is suspended; resume it, and plan again"
	case view.State == messages.StateError && !lost:
		return WrongState, "is in error; repair it with a hard reboot, or stop or delete it, and plan again"
	case d == nil:
		return Unknown, "is unknown: it has no description, so its size and its rules are not known"
	case view.Group != "" && d.InstanceGroup == nil:
		return Unknown, fmt.Sprintf("is in the server group %s, whose policy is unknown", view.Group)
	case !view.Movable:
		return Fixed, "is described as movable: false"
	case s.kept[messages.CanonicalID(view.ID)]:
		return Fixed, "must not move again"
	case strings.EqualFold(n.Report().HypervisorType, "ironic"):
		return Fixed, "runs on bare metal"
	case d.Flavor.ExtraSpecs["accel:device_profile"] != "" && !lost:
		return Fixed, "has an accelerator of Cyborg, with which Nova migrates no server"
	}
	return "", ""
}

func (s *search) whyBusy(view *state.Instance) string {
	elsewhere := func() string {
		return strings.Join(slices.DeleteFunc(s.fleet.HostsOf(view.ID), func(host string) bool { return host == view.Node.Host() }), ", ")
	}
	latest, _ := s.fleet.Instance(view.ID)
	switch {
	case view.Resize:
		return "is being resized; plan again once that is over"
	case view.Pending:
		return "has a pending claim here and does not run yet; plan again once it does"
	case view.Duplicate:
		return "is also listed by " + elsewhere() + ", though no move is under way"
	case view.Moving && elsewhere() != "":
		return "is in the middle of a move, whose other end is " + elsewhere() + "; plan again once that is over"
	case latest.Pending || len(s.fleet.NodesOf(view.Node.Host())) > 1 && len(s.listings(view)) > 1:
		return "is in the middle of a move between two nodes of this host; plan again once that is over"
	case view.State == messages.StateBusy:
		return "is busy; let its task end, confirm or revert its resize or migration, or end its rescue, and plan again"
	}
	return ""
}

// listings returns a row for each node that has the instance.
func (s *search) listings(view *state.Instance) []messages.InstanceRow {
	rows := s.fleet.Instances(messages.InstancesQuery{InstanceUUID: view.ID}, 1)
	return slices.DeleteFunc(rows, func(row messages.InstanceRow) bool { return row.Leftover })
}

// runsElsewhere says whether a host that is up lists the instance.
func (s *search) runsElsewhere(view *state.Instance) bool {
	return slices.ContainsFunc(s.listings(view), func(row messages.InstanceRow) bool {
		return !row.Pending && s.nodeOf[s.fleet.Node(row.Host, row.Node)].up
	})
}

// movable says whether the instance may move. If so, it has a shape from now on.
func (s *search) movable(inst *instance) bool {
	for _, r := range inst.residents {
		if r.own == nil && r.cause == "" {
			s.examine(r, inst.origin)
		}
		if r.cause != "" {
			return false
		}
	}
	if inst.shape == nil {
		inst.shape = s.shapeOfMove(inst)
	}
	return true
}

// examine gives a resident its own shape, or else a cause to stay.
func (s *search) examine(r *resident, origin *node) {
	err := s.scheduler.InspectMove(r.request(origin), func(plan *rules.Prepared, _ state.Draft) { r.own = s.shapeOf(plan) })
	switch {
	case err != nil:
		r.cause, r.reason = Invalid, "has a description that the scheduler refuses: "+err.Error()
	case r.own.neverLive == "" || s.lost(origin) || s.mayStop(r):
	case r.state == messages.StatePaused:
		r.cause, r.reason = WrongState, "is paused, and cannot migrate live with "+r.own.neverLive+"; unpause and stop it, and plan again"
	default:
		r.cause, r.reason = Fixed, "cannot migrate live with "+r.own.neverLive+"; stop it first, or give --allow-cold"
	}
}

// request is what the scheduler would be asked to move the resident. As in Nova, a move stays in its cell.
func (r *resident) request(origin *node) *messages.Request {
	request := r.description.Request()
	if cell := origin.Report().Cell; cell != "" {
		request.RequestedDestination = &messages.Destination{Cell: cell}
	}
	return &request
}

// group is the uuid of its server group, or "".
func (r *resident) group() string {
	if d := r.description; d != nil && d.InstanceGroup != nil {
		return d.InstanceGroup.UUID
	}
	return ""
}

// policy is that of its server group, or "".
func (r *resident) policy() messages.Policy {
	if d := r.description; d != nil && d.InstanceGroup != nil {
		return d.InstanceGroup.Policy
	}
	return ""
}

// typical says that only its shape decides where the instance fits, so that it fares as others of that shape do.
func (s *search) typical(inst *instance) bool {
	hard := inst.policy() == messages.Affinity || inst.policy() == messages.AntiAffinity
	return !hard && len(inst.residents) == 1 && len(inst.description.SchedulerHints) == 0 &&
		inst.allowed == nil && s.task.Forbidden == nil && s.avoiders[messages.CanonicalID(inst.id)] == nil
}

// hardestFirst sorts instances that have shapes.
func hardestFirst(instances []*instance) { slices.SortFunc(instances, harder) }

// harder puts guests with cells or devices first, since they have the fewest places to go, and then the larger.
func harder(a, b *instance) int {
	if a.shape == b.shape {
		return strings.Compare(a.id, b.id)
	}
	byHardware := min(1, len(b.shape.guests)) - min(1, len(a.shape.guests))
	return cmp.Or(byHardware, cmp.Compare(b.shape.size, a.shape.size), strings.Compare(a.id, b.id))
}

// occupants divides what is on some nodes into the instances that may move, and the rest with their reasons.
func (s *search) occupants(nodes []*node) (movers []*instance, stuck []Stuck) {
	for _, n := range nodes {
		for _, inst := range s.nativesOf(n) {
			if inst.at == n && inst.cause != stale && !s.movable(inst) {
				stuck = append(stuck, inst.whyFixed()...)
			}
		}
		stuck = append(stuck, s.unnamed(n)...)
	}
	return s.moversOn(nodes...), stuck
}

// moversOn lists the instances that are on some nodes now, and that may move.
func (s *search) moversOn(nodes ...*node) (movers []*instance) {
	for _, n := range nodes {
		for _, inst := range s.nativesOf(n) {
			if inst.at == n && s.movable(inst) {
				movers = append(movers, inst)
			}
		}
		movers = append(movers, n.newcomers...)
	}
	return movers
}

// whyFixed has an entry for each resident of an instance that may not move.
func (inst *instance) whyFixed() (stuck []Stuck) {
	culprit := inst.residents[slices.IndexFunc(inst.residents, func(r *resident) bool { return r.cause != "" })]
	for _, r := range inst.residents {
		if r.cause != "" {
			stuck = append(stuck, r.stuck(inst.origin, r.cause, r.reason))
		} else {
			stuck = append(stuck, r.stuck(inst.origin, Fixed, fmt.Sprintf("must stay with %s, which %s", cmp.Or(culprit.name, culprit.id), culprit.reason)))
		}
	}
	return stuck
}

func (r *resident) stuck(n *node, cause Cause, reason string) Stuck {
	return Stuck{InstanceUUID: r.id, Name: r.name, Host: n.Host(), Node: n.Node(), Count: 1, Cause: cause, Reason: reason}
}

// headcount counts the residents of some instances.
func headcount(instances []*instance) (count int) {
	for _, inst := range instances {
		count += len(inst.residents)
	}
	return count
}
