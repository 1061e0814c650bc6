package state

import (
	"maps"

	"github.com/novasched/novasched/messages"
)

// bound is a limit on a collection that nodes or callers can grow. The limits
// hold from format 2 on, and are part of it. docs/protocol.md lists them.
type bound struct {
	// name labels the bound in metrics, and text says it to people.
	name, text string
	most       int64
}

var (
	nodesOfHost = &bound{"nodes_of_host", "a host may have at most 20,000 nodes", 20_000}
	bytesOfHost = &bound{"reports_of_host", "the reports of one host may take at most 64 MiB in all", 64 << 20}
	allNodes    = &bound{"nodes", "a deployment may have at most 1,000,000 nodes", 1_000_000}
	allBytes    = &bound{"reports", "the reports of a deployment may take at most 4 GiB in all", 4 << 30}
	// Operators may name more hosts than stray events may, so that such events cannot lock operators out.
	strayHosts       = &bound{"stray_hosts", "events may name at most 100,000 hosts that have no node", 100_000}
	namedHosts       = &bound{"named_hosts", "aggregates and services may name at most 250,000 hosts that have no node", 250_000}
	allAggregates    = &bound{"aggregates", "the aggregates of a deployment may take at most 256 MiB in all", 256 << 20}
	allPendingClaims = &bound{"pending_claims", "a deployment may have at most 2,000,000 pending claims", 2_000_000}
)

// What the map spends on an item beside its text. These are rough, but fixed, so that every worker counts alike.
const (
	itemBytes     = 48
	instanceBytes = 128
	recordBytes   = 1024
)

// LimitNames lists the names that OverLimit may have. It serves only the engine.
func LimitNames() (names []string) {
	for _, b := range []*bound{nodesOfHost, bytesOfHost, allNodes, allBytes, strayHosts, namedHosts, allAggregates, allPendingClaims} {
		names = append(names, b.name)
	}
	return names
}

// OverLimit counts, by the limit's name, the operations that this map has
// refused since it was made or restored. It serves only the engine.
func (m *HostStateMap) OverLimit() map[string]int64 { return maps.Clone(m.refusals) }

func (m *HostStateMap) overLimit(b *bound) Outcome {
	m.refusals[b.name]++
	return Outcome{Status: OverLimit, Limit: b.text}
}

// exceeded returns the bound if adding to what is held would pass it, and nil
// otherwise. What adds nothing is always taken, even by a map that passed the bound in format 1.
func (m *HostStateMap) exceeded(b *bound, held, added int64) *bound {
	if m.format >= 2 && added > 0 && held+added > b.most {
		return b
	}
	return nil
}

// newHostsLimit judges the naming of hosts that the map does not have yet.
func (m *HostStateMap) newHostsLimit(b *bound, added int64) *bound {
	return m.exceeded(b, int64(len(m.hosts))-m.hostsWithNodes, added)
}

// hostLimit judges an operation that would add this host, if the map lacks it.
func (m *HostStateMap) hostLimit(b *bound, name string) *bound {
	if m.hosts[name] != nil {
		return nil
	}
	return m.newHostsLimit(b, 1)
}

// reportLimit judges a report for a node, which is nil if it is new.
func (m *HostStateMap) reportLimit(h *HostState, r *messages.NodeReport) *bound {
	var nodes, bytes int64
	if owner := m.hosts[r.Host]; owner != nil {
		nodes, bytes = int64(len(owner.nodes)), owner.reportBytes
	}
	newNodes, newBytes := int64(1), reportBytes(r)
	if h != nil {
		newNodes, newBytes = 0, newBytes-reportBytes(h.report)
	}
	for _, b := range [...]*bound{
		m.exceeded(nodesOfHost, nodes, newNodes), m.exceeded(bytesOfHost, bytes, newBytes),
		m.exceeded(allNodes, int64(m.nodeCount), newNodes), m.exceeded(allBytes, m.reportBytes, newBytes),
	} {
		if b != nil {
			return b
		}
	}
	return nil
}

func (m *HostStateMap) aggregatesLimit(changes map[string]*aggregate) *bound {
	var added int64
	newHosts := map[string]bool{}
	for name, a := range changes {
		added += a.bytes()
		if m.aggregates[name] != nil {
			added -= m.aggregates[name].bytes()
		}
		for _, member := range a.Hosts {
			if m.hosts[member] == nil {
				newHosts[member] = true
			}
		}
	}
	if b := m.exceeded(allAggregates, m.aggregateBytes, added); b != nil {
		return b
	}
	return m.newHostsLimit(namedHosts, int64(len(newHosts)))
}

func (a *aggregate) bytes() int64 {
	size := recordBytes + textBytes(a.Hosts, itemBytes)
	for key, text := range a.Metadata {
		size += itemBytes + len(key) + len(text)
	}
	return int64(size)
}

// reportBytes leaves out the traits' overhead, since nodes of one build share their traits.
func reportBytes(r *messages.NodeReport) int64 {
	size := recordBytes + textBytes(r.Instances, instanceBytes) + textBytes(r.Traits, 0) + len(r.CPUInfo) +
		keyBytes(r.Resources) + keyBytes(r.Metrics) + keyBytes(r.Stats)
	for _, text := range r.Stats {
		size += len(text)
	}
	for _, triple := range r.SupportedInstances {
		size += itemBytes + textBytes(triple[:], 0)
	}
	for _, p := range r.PCIDevicePools {
		size += 2*itemBytes + len(p.VendorID) + len(p.ProductID) + len(p.DevType) + len(p.PhysicalNetwork)
	}
	if r.NUMATopology != nil {
		for _, cell := range r.NUMATopology.Cells {
			size += itemBytes*(4+len(cell.Siblings)+len(cell.MemPages)) + 8*(len(cell.CPUSet)+len(cell.PCPUSet)+len(cell.PinnedCPUs))
			for _, core := range cell.Siblings {
				size += 8 * len(core)
			}
		}
	}
	return int64(size)
}

func textBytes(texts []string, overhead int) (size int) {
	for _, text := range texts {
		size += overhead + len(text)
	}
	return size
}

func keyBytes[V any](m map[string]V) (size int) {
	for key := range m {
		size += itemBytes + len(key)
	}
	return size
}
