package weighers

import "github.com/novasched/novasched/state"

var pciWeigher = Weigher{
	Name:       "PCIWeigher",
	Multiplier: multiplier("pci_weight_multiplier", "1.0", "Above 0 prefers hosts with fewer free PCI devices, to keep those for guests that need them."),
	New:        byNode(func(h *state.HostState) float64 { return float64(100 - min(h.Hardware().FreeDevices(), 99)) }),
}
