package state

import (
	"cmp"
	"encoding/binary"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// A description may be copied for each instance, so these bound it, and the ids of group members within it.
const (
	maxDescriptionBytes = 16 << 10
	maxMemberBytes      = 8 << 10
)

// description is the part of a messages.InstanceDescription that instances can
// share, in its stored encoding. Equal descriptions are one string in memory,
// however many instances have them. The zero description is that of an
// instance of which nothing is known.
//
// Its group has no uuid, since the instance keeps that. So the members of
// different groups with one policy share a description too.
type description struct {
	shared *sharedEncoding
}

func (d description) known() bool { return d != description{} }

func (d description) encoded() string {
	if !d.known() {
		return ""
	}
	return d.shared.text
}

// decode returns memory of the caller's own, or nil for the zero description.
func (d description) decode() *messages.InstanceDescription {
	if !d.known() {
		return nil
	}
	decoded := new(messages.InstanceDescription)
	c := codec{format: NewestFormat, reading: true, buf: []byte(d.encoded())}
	c.sharedDescription(decoded)
	return decoded
}

// hasSize says whether the flavor has these vCPUs and this memory. Every report
// asks that of every instance that it sizes, so nothing else is decoded.
func (d description) hasSize(size *messages.InstanceSize) bool {
	var room [2 * binary.MaxVarintLen64]byte
	want, have := binary.AppendVarint(binary.AppendVarint(room[:0], size.VCPUs), size.MemoryMB), d.encoded()
	return len(have) >= len(want) && have[:len(want)] == string(want)
}

// sizeOnly says whether the description may lack constraints, because it comes
// from a node's report alone or was too large to keep. Its last byte tells.
func (d description) sizeOnly() bool { return strings.HasSuffix(d.encoded(), "\x01") }

// intern keeps of a description that is too large only the sizes, the owner, the zone and the group.
func (m *HostStateMap) intern(d *messages.InstanceDescription, sizeOnly bool) description {
	c := codec{format: NewestFormat, buf: m.scratch[:0]}
	c.sharedDescription(d)
	if len(c.buf) > maxDescriptionBytes {
		brief := messages.InstanceDescription{
			Flavor: d.Flavor, ProjectID: d.ProjectID, AvailabilityZone: d.AvailabilityZone, IsBFV: d.IsBFV, InstanceGroup: d.InstanceGroup,
		}
		brief.Flavor.ExtraSpecs = nil
		sizeOnly = true
		c.buf = c.buf[:0]
		c.sharedDescription(&brief)
	}
	c.bool(&sizeOnly)
	m.scratch = c.buf
	return m.descriptions.intern(c.buf)
}

// newDescription keeps of a group's members only those that the map does not
// remember under its uuid. Otherwise each member of a large group would hold a list of all the others.
func (m *HostStateMap) newDescription(d messages.InstanceDescription, g *messages.InstanceGroup) description {
	d.InstanceGroup = nil
	if g != nil {
		d.InstanceGroup = &messages.InstanceGroup{Policy: g.Policy, Rules: g.Rules}
		room := maxMemberBytes
		for _, id := range g.Members {
			if inst := m.instances.get(id); inst != nil && inst.group != nil && inst.group.uuid == g.UUID {
				continue
			}
			room -= len(id) + 2
			if room < 0 {
				break
			}
			d.InstanceGroup.Members = append(d.InstanceGroup.Members, id)
		}
	}
	return m.intern(&d, false)
}

// latestDescription is the one that the instance will have once its claim, if it has one, is confirmed.
func (inst *instance) latestDescription() description {
	if inst.claim != nil && inst.claim.description.known() {
		return inst.claim.description
	}
	return inst.description
}

// groupOf returns the instance's group with its policy, or nil if that is not known.
func (inst *instance) groupOf() *messages.InstanceGroup {
	var g *messages.InstanceGroup
	if d := inst.latestDescription().decode(); d != nil {
		g = d.InstanceGroup
	}
	if g == nil && inst.group != nil {
		g = inst.group.policyOfPeers()
	}
	if g != nil {
		g.UUID = inst.groupUUID()
	}
	return g
}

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
	resizing := inst.resizing()
	inst.description = m.newDescription(d, g)
	m.notifyPlaces(inst)
	if d.Name != "" {
		inst.name = d.Name
	}
	inst.changeFacts(func(f *facts) {
		if d.Movable != nil {
			f.immovable = !*d.Movable
		}
		if d.NUMA != nil || len(d.PCI) > 0 {
			f.holding = &hardware.Allocation{NUMA: d.NUMA, PCI: d.PCI}
		}
		if f.arrival.happened() {
			f.arrival.before, f.arrival.groupBefore = inst.description, inst.groupUUID()
		}
	})
	if c := inst.claim; c != nil {
		// A snapshot may be reading the claim, so a changed copy takes its place.
		changed := *c
		changed.groupBefore = inst.groupUUID()
		if !resizing {
			changed.description = inst.description
		}
		m.pending[c.heapIndex] = &changed
		m.setClaim(inst, &changed)
	}
}

// resizing says whether a running instance has a claim for another size, on its own node or elsewhere.
func (inst *instance) resizing() bool {
	c := inst.claim
	if c == nil || c.resize {
		return c != nil
	}
	running := inst.description.decode()
	return inst.node != nil && running != nil && c.description.known() &&
		!c.description.hasSize(&messages.InstanceSize{VCPUs: running.Flavor.VCPUs, MemoryMB: running.Flavor.MemoryMB})
}

// applySizes takes what a node says of the instances that it alone lists. The
// node knows best how large they are, and the rest of a description stays.
func (m *HostStateMap) applySizes(h *HostState, sizes []messages.InstanceSize) {
	for _, size := range sizes {
		inst := m.instances.get(size.InstanceUUID)
		if inst == nil || inst.node != h || len(inst.others()) > 0 {
			continue
		}
		if inst.name == "" {
			inst.name = size.Name
		}
		switch c := inst.claim; {
		case inst.description.hasSize(&size):
		case c != nil && c.node == h && c.description.hasSize(&size):
			m.confirmClaim(inst)
		case inst.description.known():
			d := inst.description.decode()
			d.Flavor.VCPUs, d.Flavor.MemoryMB = size.VCPUs, size.MemoryMB
			if inst.description.sizeOnly() {
				d.Flavor.RootGB, d.Flavor.ExtraSpecs = cmp.Or(size.DiskGB, d.Flavor.RootGB), size.ExtraSpecs
			}
			inst.description = m.intern(d, inst.description.sizeOnly())
			inst.changeFacts(func(f *facts) { f.holding = nil })
		default:
			flavor := messages.Flavor{VCPUs: size.VCPUs, MemoryMB: size.MemoryMB, RootGB: size.DiskGB, ExtraSpecs: size.ExtraSpecs}
			inst.description = m.intern(&messages.InstanceDescription{Flavor: flavor}, true)
		}
	}
}
