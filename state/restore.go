package state

import (
	"bufio"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/novasched/novasched/messages"
)

// Restore reads a snapshot to its end. The error wraps ErrNewerFormat,
// ErrDamaged, or both ErrDamaged and what the reader returned.
func Restore(in io.Reader) (*HostStateMap, error) {
	r := &frameReader{in: bufio.NewReaderSize(in, 64<<10)}
	if magic := r.read(len(snapshotMagic)); r.err == nil && string(magic) != snapshotMagic {
		r.err = errors.New("it is no snapshot")
	}
	version := r.uvarint()
	if r.err == nil && version > NewestFormat {
		return nil, fmt.Errorf("snapshot format %d: %w", version, ErrNewerFormat)
	}
	m := NewInFormat(max(1, int(version)))
	r.format = m.format
	m.restoreEntries(r)
	sum := r.sum
	if stored := r.read(4); r.err == nil && binary.BigEndian.Uint32(stored) != sum {
		r.err = errors.New("its checksum is wrong")
	}
	if r.err == nil {
		if _, err := r.in.ReadByte(); !errors.Is(err, io.EOF) {
			r.err = errors.Join(errors.New("it does not end after its checksum"), err)
		}
	}
	if r.err != nil {
		return nil, fmt.Errorf("%w snapshot: %w", ErrDamaged, r.err)
	}
	return m, nil
}

func (m *HostStateMap) restoreEntries(r *frameReader) {
	var h snapshotHeader
	readFrames(r, 1, (*codec).snapshotHeader, func(read *snapshotHeader) bool { h = *read; return true })
	m.seq = h.seq
	m.serial = h.serial
	m.stamp = h.stamp
	m.clock = h.clock
	m.sweptAt = h.sweptAt
	const mostReserved = 1 << 21 // the counts have not met the checksum yet
	m.instances.reserve(int(min(h.instances, mostReserved)))
	m.requests.reserve(int(min(h.instances+h.ended, mostReserved)))
	readFrames(r, h.configs, (*codec).storedConfig, func(c *storedConfig) bool { m.configs[c.ID] = new(*c); return true })
	readFrames(r, h.writers, (*codec).writer, func(w *writer) bool { m.writers[w.worker] = *w; return true })
	aggregates := map[string]*aggregate{}
	readFrames(r, h.aggregates, (*codec).aggregate, func(a *messages.Aggregate) bool {
		aggregates[a.Name] = &aggregate{Aggregate: *a}
		return true
	})
	m.replaceAggregates(aggregates)
	readFrames(r, h.hosts, (*codec).hostEntry, func(e *hostEntry) bool {
		h := m.host(e.name)
		h.service = e.service
		h.heard = e.heard
		h.heartbeatAt = e.heartbeatAt
		h.eventAt = e.eventAt
		h.reportError = e.reportError
		return true
	})
	m.restoreNodes(r, h)
	readFrames(r, h.reservations, (*codec).storedReservation, m.restoreReservation)
	m.restoreRequests(r, h)
}

func (m *HostStateMap) restoreNodes(r *frameReader, h snapshotHeader) {
	// The nodes list all their instances as running at first, since the snapshot says itself which listings are leftovers.
	idle := map[*HostState]map[string]idleListing{}
	var ids []string
	prepare := func(run []nodeEntry) {
		ids = ids[:0]
		for _, e := range run {
			if e.report != nil {
				ids = append(ids, e.report.Instances...)
			}
		}
		m.instances.warm(ids)
	}
	readRuns(r, h.nodes, (*codec).nodeEntry, prepare, func(e *nodeEntry) bool {
		if e.report == nil {
			return false
		}
		listings := e.idle
		e.idle = nil
		n := m.putReport(nil, e)
		n.changedSeq = e.changedSeq
		if listings != nil {
			idle[n] = listings
		}
		return true
	})
	for n, listings := range idle {
		n.idle = listings
	}
}

