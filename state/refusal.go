package state

import "github.com/cespare/xxhash/v2"

// recentRefusals remembers which requests were refused lately. A caller that is refused goes on as if nothing
// were claimed, so from format 3 on, a try of that request which had arrived before the refusal must not claim.
// A refusal is kept for as long as an ended request, which is longer than any try can be under way.
type recentRefusals struct {
	// list is oldest first.
	list []recentRefusal
	// latest holds the record of each request's last refusal.
	latest map[uint64]uint64
}

type recentRefusal struct {
	// request is a hash of the request's id.
	request uint64
	seq     uint64
	at      int64
}

func (r *recentRefusals) add(refusal recentRefusal) {
	if r.latest == nil {
		r.latest = map[uint64]uint64{}
	}
	if r.latest[refusal.request] != refusal.seq {
		r.list = append(r.list, refusal)
		r.latest[refusal.request] = refusal.seq
	}
}

func (r *recentRefusals) forget(clock int64) {
	for len(r.list) > maxEndedRequests || len(r.list) > 0 && clock-r.list[0].at > endedRequestLife {
		if oldest := r.list[0]; r.latest[oldest.request] == oldest.seq {
			delete(r.latest, oldest.request)
		}
		r.list = r.list[1:]
	}
}

func (m *HostStateMap) noteRefusal(d *Decision) {
	if m.format >= 3 {
		m.refusals.add(recentRefusal{request: xxhash.Sum64String(d.RequestID), seq: m.seq, at: m.clock})
	}
}

// overtaken says whether the decision's request was refused after this try of it had arrived.
func (m *HostStateMap) overtaken(d *Decision) bool {
	if len(m.refusals.list) == 0 {
		return false
	}
	refusedAt, refused := m.refusals.latest[xxhash.Sum64String(d.RequestID)]
	return refused && refusedAt+uint64(d.Waited) > d.Basis
}
