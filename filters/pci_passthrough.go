package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state/hardware"
)

// pciPassthroughFilter passes a node that has the guest's devices free, in whichever cells.
var pciPassthroughFilter = Filter{
	Name: "PciPassthroughFilter",
	Options: []plugin.Option{{
		Section: "pci", Name: "alias", Kind: plugin.Multi,
		Help: "A kind of PCI device that flavors may name: a JSON map of name, vendor_id, product_id, device_type and numa_policy.",
		Check: func(line string) error {
			_, err := hardware.ParseAlias(line)
			return err
		},
	}},
	Forced: true,
	Needed: func(spec *plugin.RequestSpec) string {
		if len(spec.PCIRequests) > 0 {
			return "pci_requests"
		}
		if wantsDevices(spec) {
			return "the extra spec pci_passthrough:alias"
		}
		return ""
	},
	New: func(plugin.Settings) (Prepare, error) {
		return func(spec *plugin.RequestSpec) (Check, error) {
			if !wantsDevices(spec) {
				return Check{}, nil
			}
			return guestFits(&hardware.Guest{Devices: spec.Guest.Devices}, spec.Budget), nil
		}, nil
	},
}

func wantsDevices(spec *plugin.RequestSpec) bool {
	return spec.Guest != nil && len(spec.Guest.Devices) > 0
}
