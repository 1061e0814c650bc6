package plugin

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
)

// RequestSpec is a request with its flavor and image translated. Plug-ins must not change it.
type RequestSpec struct {
	*messages.Request

	// Demand is what each instance takes, by class, without zeros.
	Demand []state.Amount
	// RequiredTraits and ForbiddenTraits are sorted and distinct.
	RequiredTraits, ForbiddenTraits []string
	// ImageProperties has canonical names and values.
	ImageProperties map[string]string
	// AcceptsVersion judges a hypervisor_version. It is nil unless the image has img_hv_requested_version.
	AcceptsVersion func(int64) bool
	// Guest is nil unless the request wants NUMA cells or PCI devices.
	Guest *hardware.Guest
	// Warnings say, for the reply, which parts of the flavor and the image have no effect.
	Warnings []string

	// ListedFilters holds the short names in the request's filters, else in enabled_filters.
	ListedFilters []string
	// Fleet answers questions that are not about one node.
	Fleet Fleet
	// Group is nil without a server group. It follows the instances as they are placed.
	Group *state.Census
	// Instance is the id of the instance that is being placed. It changes between a check's calls.
	Instance string
	// Budget takes the steps of a plug-in whose work depends on the node. Any other declares a Cost.
	Budget *Budget
}

// Fleet is the part of the host_state_map that plug-ins may ask as a whole.
type Fleet interface {
	// Aggregates lists all aggregates by name.
	Aggregates() []*messages.Aggregate
	// HostsOf lists the hosts where an instance is running or pending.
	HostsOf(instance string) []string
}

// Wants is the demand for one resource class.
func (s *RequestSpec) Wants(class string) int64 {
	for _, amount := range s.Demand {
		if amount.Class == class {
			return amount.N
		}
	}
	return 0
}
