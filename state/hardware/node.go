package hardware

import (
	"cmp"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
)

// Node is what is free of one node's hardware. It never changes. A nil Node has none.
type Node struct {
	cells              []cell
	pools              []pool
	freeDevices        int64
	cpuRatio, ramRatio float64
}

// pool is all of a report's pools of one kind and place.
type pool struct {
	poolKey
	reported *messages.PCIPool
	// cell is an index into Node.cells, or -1.
	cell int
	free int64
}

// poolKey is in lower case. Its numaNode is -1 for devices in no cell.
type poolKey struct {
	vendorID, productID, devType, physicalNetwork, labels string
	numaNode                                              int64
}

func keyOf(p *messages.PCIPool) poolKey {
	key := poolKey{
		vendorID: strings.ToLower(p.VendorID), productID: strings.ToLower(p.ProductID), devType: strings.ToLower(cmp.Or(p.DevType, typePCI)),
		physicalNetwork: strings.ToLower(p.PhysicalNetwork), labels: strings.ToLower(p.Labels), numaNode: -1,
	}
	if p.NUMANode != nil {
		key.numaNode = *p.NUMANode
	}
	return key
}

// NewNode returns what a report leaves free after the allocations of pending
// claims, or nil if it has no topology and no pools. It changes neither. What
// an allocation holds of hardware that the report lacks is overlooked.
func NewNode(report *messages.NodeReport, taken []Allocation) *Node {
	if report.NUMATopology == nil && len(report.PCIDevicePools) == 0 {
		return nil
	}
	n := &Node{cpuRatio: report.CPUAllocationRatio, ramRatio: report.RAMAllocationRatio}
	if report.NUMATopology != nil {
		n.addCells(report.NUMATopology.Cells, taken)
	}
	if len(report.PCIDevicePools) > 0 {
		n.addPools(report.PCIDevicePools, taken)
	}
	return n
}

// FreeDevices counts the free PCI devices.
func (n *Node) FreeDevices() int64 {
	if n == nil {
		return 0
	}
	return n.freeDevices
}

func (n *Node) addCells(reported []messages.NUMACell, taken []Allocation) {
	// A claimed CPU stays taken even if a newer report puts it in another cell.
	var claimedCPUs []int64
	var claims []messages.CellClaim
	for _, a := range taken {
		if a.NUMA != nil {
			claims, claimedCPUs = append(claims, a.NUMA.Cells...), append(claimedCPUs, a.NUMA.EmulatorCPUs...)
		}
	}
	for _, claim := range claims {
		claimedCPUs = append(claimedCPUs, claim.PinnedCPUs...)
	}
	slices.Sort(claimedCPUs)

	n.cells = make([]cell, min(len(reported), MaxCells))
	for i := range n.cells {
		n.cells[i] = newCell(&reported[i], claimedCPUs)
	}
	for _, claim := range claims {
		if i := n.cellIndex(claim.ID); i >= 0 {
			n.cells[i].take(claim)
		}
	}
	n.groupBySocket(reported[:len(n.cells)])
}

func (n *Node) cellIndex(id int64) int {
	for i := range n.cells {
		if n.cells[i].id == id {
			return i
		}
	}
	return -1
}

// groupBySocket trusts sockets only if every cell names one, as Nova does.
func (n *Node) groupBySocket(reported []messages.NUMACell) {
	if slices.ContainsFunc(reported, func(c messages.NUMACell) bool { return c.Socket == nil }) {
		return
	}
	for i := range reported {
		for j := range reported {
			if *reported[i].Socket == *reported[j].Socket {
				n.cells[i].socket = n.cells[i].socket.with(j)
			}
		}
	}
}

func (n *Node) addPools(reported []messages.PCIPool, taken []Allocation) {
	n.pools = make([]pool, 0, len(reported))
	index := map[poolKey]int{}
	for i := range reported {
		p := &reported[i]
		key := keyOf(p)
		if _, found := index[key]; !found {
			index[key] = len(n.pools)
			n.pools = append(n.pools, pool{poolKey: key, reported: p, cell: n.cellIndex(key.numaNode)})
		}
		n.pools[index[key]].free += p.Count
	}
	for _, a := range taken {
		for _, claim := range a.PCI {
			key := keyOf((*messages.PCIPool)(&claim))
			if i, found := index[key]; found {
				n.pools[i].free = max(0, n.pools[i].free-claim.Count)
			} else {
				n.takeFromAnyOfKind(key, claim.Count)
			}
		}
	}
	for _, p := range n.pools {
		n.freeDevices += p.free
		if p.cell >= 0 {
			n.cells[p.cell].freeDevices += p.free
		}
	}
}

// takeFromAnyOfKind counts a claim whose pool has changed its physical network or its labels, as every pool does that
// names some when the journal comes to a format that has them. Any pool of that kind may hold the devices, so each loses them.
func (n *Node) takeFromAnyOfKind(claimed poolKey, count int64) {
	for i := range n.pools {
		p := &n.pools[i]
		claimed.physicalNetwork = p.physicalNetwork
		claimed.labels = p.labels
		if p.poolKey == claimed {
			p.free = max(0, p.free-count)
		}
	}
}