// restoreRequests reads what the map knows of requests, changes and instances beyond the nodes' reports.
func (m *HostStateMap) restoreRequests(r *frameReader, h snapshotHeader) {
	readFrames(r, h.ended, (*codec).endedRequest, func(e *endedRequest) bool {
		m.requests.put(e.request)
		m.ended = append(m.ended, *e)
		return e.receipt.sound()
	})
	readFrames(r, h.changes, (*codec).madeChange, func(change *madeChange) bool { m.rememberChange(*change); return true })
	descriptions := []description{{}}
	readFrames(r, h.descriptions, (*codec).str, func(encoded *string) bool {
		descriptions = append(descriptions, m.descriptions.intern([]byte(*encoded)))
		return true
	})
	// A snapshot holds no unused description, so the first record need not look for any.
	m.descriptions.keptBytes = m.descriptions.bytes
	var last *request
	var ids, requestIDs []string
	prepare := func(run []storedInstance) {
		ids, requestIDs = ids[:0], requestIDs[:0]
		for i := range run {
			ids = append(ids, run[i].id)
			if run[i].receipt != "" {
				requestIDs = append(requestIDs, run[i].receipt.id())
			}
		}
		m.instances.warm(ids)
		m.requests.warm(requestIDs)
	}
	readRuns(r, h.instances, (*codec).storedInstance, prepare, func(s *storedInstance) bool {
		inst := m.instance(s.id)
		if !s.sameRequest {
			last = m.restoreRequest(s.receipt, inst)
		}
		return (s.receipt == "" || s.receipt.sound()) && m.restoreInstance(inst, s, last, descriptions)
	})
	readFrames(r, h.refusals, (*codec).recentRefusal, func(refusal *recentRefusal) bool {
		m.refusals.add(*refusal)
		return true
	})
	readFrames(r, h.absentees, (*codec).storedAbsentee, func(s *storedAbsentee) bool {
		sound := s.cause >= 0 && s.cause < absenceCauses && s.description < uint64(len(descriptions)) && m.absentees.byID.get(s.id) == nil
		if sound {
			m.absentees.add(&absentee{absence: s.absence, description: descriptions[s.description]})
		}
		return sound
	})
}

func (m *HostStateMap) restoreRequest(stored receipt, first *instance) *request {
	if stored == "" {
		return nil
	}
	r := &request{receipt: stored}
	if len(stored.head()) < len(stored) {
		r.instance = first
	}
	m.requests.put(r)
	return r
}

// restoreInstance says whether the entry makes sense.
func (m *HostStateMap) restoreInstance(inst *instance, s *storedInstance, r *request, descriptions []description) (sound bool) {
	sound = true
	numbered := func(number uint64) description {
		if number >= uint64(len(descriptions)) {
			sound, number = false, 0
		}
		return descriptions[number]
	}
	m.setGroup(inst, s.group)
	inst.name, inst.description = s.name, numbered(s.description)
	inst.request = r
	if r != nil {
		r.placed++
	}
	if f := s.facts; f != nil {
		for _, name := range f.leftovers {
			h := m.Node(name.Host, name.Node)
			if h == nil || !inst.listedBy(h) || len(inst.others()) == 0 {
				return false
			}
			inst.makeLeftover(h)
		}
		inst.setReservation(m.Reservation(f.reservation))
		inst.changeFacts(func(into *facts) {
			into.immovable = f.immovable
			into.holding = f.holding
			into.state = f.state
			into.arrival = arrival{to: f.arrivedOn, at: f.arrivedAt, before: numbered(f.before), groupBefore: f.groupBefore}
		})
	}
	k := s.claim
	if k == nil {
		return sound
	}
	node := m.Node(k.node.Host, k.node.Node)
	if node == nil || r == nil {
		return false
	}
	if m.format < 2 {
		k.groupBefore = s.group
	}
	m.setClaim(inst, &claim{
		instance: inst, node: node, demand: k.demand, allocation: k.allocation, inPlace: k.inPlace, expiresAt: k.expiresAt, serial: k.serial,
		resize: k.resize, description: numbered(k.description), groupBefore: k.groupBefore, standIns: k.standIns, pooledGB: k.pooledGB,
	})
	heap.Push(&m.pending, inst.claim)
	return sound
}
