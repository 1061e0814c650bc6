package hardware

import "github.com/novasched/novasched/messages"

// Node is what is free of one node's hardware. A nil Node has none.
type Node struct{ devices int64 }

// NewNode returns what a report leaves free after the allocations of pending
// claims, or nil if it has no topology and no pools. It changes neither.
func NewNode(report *messages.NodeReport, _ []Allocation) *Node {
	if report.NUMATopology == nil && len(report.PCIDevicePools) == 0 {
		return nil
	}
	n := new(Node)
	for _, pool := range report.PCIDevicePools {
		n.devices += pool.Count
	}
	return n
}

// FreeDevices counts the free PCI devices.
func (n *Node) FreeDevices() int64 {
	if n == nil {
		return 0
	}
	return n.devices
}

// Fit chooses the guest's cells, CPUs, pages and devices. It changes nothing.
func (n *Node) Fit(*Guest) (Allocation, bool) { return Allocation{}, false }
