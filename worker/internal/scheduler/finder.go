package scheduler

import (
	"slices"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

const noHandover = -1

// finder filters and weighs for a request's instances in turn, each on the survivors of the last.
// It is a rules.Scan or an index.Search, and the two give the same answers.
type finder interface {
	// Filter says whether any node is left for the next instance.
	Filter(first bool) bool
	// Survivors lists those nodes, in no order.
	Survivors() []*state.HostState
	// Weigh sets the scales over the survivors, and Weight applies them to one.
	Weigh()
	Weight(*state.HostState) float64
	// Best ranks the first k of the survivors that keep accepts; all, if keep is nil.
	// If it finds fewer than k, it has shown keep every survivor.
	Best(k int, keep func(*state.HostState) bool) []rules.Ranked
	// BestAmong ranks the first k of the survivors that pass a further static step.
	BestAmong(step *rules.Step, k int) []rules.Ranked
	// Consuming announces that a node's host is about to change.
	Consuming(*state.HostState)
}

// chooseFinder takes the index unless the plug-ins' promises are too weak for
// it, or name so few hosts that a scan of those is quicker.
func (a *attempt) chooseFinder() {
	if a.through == nil {
		a.startScan(a.prepared.Narrow(a.fleet.Nodes()))
		return
	}
	several, apart := len(a.job.Request.InstanceUUIDs) > 1, false
	for s := range a.prepared.Checks {
		switch {
		case s.Only != nil:
			var nodes []*state.HostState
			for _, host := range slices.Compact(slices.Sorted(slices.Values(s.Only))) {
				nodes = append(nodes, a.fleet.NodesOf(host)...)
			}
			a.prepared.Spend(s.Name, stepsPerNamedNode*int64(len(nodes)*len(a.job.Request.InstanceUUIDs)))
			a.startScan(a.prepared.Narrow(nodes))
			return
		case !several || s.Passes == nil || s.Reads != filters.ReadsAnything:
		case !apart && a.prepared.KeepsApart(s):
			apart = true
		default:
			a.handover = 0
		}
	}
	for i := range a.prepared.Scores {
		if score := &a.prepared.Scores[i]; score.Raw != nil && score.Only == nil && score.Key == "" && a.weighers[i].Raw == nil {
			a.handover = 0
		}
	}
	a.search = a.through.Search(a.prepared)
	a.finder = a.search
}

// startScan makes a scan of these nodes the finder.
func (a *attempt) startScan(nodes []*state.HostState) {
	a.scan = &rules.Scan{Prepared: a.prepared, Alive: nodes}
	a.finder, a.search = a.scan, nil
}

// lookAhead follows the filtering for instance i. It hands over to a scan if that is due.
// Otherwise it has the index judge the nodes that a group's policy will open to the next instance.
func (a *attempt) lookAhead(i int) {
	ids, group := a.job.Request.InstanceUUIDs, a.prepared.Spec.Group
	switch {
	case a.search == nil:
	case i == a.handover:
		a.startScan(a.search.Survivors())
	case group != nil && i+1 < len(ids):
		hosts := a.fleet.HostsOf(ids[i+1])
		if len(hosts) > 0 && a.keepsDomainsApart() {
			a.search.Settle(a.fleet.Nodes())
		}
		for _, host := range hosts {
			a.search.Settle(a.fleet.NodesOf(host))
		}
	}
}
