package state

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

func (m *HostStateMap) unknownInstances(op *messages.DescribeInstances) []string {
	unknown := []string{}
	for i := range op.Instances {
		if id := op.Instances[i].InstanceUUID; m.instances.get(id) == nil {
			unknown = append(unknown, id)
		}
	}
	return unknown
}

func (m *HostStateMap) describeInstances(op *messages.DescribeInstances) Outcome {
	// All join their groups first, so that none keeps the others in a list of members.
	for _, d := range op.Instances {
		if inst := m.instances.get(d.InstanceUUID); inst != nil && d.InstanceGroup != nil {
			m.setGroup(inst, d.InstanceGroup.UUID)
		}
	}
	for _, d := range op.Instances {
		if inst := m.instances.get(d.InstanceUUID); inst != nil {
			m.describe(inst, d)
		}
	}
	return Outcome{Status: Done, Unknown: m.unknownInstances(op)}
}

// describe gives the latest word on an instance, so it holds whichever way a
// move under way ends. Only a pending resize keeps the size that it is for.
func (m *HostStateMap) describe(inst *instance, d messages.InstanceDescription) {
	g := d.InstanceGroup
	switch {
	case g != nil:
		m.setGroup(inst, g.UUID)
	case d.LeaveGroup:
		m.setGroup(inst, "")
	case inst.latestDescription().known():
		g = inst.latestDescription().decode().InstanceGroup
		if g != nil {
			g.UUID = inst.groupUUID()
		}
	}
	if g != nil {
		// A description is stored whatever its flavor says. A request with that flavor gets the error.
		g, _ = withFlavorRule(g, d.Flavor.ExtraSpecs)
	}
	resizing := m.resizing(inst)
	inst.description = m.newDescription(d, g)
	m.copiesCounted = false
	m.notifyPlaces(inst)
	if d.Name != "" {
		inst.name = d.Name
	}
	inst.changeFacts(func(f *facts) {
		if d.Movable != nil {
			f.immovable = !*d.Movable
		}
		if d.State != "" {
			f.state = d.State
		}
		if d.State == messages.StateRunning && (len(inst.others()) > 0 || inst.node == nil || inst.node.idleListing(inst).state == "") {
			f.state = "" // running is what no state means, and most instances then need no facts
		}
		if d.NUMA != nil || len(d.PCI) > 0 {
			f.holding = &hardware.Allocation{NUMA: d.NUMA, PCI: d.PCI}
		}
		if f.arrival.happened() {
			f.arrival.before, f.arrival.groupBefore = inst.description, inst.groupUUID()
		}
	})
	if inst.claim != nil {
		m.changeClaim(inst, func(c *claim) {
			c.groupBefore = inst.groupUUID()
			if !resizing {
				c.description = inst.description
			}
		})
	}
}

// resizing says whether a running instance has a claim for another size, on its own node or elsewhere.
func (m *HostStateMap) resizing(inst *instance) bool {
	c := inst.claim
	switch {
	case c == nil:
		return false
	case c.resize:
		return true
	case inst.node == nil || !inst.description.known() || !c.description.known():
		return false
	}
	running := inst.description.size()
	return !c.description.hasSize(running.VCPUs, running.MemoryMB) || m.format >= 3 && c.description.diskGB() != inst.description.diskGB()
}
