package state

import "slices"

// A leftover is a stopped definition of an instance that lives on another node, as libvirt leaves one
// behind on the source of a migration. Its node's report counts its usage, but it is no place of
// the instance: it makes no duplicate, and counts for no group. It becomes a listing like any
// other once it is started, or once no other node lists the instance.

func (inst *instance) leftovers() []*HostState {
	if nodes := inst.facts().leftovers; nodes != nil {
		return *nodes
	}
	return nil
}

func (inst *instance) leftOn(h *HostState) bool {
	if inst.uncommon == nil {
		return false
	}
	_, found := slices.BinarySearchFunc(inst.leftovers(), h, Compare)
	return found
}

func (inst *instance) addLeftover(h *HostState) {
	nodes := inst.leftovers()
	at, _ := slices.BinarySearchFunc(nodes, h, Compare)
	inst.setLeftovers(slices.Insert(slices.Clone(nodes), at, h))
}

func (inst *instance) removeLeftover(h *HostState) {
	if inst.leftOn(h) {
		inst.setLeftovers(slices.DeleteFunc(slices.Clone(inst.leftovers()), func(other *HostState) bool { return other == h }))
		h.fleet.notify(h, ChangedUsage)
	}
}

func (inst *instance) setLeftovers(nodes []*HostState) {
	inst.changeFacts(func(f *facts) {
		f.leftovers = nil
		if len(nodes) > 0 {
			f.leftovers = &nodes
		}
	})
}

// awake says whether some node lists the instance in another state than stopped.
func (inst *instance) awake() bool {
	for h := range inst.listings {
		if !h.hasStopped(inst) {
			return true
		}
	}
	return false
}

// setStoppedCopiesAside makes leftovers of the stopped listings of an instance that is awake elsewhere.
// The target of a move keeps its listing, because a source that has died goes on showing the instance as running.
func (inst *instance) setStoppedCopiesAside() {
	if len(inst.others()) == 0 || !inst.awake() {
		return
	}
	var stopped []*HostState
	for h := range inst.listings {
		if h.hasStopped(inst) && h.name != inst.facts().arrival.to {
			stopped = append(stopped, h)
		}
	}
	for _, h := range stopped {
		inst.makeLeftover(h)
	}
}

// makeLeftover takes a node that lists the instance beside another.
func (inst *instance) makeLeftover(h *HostState) {
	inst.unlist(h)
	inst.addLeftover(h)
	h.fleet.notify(h, ChangedUsage)
}
