package replay

import (
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/recording"
)

// standIn plays the part of the nodes for Options.Confirm: it starts each
// instance that a typed request places, and has the node report it.
type standIn struct {
	nodes map[messages.NodeName]*simulatedNode
	// where holds the node of each instance that was started.
	where map[string]*simulatedNode
	// Without Options.Confirm, placed counts the typed claims, and confirmed says that some report ended a claim.
	placed    int
	confirmed bool
}

type simulatedNode struct {
	// typed is the node's last report in the file. It knows nothing of started.
	typed   *messages.NodeReport
	started map[string]holding
	// last is what report returned last, and added has started since. last is nil if anything else has changed.
	last  *messages.NodeReport
	added []string
}

type holding struct {
	demand   []state.Amount
	hardware hardware.Allocation
}

// start follows a typed request's claim.
func (p *Player) start(s *recording.Step, claim *state.Claim, selections []messages.Selection) {
	sim := &p.standIn
	sim.placed += len(selections)
	if !p.options.Confirm {
		return
	}
	if sim.nodes == nil {
		sim.nodes, sim.where = map[messages.NodeName]*simulatedNode{}, map[string]*simulatedNode{}
	}
	var changed []*simulatedNode
	for _, selection := range selections {
		name, id := messages.NodeName{Host: selection.Host, Node: selection.Node}, selection.InstanceUUID
		if sim.nodes[name] == nil {
			sim.nodes[name] = &simulatedNode{typed: p.state.Node(name.Host, name.Node).Report(), started: map[string]holding{}}
		}
		n, source := sim.nodes[name], sim.where[id]
		if slices.Contains(n.typed.Instances, id) {
			continue // only the file knows what this instance held before, so it must end the claim
		}
		if source != nil {
			sim.stop(id, source)
			changed = append(changed, source)
		}
		if source == n {
			p.apply(s, &messages.Release{InstanceUUIDs: []string{id}, Resized: true})
		}
		sim.where[id], n.started[id] = n, holding{claim.Demand, hardware.Allocation{NUMA: selection.NUMA, PCI: selection.PCI}}
		n.added = append(n.added, id)
		changed = slices.Insert(changed, 0, n) // a move's destination reports before its source
	}
	reported := map[*simulatedNode]bool{}
	for _, n := range changed {
		if !reported[n] {
			reported[n] = true
			p.apply(s, n.report())
		}
	}
}

// applyLine folds a line that is no request, and keeps the started instances in step with it.
func (p *Player) applyLine(s *recording.Step) state.Outcome {
	sim := &p.standIn
	pending := p.state.PendingClaims()
	op := s.Op
	report, isReport := op.(*messages.NodeReport)
	if isReport {
		if n := sim.nodes[messages.NodeName{Host: report.Host, Node: report.Node}]; n != nil {
			// An instance that the file reports is the file's from then on.
			for _, id := range report.Instances {
				sim.stop(id, n)
			}
			n.typed, n.last = report, nil
			op = n.report()
		}
	}
	outcome := p.apply(s, op)
	sim.confirmed = sim.confirmed || isReport && p.state.PendingClaims() < pending
	switch op := op.(type) {
	case *messages.Release:
		for _, id := range op.InstanceUUIDs {
			if n := sim.where[id]; n != nil && !op.Resized {
				sim.stop(id, n)
				p.apply(s, n.report())
			}
		}
	case *messages.DeleteNode:
		p.forgetRemovedNodes()
	}
	return outcome
}

func (sim *standIn) stop(id string, n *simulatedNode) {
	if sim.where[id] == n {
		delete(n.started, id)
		delete(sim.where, id)
		n.last = nil
	}
}

// forgetRemovedNodes keeps a later release from bringing a node back with a report.
func (p *Player) forgetRemovedNodes() {
	for name, n := range p.standIn.nodes {
		if p.state.Node(name.Host, name.Node) == nil {
			for id := range n.started {
				p.standIn.stop(id, n)
			}
			delete(p.standIn.nodes, name)
		}
	}
}

// report is the typed report with the started instances counted in.
func (n *simulatedNode) report() *messages.NodeReport {
	if n.last == nil {
		n.last, n.added = n.typed, slices.Sorted(maps.Keys(n.started))
	}
	r := new(fleet.CopyReport(n.last))
	for _, id := range n.added {
		held := n.started[id]
		if held.hardware.NUMA != nil || held.hardware.PCI != nil {
			r = hardware.With(r, held.hardware)
		}
		for _, amount := range held.demand {
			use(r, amount)
		}
		at, _ := slices.BinarySearch(r.Instances, id)
		r.Instances = slices.Insert(r.Instances, at, id)
	}
	if r.NumInstances != nil {
		r.NumInstances = new(*r.NumInstances + int64(len(n.added)))
	}
	n.last, n.added = r, nil
	return r
}

func use(r *messages.NodeReport, amount state.Amount) {
	switch amount.Class {
	case state.VCPU:
		r.VCPUsUsed += amount.N
	case state.MemoryMB:
		r.MemoryMBUsed += amount.N
	case state.DiskGB:
		r.LocalGBUsed += amount.N
		if r.DiskAvailableLeast != nil {
			r.DiskAvailableLeast = new(*r.DiskAvailableLeast - amount.N)
		}
	default:
		if stock, found := r.Resources[amount.Class]; found {
			stock.Used += amount.N
			r.Resources[amount.Class] = stock
		}
	}
}

// Unconfirmed counts the claims that typed requests have made so far, if nothing has
// confirmed any of them, and is otherwise 0.
func (p *Player) Unconfirmed() int {
	if p.standIn.confirmed || p.options.Confirm {
		return 0
	}
	return p.standIn.placed
}
