package state

import "slices"

// A listing is stale if its host is forced down, and the instance has been restarted elsewhere. A host that is off sends
// no report that would drop the instance. The fold keeps such a listing, since the host may come back with its old copy.

func (inst *instance) staleOn(h *HostState) bool {
	if !h.host.service.ForcedDown {
		return false
	}
	if a := inst.facts().arrival; a.happened() {
		return a.to != h.name
	}
	// Of hosts that are all off, the one that has reported last had the instance last.
	for other := range inst.listings {
		if !other.host.service.ForcedDown || other != h && reportedLater(other, h) {
			return true
		}
	}
	return false
}

// IsStale says whether a node's listing of an instance is stale.
func (h *HostState) IsStale(id string) bool {
	inst := h.fleet.instances.get(id)
	return inst != nil && inst.listedBy(h) && inst.staleOn(h)
}

// listedAs is what an instance knows of the nodes that list it.
type listedAs struct {
	node     *HostState
	uncommon *uncommon
}

func (inst *instance) setListings(l listedAs) {
	inst.tally(-1)
	inst.node, inst.uncommon = l.node, l.uncommon
	inst.tally(+1)
}

// HideStaleListings has each instance seem to be only where it has been restarted, until End. It must precede the first Lift.
func (r *Rehearsal) HideStaleListings() {
	for inst := range r.fleet.scattered {
		if slices.ContainsFunc(inst.listers(), inst.staleOn) && !inst.onlySeemsAwake() {
			r.hidden[inst] = listedAs{inst.node, inst.uncommon}
		}
	}
	if len(r.hidden) == 0 {
		return
	}
	// The reports still count the disks of the hidden listings, so each pool must go on knowing that it has those twice.
	m := r.fleet
	m.countCopies()
	before := map[*pool]int64{}
	for _, p := range m.pools {
		before[p] = p.reportedTwiceGB
	}
	for inst := range r.hidden {
		inst.setListings(inst.withoutStaleListings())
	}
	m.countCopies()
	for p, twiceGB := range before {
		p.hiddenTwiceGB = twiceGB - p.reportedTwiceGB
		p.reportedTwiceGB = twiceGB
	}
}

// onlySeemsAwake says that the instance is stopped, though a stale listing shows it running. It must
// not move then: the fold would take its listing on the target for a leftover, and the stale one for its place.
func (inst *instance) onlySeemsAwake() bool {
	for h := range inst.listings {
		if !inst.staleOn(h) && !h.hasStopped(inst) {
			return false
		}
	}
	return inst.awake()
}

func (r *Rehearsal) showStaleListings() {
	if len(r.hidden) == 0 {
		return
	}
	for inst, listings := range r.hidden {
		inst.setListings(listings)
	}
	for _, p := range r.fleet.pools {
		p.hiddenTwiceGB = 0
	}
	clear(r.hidden)
}

func (inst *instance) withoutStaleListings() listedAs {
	live := slices.DeleteFunc(inst.listers(), inst.staleOn)
	rest := &uncommon{others: map[*HostState]struct{}{}, facts: inst.facts()}
	for _, h := range live[1:] {
		rest.others[h] = struct{}{}
	}
	if !rest.arrival.happened() {
		// Without a move's claim, nobody knows on which of the nodes it had that hardware.
		rest.holding = nil
	}
	if len(live) == 1 {
		rest.arrival = arrival{}
	}
	return listedAs{live[0], rest}
}
