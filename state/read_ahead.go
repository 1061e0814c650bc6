package state

import "slices"

// readAhead keeps a listing of all instances from scanning them once for every page. The map holds them
// in no order, so a page that follows another sorts a good share of the ids ahead of it, and leaves those for the next pages.
// It is no part of the state.
type readAhead struct {
	// ids are, in order, all that sorted after the id after and were there at the scan, up to some last one.
	after string
	ids   []string
	// added are those that have come since, and sort into that stretch.
	added []string
}

const (
	// One scan reads ahead a share of all instances, so that a whole listing takes about so many scans.
	scansPerListing = 16
	// mostAdded is how many newcomers are noted before the stretch is given up.
	mostAdded = 4096
)

func (m *HostStateMap) addInstance(id string) *instance {
	inst := &instance{id: id}
	m.instances.put(inst)
	m.ahead.note(id)
	return inst
}

func (r *readAhead) note(id string) {
	if len(r.ids) == 0 || id <= r.after || id > r.ids[len(r.ids)-1] {
		return
	}
	r.added = append(r.added, id)
	if len(r.added) > mostAdded {
		*r = readAhead{}
	}
}

// instancesAfter returns, in no order and perhaps twice, some instances among which are the first limit after an id.
func (m *HostStateMap) instancesAfter(after string, limit int) []*instance {
	if found, enough := m.ahead.candidates(m, after, limit); enough {
		return found
	}
	stretch := firstInstances(m.instances.all, after, max(limit, m.instances.count/scansPerListing), func(*instance) bool { return true })
	m.ahead = readAhead{after: after}
	if len(stretch) <= limit {
		return stretch
	}
	for _, inst := range stretch {
		m.ahead.ids = append(m.ahead.ids, inst.id)
	}
	return stretch[:limit]
}

func (r *readAhead) candidates(m *HostStateMap, after string, limit int) (found []*instance, enough bool) {
	if after < r.after {
		return nil, false
	}
	keepIfStillThere := func(id string) {
		if inst := m.instances.get(id); inst != nil && inst.id == id && id > after {
			found = append(found, inst)
		}
	}
	at, _ := slices.BinarySearch(r.ids, after)
	for ; at < len(r.ids) && len(found) < limit; at++ {
		keepIfStillThere(r.ids[at])
	}
	enough = len(found) == limit
	for _, id := range r.added {
		keepIfStillThere(id)
	}
	return found, enough
}
