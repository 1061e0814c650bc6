package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
)

// instance is an instance on one node, with what the search keeps for it.
type instance struct {
	id, name string
	// description is nil if it is not known.
	description *messages.InstanceDescription
	// sizeOnly says that the description is only what the node has told of its size.
	sizeOnly bool
	// cause and reason say why the instance must stay where it is. They are empty if it may move.
	cause  Cause
	reason string
	// shape is set by movable.
	shape *shape

	// origin is where it really runs, and at is where the search has put it. Each has the hardware that it holds there.
	origin, at       *node
	originHeld, held *hardware.Allocation
	// leaving says that the goal is to take it off its origin. It is no bystander then.
	leaving bool
	// ejections counts how often it has had to make way.
	ejections int
}

// nativesOf lists, by id, the instances that really are on a node.
func (s *search) nativesOf(n *node) []*instance {
	if n.read {
		return n.natives
	}
	n.read = true
	for _, view := range n.Instances() {
		if slices.ContainsFunc(n.newcomers, func(inst *instance) bool { return inst.id == view.ID }) {
			continue
		}
		inst := &instance{
			id: view.ID, name: view.Name, description: view.Description, sizeOnly: view.SizeOnly,
			origin: n, at: n, originHeld: view.Holding, held: view.Holding,
		}
		inst.cause, inst.reason = s.whyStay(&view)
		n.natives = append(n.natives, inst)
	}
	return n.natives
}

func (s *search) whyStay(view *state.Instance) (Cause, string) {
	d := view.Description
	elsewhere := func() string {
		return strings.Join(slices.DeleteFunc(s.fleet.HostsOf(view.ID), func(host string) bool { return host == view.Node.Host() }), ", ")
	}
	latest, _ := s.fleet.Instance(view.ID)
	switch {
	case view.Resize:
		return Busy, "is being resized; plan again once that is over"
	case view.Pending:
		return Busy, "has a pending claim here and does not run yet; plan again once it does"
	case view.Duplicate:
		return Busy, "is also listed by " + elsewhere() + ", though no move is under way"
	case view.Moving && elsewhere() != "":
		return Busy, "is in the middle of a move, whose other end is " + elsewhere() + "; plan again once that is over"
	case latest.Pending || s.listedTwice(view):
		return Busy, "is in the middle of a move between two nodes of this host; plan again once that is over"
	case d == nil:
		return Unknown, "is unknown: it has no description, so its size and its rules are not known"
	case view.Group != "" && d.InstanceGroup == nil:
		return Unknown, fmt.Sprintf("is in the server group %s, whose policy is unknown", view.Group)
	case !view.Movable:
		return Fixed, "is described as movable: false"
	case d.InstanceGroup != nil && d.InstanceGroup.Policy == messages.Affinity:
		return Fixed, strings.TrimSpace("is a member of the affinity group " + view.Group)
	case strings.EqualFold(view.Node.Report().HypervisorType, "ironic"):
		return Fixed, "runs on bare metal"
	}
	return "", ""
}

// listedTwice says whether another node of the same host lists the instance too.
func (s *search) listedTwice(view *state.Instance) bool {
	return len(s.fleet.NodesOf(view.Node.Host())) > 1 && len(s.fleet.Instances(messages.InstancesQuery{InstanceUUID: view.ID}, 1)) > 1
}

// movable says whether the instance may move. If so, it has a shape from now on.
func (s *search) movable(inst *instance) bool {
	if inst.shape == nil && inst.cause == "" {
		var err error
		inst.shape, err = s.shapeOf(inst.request())
		if err != nil {
			inst.cause, inst.reason = Invalid, "has a description that the scheduler refuses: "+err.Error()
		}
	}
	return inst.cause == ""
}

// request is what the scheduler would be asked to move the instance. As in Nova, a move stays in its cell.
func (inst *instance) request() *messages.Request {
	r := inst.description.Request()
	if cell := inst.origin.Report().Cell; cell != "" {
		r.RequestedDestination = &messages.Destination{Cell: cell}
	}
	return &r
}

// group is the uuid of its server group, or "".
func (inst *instance) group() string {
	if d := inst.description; d != nil && d.InstanceGroup != nil {
		return d.InstanceGroup.UUID
	}
	return ""
}

// typical says that only its shape decides where the instance fits, so that it fares as others of that shape do.
func (inst *instance) typical() bool {
	return inst.description.InstanceGroup == nil && len(inst.description.SchedulerHints) == 0
}

// hardestFirst sorts instances that have shapes. Guests with cells or devices have the fewest places to go.
func hardestFirst(instances []*instance) {
	plain := func(inst *instance) int {
		if inst.shape.guest == nil {
			return 1
		}
		return 0
	}
	slices.SortFunc(instances, func(a, b *instance) int {
		if a.shape == b.shape {
			return strings.Compare(a.id, b.id)
		}
		return cmp.Or(plain(a)-plain(b), cmp.Compare(b.shape.size, a.shape.size), strings.Compare(a.id, b.id))
	})
}

// occupants divides what is on some nodes into the instances that may move, and the rest with their reasons.
func (s *search) occupants(nodes []*node) (movers []*instance, stuck []Stuck) {
	for _, n := range nodes {
		for _, inst := range s.nativesOf(n) {
			switch {
			case inst.at != n:
			case s.movable(inst):
				movers = append(movers, inst)
			default:
				stuck = append(stuck, inst.stuck(inst.cause, inst.reason))
			}
		}
		movers = append(movers, n.newcomers...)
		stuck = append(stuck, s.unnamed(n)...)
	}
	return movers, stuck
}

// novaReservedMB is what Nova reserves by default, and counts as used on an empty node.
const novaReservedMB = 512

// unnamed stands for the instances that a node's report counts or implies, but does not list.
func (s *search) unnamed(n *node) []Stuck {
	r, entry := n.Report(), Stuck{Host: n.Host(), Node: n.Node(), Cause: Unknown}
	if r.NumInstances != nil {
		entry.Count = *r.NumInstances - int64(len(r.Instances))
		if entry.Count <= 0 {
			return nil
		}
		entry.Reason = fmt.Sprintf("unknown: the node counts %s that it does not name", plural(entry.Count, "instance"))
		return []Stuck{entry}
	}
	cpus, memoryMB := r.VCPUsUsed-r.VCPUsReserved, r.MemoryMBUsed-r.MemoryMBReserved
	for _, inst := range slices.Concat(s.nativesOf(n), n.newcomers) {
		if inst.description == nil {
			return nil // whatever is not explained may be that instance's, and it is named already
		}
		if inst.at == n {
			cpus, memoryMB = cpus-inst.description.Flavor.VCPUs, memoryMB-inst.description.Flavor.MemoryMB
		}
	}
	// A hypervisor has overhead for each instance, so spare memory alone says little on a node that names some.
	if cpus <= 0 && (len(n.natives) > 0 || memoryMB <= novaReservedMB) {
		return nil
	}
	entry.Count = 1
	entry.Reason = fmt.Sprintf("unknown: the node uses %s and %d MB that belong to no instance that it names", plural(max(0, cpus), "vCPU"), max(0, memoryMB))
	return []Stuck{entry}
}

func (inst *instance) stuck(cause Cause, reason string) Stuck {
	return Stuck{InstanceUUID: inst.id, Name: inst.name, Host: inst.origin.Host(), Node: inst.origin.Node(), Count: 1, Cause: cause, Reason: reason}
}

func plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
