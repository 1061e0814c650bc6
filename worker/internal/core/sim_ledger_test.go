package core

import (
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// What each simulated host has.
const (
	slotsPerHost   = 4
	slotMB         = 1024
	pinnedPerHost  = 4
	devicesPerHost = 2
)

// ledger keeps its own books from the fold's verdicts, with none of the fold's arithmetic.
type ledger struct {
	*world
	fleet    *state.HostStateMap
	requests map[string]*messages.Request
	// placed holds every request that was ever accepted, and held the instances that take room now.
	placed map[string][]messages.Selection
	held   map[string]holding
	// running holds the instances that a report has listed.
	running map[string]bool
	racks   map[string]string // by host
	hosts   int
	// refusedAt holds the entry of each request's last refusal, and reserved says that the reservation is made.
	refusedAt map[string]uint64
	reserved  bool
}

type holding struct {
	messages.Selection
	request *messages.Request
}

func (l *ledger) note(r *state.Record) {
	outcomes, _ := l.fleet.Apply(r)
	for i, op := range r.Ops {
		if once, ok := op.(*state.Once); ok {
			op = once.Op
		}
		switch op := op.(type) {
		case *messages.UpdateAggregates:
			if outcomes[i].Status == state.Done {
				l.noteRacks(op.Aggregates)
			}
		case *state.Decision:
			l.checkBasis(op)
			l.checkRefusals(op, outcomes[i].Status)
			if request := l.requests[op.RequestID]; request != nil && outcomes[i].Status == state.Placed {
				l.notePlaced(request, outcomes[i].Selections)
			}
		case *state.HoldRoom:
			l.reserved = l.reserved || outcomes[i].Status == state.Done
		case *messages.Release:
			for _, id := range outcomes[i].Released {
				delete(l.held, id)
			}
		case *messages.NodeReport:
			for _, id := range op.Instances {
				l.running[id] = true
			}
		}
	}
}

// noteRacks relies on each change of racks naming every host that has one.
func (l *ledger) noteRacks(aggregates []messages.Aggregate) {
	for _, a := range aggregates {
		for _, host := range a.Hosts {
			if rack := a.Metadata["rack"]; rack != "" {
				l.racks[host] = rack
			}
		}
	}
}

func (l *ledger) notePlaced(request *messages.Request, selections []messages.Selection) {
	if l.placed[request.RequestID] != nil {
		l.failf("request %s claimed twice", request.RequestID)
	}
	if len(selections) != len(request.InstanceUUIDs) {
		l.failf("request %s got %d of %d instances", request.RequestID, len(selections), len(request.InstanceUUIDs))
	}
	l.placed[request.RequestID] = selections
	for _, s := range selections {
		l.held[s.InstanceUUID] = holding{s, request}
	}
	for _, s := range selections {
		l.checkHost(s.Host)
		l.checkGroup(l.held[s.InstanceUUID])
	}
	l.checkPool()
	l.checkReservation()
}

// usage returns the instances on a host in order, and the CPUs and devices that they have.
func (l *ledger) usage(host string, counts func(id string) bool) (ids []string, cpus []int64, devices int64) {
	for id, h := range l.held {
		if h.Host != host || !counts(id) {
			continue
		}
		ids = append(ids, id)
		if h.NUMA != nil {
			for _, cell := range h.NUMA.Cells {
				cpus = append(cpus, cell.PinnedCPUs...)
			}
		}
		for _, pool := range h.PCI {
			devices += pool.Count
		}
	}
	slices.Sort(ids)
	slices.Sort(cpus)
	return ids, cpus, devices
}

func (l *ledger) checkHost(host string) {
	ids, cpus, devices := l.usage(host, func(string) bool { return true })
	if len(ids) > slotsPerHost {
		l.failf("%s is overbooked with %v", host, ids)
	}
	if len(cpus) > pinnedPerHost || len(slices.Compact(slices.Clone(cpus))) != len(cpus) {
		l.failf("%s gave away the CPUs %v", host, cpus)
	}
	if devices > devicesPerHost {
		l.failf("%s gave away %d devices", host, devices)
	}
}

func (l *ledger) checkGroup(h holding) {
	group, inRack := h.request.InstanceGroup, int64(1)
	for id, other := range l.held {
		if g := other.request.InstanceGroup; group == nil || g == nil || g.UUID != group.UUID || id == h.InstanceUUID {
			continue
		}
		if (other.Host == h.Host) != (group.Policy == messages.Affinity) {
			l.failf("the policy %s is broken: %s is on %s, and %s on %s", group.Policy, id, other.Host, h.InstanceUUID, h.Host)
		}
		if l.racks[other.Host] == l.racks[h.Host] {
			inRack++
		}
	}
	if group != nil && group.Rules != nil && (l.racks[h.Host] == "" || inRack > group.Rules.MaxServerPerDomain) {
		l.failf("a failure domain is overfull: %s makes %d members in the rack %q", h.InstanceUUID, inRack, l.racks[h.Host])
	}
}
