package state

import (
	"slices"
	"strconv"
	"time"

	"github.com/novasched/novasched/messages"
)

func (m *HostStateMap) applyReport(r *messages.NodeReport) Outcome {
	h := m.Node(r.Host, r.Node)
	var updatedAt int64
	if r.UpdatedAt != nil {
		updatedAt = m.stamp
		if r.UpdatedAt.Before(m.Time()) {
			updatedAt = max(1, int64(r.UpdatedAt.Sub(time.Unix(0, 0))))
		}
		if h != nil && updatedAt < h.updatedAt {
			return done
		}
	}
	specBytes := m.specBytes(h, r)
	if limit := m.reportLimit(h, r, specBytes); limit != nil {
		m.noteDropped(&DroppedEvent{Host: r.Host, Cause: "node " + strconv.Quote(r.Node) + ": " + limit.text})
		return m.overLimit(limit)
	}
	h = m.putReport(h, &nodeEntry{
		report: r, idle: idleListings(r.InstanceSizes), specBytes: specBytes, reportSeq: m.seq, reportedAt: m.clock, updatedAt: updatedAt,
	})
	if m.format >= 2 {
		m.applySizes(h, r.InstanceSizes)
	}
	r.InstanceSizes = nil
	h.host.reportError = ""
	return done
}

// putReport gives a report to its node, or to a new one if h is nil.
func (m *HostStateMap) putReport(h *HostState, e *nodeEntry) *HostState {
	r := e.report
	p := m.share(r)
	var listed []string
	if h == nil {
		h = m.addNode(r)
	} else {
		listed = h.report.Instances
		if p != h.profile || !sameIdentity(h.report, r) {
			m.identityChanged(h)
		}
		m.unshare(h.profile)
		m.countReport(h, -1)
	}
	r.Host, r.Node = h.name.Host, h.name.Node
	oldReport := h.report
	oldIdle := h.idle
	h.report = r
	h.idle = e.idle
	h.specBytes = e.specBytes
	h.reportSeq = e.reportSeq
	h.reportedAt = e.reportedAt
	h.updatedAt = e.updatedAt
	h.profile = p
	h.pcpus = countPCPUs(r)
	h.hardwareKnown = false
	m.countReport(h, +1)
	m.followPool(h, oldReport)
	m.relist(h, listed, r.Instances)
	m.followStates(h, oldIdle)
	m.notify(h, ChangedUsage)
	return h
}

func (m *HostStateMap) countReport(h *HostState, sign int64) {
	bytes := sign * (reportBytes(h.report) + h.specBytes)
	h.host.reportBytes += bytes
	m.reportBytes += bytes
	if h.Mirrored() {
		m.mirroredNodes += sign
	}
}

// Mirrored says whether a cloud's mirror has published the node.
func (h *HostState) Mirrored() bool { return h.report.Stats[messages.MirrorKey] != "" }

// HasMirroredNodes says whether that is so for any node.
func (m *HostStateMap) HasMirroredNodes() bool { return m.mirroredNodes > 0 }

func sameIdentity(a, b *messages.NodeReport) bool {
	return a.HostIP == b.HostIP && a.Cell == b.Cell && a.StoragePool == b.StoragePool &&
		a.VCPUs == b.VCPUs && a.MemoryMB == b.MemoryMB && a.LocalGB == b.LocalGB &&
		a.CPUAllocationRatio == b.CPUAllocationRatio && a.RAMAllocationRatio == b.RAMAllocationRatio &&
		a.DiskAllocationRatio == b.DiskAllocationRatio && hasMaxUnitsOf(a, b) && hasMaxUnitsOf(b, a)
}

func hasMaxUnitsOf(a, b *messages.NodeReport) bool {
	for class, stock := range b.Resources {
		if a.Resources[class].MaxUnit != stock.MaxUnit {
			return false
		}
	}
	return true
}

func countPCPUs(r *messages.NodeReport) (stock messages.Inventory) {
	if r.NUMATopology == nil {
		return stock
	}
	for _, cell := range r.NUMATopology.Cells {
		stock.Total += int64(len(cell.PCPUSet))
		for _, cpu := range cell.PinnedCPUs {
			if _, found := slices.BinarySearch(cell.PCPUSet, cpu); found {
				stock.Used++
			}
		}
	}
	return stock
}

func (m *HostStateMap) addNode(r *messages.NodeReport) *HostState {
	owner := m.host(r.Host)
	h := &HostState{fleet: m, host: owner, name: messages.NodeName{Host: owner.name, Node: r.Node}, slot: m.nodeSlots}
	if r.Node == r.Host {
		h.name.Node = owner.name
	}
	at, _ := searchNode(owner.nodes, r.Node)
	owner.nodes = slices.Insert(owner.nodes, at, h)
	if len(owner.nodes) == 1 {
		m.hostsWithNodes++
	}
	m.nodeSlots++
	m.nodeCount++
	m.sorted = nil
	m.identityChanged(h)
	return h
}

func (m *HostStateMap) deleteNodes(op *messages.DeleteNode) Outcome {
	for _, h := range slices.Clone(m.NodesOf(op.Host)) {
		if op.Node == "" || op.Node == h.Node() {
			m.removeNode(h)
		}
	}
	if h := m.hosts[op.Host]; h != nil && len(h.nodes) == 0 {
		h.reportError = ""
	}
	return done
}

func (m *HostStateMap) removeNode(h *HostState) {
	h.removed = true
	for len(h.claims) > 0 {
		m.cancelClaim(h.claims[0].instance, NodeRemoved)
	}
	for len(h.slots) > 0 {
		m.removeSlot(h.slots[0])
		m.reservations.stirs++
	}
	m.relist(h, h.report.Instances, nil)
	m.leavePool(h, h.report)
	m.unshare(h.profile)
	at, _ := searchNode(h.host.nodes, h.Node())
	h.host.nodes = slices.Delete(h.host.nodes, at, at+1)
	if len(h.host.nodes) == 0 {
		m.hostsWithNodes--
	}
	m.countReport(h, -1)
	m.nodeCount--
	m.sorted = nil
	m.identityChanged(h)
}

func (m *HostStateMap) removeDeadNode(op *DeadNode) Outcome {
	h := m.Node(op.Host, op.Node)
	if h == nil || h.reportSeq != op.ReportSeq || !h.dead(op.Silence, m.clock) {
		return Outcome{Status: Void}
	}
	m.removeNode(h)
	return done
}

func (h *HostState) dead(silence time.Duration, clock int64) bool {
	return len(h.claims) == 0 && clock-h.reportedAt >= int64(silence)
}

// DeadNodes proposes to remove the nodes that hold no claim and, once the
// clock has gone on by ahead, will not have reported for silence. wait is how
// much longer it would take for any other node to be dead; it is 0 if one only
// waits for its claims to end.
func (m *HostStateMap) DeadNodes(silence, ahead time.Duration) (dead []*DeadNode, wait time.Duration) {
	clock, wait := m.clock+int64(ahead), silence
	for _, h := range m.Nodes() {
		if h.dead(silence, clock) {
			dead = append(dead, &DeadNode{Host: h.Host(), Node: h.Node(), ReportSeq: h.reportSeq, Silence: silence})
		} else {
			wait = min(wait, max(0, silence-time.Duration(clock-h.reportedAt)))
		}
	}
	return dead, wait
}
