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
	allReservations  = &bound{"reservations", "a deployment may have at most 10,000 reservations", 10_000}
)

// What the map spends on an item beside its text. These are rough, but fixed, so that every worker counts alike.
const (
	itemBytes     = 48
	instanceBytes = 128
	recordBytes   = 1024
)

// LimitNames lists the names that OverLimit may have.
func LimitNames() (names []string) {
	for _, b := range []*bound{nodesOfHost, bytesOfHost, allNodes, allBytes, strayHosts, namedHosts, allAggregates, allPendingClaims, allReservations} {
		names = append(names, b.name)
	}
	return names
}

// OverLimit counts, by the limit's name, the operations that this map has
// refused since it was made or restored.
func (m *HostStateMap) OverLimit() map[string]int64 { return maps.Clone(m.overLimits) }

func (m *HostStateMap) overLimit(b *bound) Outcome {
	m.overLimits[b.name]++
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
func (m *HostStateMap) reportLimit(h *HostState, r *messages.NodeReport, specBytes int64) *bound {
	var nodes, bytes int64
	if owner := m.hosts[r.Host]; owner != nil {
		nodes, bytes = int64(len(owner.nodes)), owner.reportBytes
	}
	newNodes, newBytes := int64(1), reportBytes(r)+specBytes
	if h != nil {
		newNodes, newBytes = 0, newBytes-reportBytes(h.report)-h.specBytes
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
		size += 2*itemBytes + len(p.VendorID) + len(p.ProductID) + len(p.DevType) + len(p.PhysicalNetwork) + len(p.Labels)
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

// specBytes is what the descriptions that a node's instance_sizes make count against the limits on reports, from
// format 3 on. Such a description outlasts the report that gave it, so it counts for as long as the node lists the instance.
func (m *HostStateMap) specBytes(h *HostState, r *messages.NodeReport) (total int64) {
	if m.format < 3 {
		return 0
	}
	var given map[string]int
	for i := range r.InstanceSizes {
		size := &r.InstanceSizes[i]
		if len(size.ExtraSpecs) == 0 && len(size.PCIRequests) == 0 {
			continue
		}
		if given == nil {
			given = map[string]int{}
		}
		c := codec{format: m.format, buf: m.scratch[:0]}
		c.sharedDescription(reportedDescription(size))
		m.scratch = c.buf
		given[messages.CanonicalID(size.InstanceUUID)] = min(len(c.buf)+1, maxDescriptionBytes)
	}
	if given == nil && (h == nil || h.specBytes == 0) {
		return 0
	}
	for _, id := range r.Instances {
		bytes := given[messages.CanonicalID(id)]
		if inst := m.instances.get(id); inst != nil && inst.description.sizeOnly() {
			bytes = max(bytes, len(inst.description.encoded()))
		}
		// A description of sizes alone is within what the instance counts anyway.
		total += int64(max(0, bytes-instanceBytes/2))
	}
	return total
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
