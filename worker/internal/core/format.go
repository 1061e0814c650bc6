package core

import (
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// found starts a new deployment in the newest format. A deployment is new if no
// worker has ever written to its journal, which is known only once all that the
// journal held at this worker's start has been folded. No task is done before
// the first batch is back, so none is decided in format 1.
func (c *Core) found() {
	if c.fleet.Seq() >= c.Head && c.sent.number == 0 && (c.open.wanted || len(c.held) > 0) {
		c.open.format, c.open.wanted = state.NewestFormat, true
		c.send()
	}
}

// formatFor is the format that the batch must have if it is to hold an operation.
func (c *Core) formatFor(op state.Op) int {
	if _, upgrade := op.(*messages.UpgradeJournal); upgrade {
		return state.NewestFormat
	}
	return c.fleet.Format()
}

func (c *Core) journalStatus() *messages.JournalStatus {
	return &messages.JournalStatus{Format: c.fleet.Format(), NewestFormat: state.NewestFormat, Seq: c.fleet.Seq()}
}

// checkFormat refuses a request whose promises the fold of format 1 could not keep.
func (c *Core) checkFormat(r *messages.Request) *messages.Error {
	if c.fleet.Format() >= 2 {
		return nil
	}
	onNetwork := func(p messages.PCIRequest) bool {
		return slices.ContainsFunc(p.Spec, func(spec messages.PCISpec) bool { return spec.PhysicalNetwork != "" })
	}
	g := r.InstanceGroup
	switch {
	case r.Resize:
		return state.NeedsUpgrade("resize")
	case g != nil && g.Rules != nil && g.Rules.SpreadBy != "":
		return state.NeedsUpgrade("instance_group.rules.spread_by")
	case g != nil && r.Flavor.ExtraSpecs[state.SpreadBySpec] != "":
		return state.NeedsUpgrade("flavor.extra_specs." + state.SpreadBySpec)
	case slices.ContainsFunc(r.PCIRequests, onNetwork):
		return state.NeedsUpgrade("physical_network in pci_requests")
	}
	return nil
}
