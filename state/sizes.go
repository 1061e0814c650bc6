package state

import (
	"cmp"

	"github.com/novasched/novasched/messages"
)

// applySizes takes what a node says of its instances. The node knows best how large they are,
// and the rest of a description stays. While another node lists an instance too, neither is heeded.
func (m *HostStateMap) applySizes(h *HostState, sizes []messages.InstanceSize) {
	for i := range sizes {
		size := &sizes[i]
		inst := m.instances.get(size.InstanceUUID)
		if inst == nil || !inst.listedBy(h) {
			continue
		}
		if size.State != "" && inst.facts().state != "" {
			inst.changeFacts(func(f *facts) { f.state = "" })
		}
		if len(inst.others()) > 0 {
			continue
		}
		if inst.name == "" {
			inst.name = size.Name
		}
		if c := inst.claim; c != nil && c.node == h && m.showsResize(inst, size) {
			m.confirmClaim(inst, h)
			if m.format < 3 {
				continue
			}
		}
		m.correctSize(inst, size)
	}
}

// showsResize says whether a node gives an instance the size that its claim there is for.
func (m *HostStateMap) showsResize(inst *instance, size *messages.InstanceSize) bool {
	if !inst.claim.description.hasSize(size.VCPUs, size.MemoryMB) {
		return false
	}
	changed := !inst.description.hasSize(size.VCPUs, size.MemoryMB)
	if m.format < 3 || size.DiskGB == 0 {
		return changed
	}
	// Nodes round a disk's size, and may count a small extra disk, so it need only be nearer to the new size than to the old.
	before := inst.description.diskGB()
	after := inst.claim.description.diskGB()
	nearer := distance(size.DiskGB, after) < distance(size.DiskGB, before)
	return nearer || changed && after <= before
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

// reportedDescription is that of an instance of which only its node has spoken.
func reportedDescription(size *messages.InstanceSize) *messages.InstanceDescription {
	return &messages.InstanceDescription{
		Flavor:      messages.Flavor{VCPUs: size.VCPUs, MemoryMB: size.MemoryMB, RootGB: size.DiskGB, ExtraSpecs: size.ExtraSpecs},
		PCIRequests: size.PCIRequests,
	}
}

// correctSize brings a description into line with its node's report.
func (m *HostStateMap) correctSize(inst *instance, size *messages.InstanceSize) {
	old := inst.description
	if !old.known() {
		inst.description = m.intern(reportedDescription(size), true)
		return
	}
	resized := !old.hasSize(size.VCPUs, size.MemoryMB)
	if !resized && (m.format < 3 || !m.detailsMayDiffer(old, size)) {
		return
	}
	d := old.decode()
	d.Flavor.VCPUs = size.VCPUs
	d.Flavor.MemoryMB = size.MemoryMB
	switch {
	case old.sizeOnly() && m.format < 3:
		d.Flavor.RootGB = cmp.Or(size.DiskGB, d.Flavor.RootGB)
		d.Flavor.ExtraSpecs = size.ExtraSpecs
	case old.sizeOnly():
		d.Flavor.ExtraSpecs = size.ExtraSpecs
		d.PCIRequests = size.PCIRequests
		if size.DiskGB > 0 && !d.IsBFV {
			d.Flavor.RootGB = max(0, d.Flavor.RootGB+size.DiskGB-flavorDiskGB(d.Flavor))
		}
	case m.format >= 3 && !d.IsBFV:
		// A node may count less than the flavor allows, so only a disk that has grown corrects it.
		d.Flavor.RootGB += max(0, size.DiskGB-flavorDiskGB(d.Flavor))
	}
	inst.description = m.intern(d, old.sizeOnly())
	if resized {
		inst.changeFacts(func(f *facts) { f.holding = nil })
	}
}

// detailsMayDiffer is false for nearly every instance of every report, and decodes nothing.
func (m *HostStateMap) detailsMayDiffer(d description, size *messages.InstanceSize) bool {
	if d.sizeOnly() {
		return string(m.encodeDescription(reportedDescription(size), true)) != d.encoded()
	}
	return size.DiskGB > flavorDiskGB(d.size())
}
