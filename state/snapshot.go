package state

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/novasched/novasched/messages"
)

const snapshotMagic = "NSS"

// Snapshot is the state at one record. Taking it is quick and shares only what
// never changes, so another goroutine may write it while the fold goes on.
type Snapshot struct {
	format       int
	header       snapshotHeader
	configs      []storedConfig
	writers      []writer
	aggregates   []*messages.Aggregate
	hosts        []hostEntry
	nodes        []nodeEntry
	ended        []endedRequest
	instances    []instanceEntry
	extras       []instanceExtras
	changes      []madeChange
	refusals     []recentRefusal
	absentees    []*absentee
	reservations []storedReservation
}

type snapshotHeader struct {
	seq, serial           uint64
	stamp, clock, sweptAt int64
	// How many entries of each kind follow, in this order.
	configs, writers, aggregates, hosts, nodes, ended, instances int64
	// Format 2 has these two kinds before the instances.
	changes, descriptions int64
	// Format 3 has the reservations after the nodes, and the other two kinds after the instances.
	reservations, refusals, absentees int64
}

type hostEntry struct {
	name                 string
	service              Service
	heard                bool
	heartbeatAt, eventAt int64
	reportError          string
}

type nodeEntry struct {
	report                *messages.NodeReport
	reportSeq, changedSeq uint64
	reportedAt, updatedAt int64
	idle                  map[string]idleListing
	specBytes             int64
}

// instanceEntry is an instance of which more is known than reports say. There may be millions, and they are sorted, so it is kept small.
//
// The fold goes on changing instances, groups and claims. So the goroutine that encodes
// reads only the instance's id, the group's uuid, and the claim's fields but heapIndex.
type instanceEntry struct {
	instance    *instance
	receipt     receipt
	digest      uint64 // the receipt's, for sorting
	description description
	// extras is an index into the snapshot's. It is 0 for an instance that has none.
	extras int
}

// instanceExtras is what only some instances have.
type instanceExtras struct {
	name  string
	group *group
	claim *claim
	facts *facts // a copy, or nil if the instance has none
}

// Snapshot captures the folded state.
func (m *HostStateMap) Snapshot() *Snapshot {
	m.DiscardDrafts()
	s := &Snapshot{
		format:       m.format,
		changes:      slices.Clone(m.changes),
		reservations: m.storedReservations(),
		refusals:     slices.Clone(m.refusals.list),
		absentees:    slices.AppendSeq(make([]*absentee, 0, m.absentees.byID.count), m.absentees.inOrder),
		writers:      slices.Collect(maps.Values(m.writers)),
		aggregates:   m.Aggregates(),
		hosts:        make([]hostEntry, 0, len(m.hosts)),
		nodes:        make([]nodeEntry, 0, m.nodeCount),
		ended:        slices.Clone(m.ended),
		instances:    make([]instanceEntry, 0, m.instancesToStore()),
		extras:       make([]instanceExtras, 1, 1+m.lastExtras+m.lastExtras/16),
	}
	for _, c := range m.configsByUse() {
		s.configs = append(s.configs, *c)
	}
	for _, h := range m.hosts {
		s.hosts = append(s.hosts, hostEntry{h.name, h.service, h.heard, h.heartbeatAt, h.eventAt, h.reportError})
		for _, n := range h.nodes {
			s.nodes = append(s.nodes, nodeEntry{n.report, n.reportSeq, n.changedSeq, n.reportedAt, n.updatedAt, n.idle, n.specBytes})
		}
	}
	for inst := range m.instances.all {
		e, extras := instanceEntry{description: inst.description}, instanceExtras{name: inst.name, group: inst.group, claim: inst.claim}
		if inst.request != nil {
			e.receipt = inst.request.receipt
		}
		if f := inst.facts(); f != (facts{}) {
			extras.facts = new(f)
		}
		if extras != (instanceExtras{}) {
			e.extras, s.extras = len(s.extras), append(s.extras, extras)
		}
		if e != (instanceEntry{}) {
			e.instance = inst
			s.instances = append(s.instances, e)
		}
	}
	m.lastExtras = len(s.extras)
	s.header = snapshotHeader{
		seq: m.seq, serial: m.serial, stamp: m.stamp, clock: m.clock, sweptAt: m.sweptAt,
		configs: int64(len(s.configs)), writers: int64(len(s.writers)), aggregates: int64(len(s.aggregates)),
		hosts: int64(len(s.hosts)), nodes: int64(len(s.nodes)), ended: int64(len(s.ended)),
		changes: int64(len(s.changes)), instances: int64(len(s.instances)),
		refusals: int64(len(s.refusals)), absentees: int64(len(s.absentees)), reservations: int64(len(s.reservations)),
	}
	return s
}

// instancesToStore is an estimate, so that the list is seldom grown. From format 2 on, nearly every instance has a description.
func (m *HostStateMap) instancesToStore() int {
	if m.format >= 2 {
		return m.instances.count
	}
	return m.requests.count - len(m.ended)
}

// Hash is equal for equal states, however they were reached.
func (s *Snapshot) Hash() uint64 {
	digest := xxhash.New()
	_ = s.Encode(digest) // a digest never fails
	return digest.Sum64()
}

// Encode writes the snapshot, in an order of its own. Calls must not overlap.
func (s *Snapshot) Encode(out io.Writer) error {
	s.sort()
	descriptions, numbers := s.numberDescriptions()
	s.header.descriptions = int64(len(descriptions))
	sum := crc32.New(castagnoli)
	w := frameWriter{out: bufio.NewWriterSize(io.MultiWriter(out, sum), 64<<10), codec: codec{format: s.format}}
	_, _ = w.out.Write(binary.AppendUvarint([]byte(snapshotMagic), uint64(s.format))) // Flush reports errors
	writeFrames(&w, []snapshotHeader{s.header}, (*codec).snapshotHeader)
	writeFrames(&w, s.configs, (*codec).storedConfig)
	writeFrames(&w, s.writers, (*codec).writer)
	writeFrames(&w, s.aggregates, func(c *codec, a **messages.Aggregate) { c.aggregate(*a) })
	writeFrames(&w, s.hosts, (*codec).hostEntry)
	writeFrames(&w, s.nodes, (*codec).nodeEntry)
	writeFrames(&w, s.reservations, (*codec).storedReservation)
	writeFrames(&w, s.ended, (*codec).endedRequest)
	writeFrames(&w, s.changes, (*codec).madeChange)
	writeFrames(&w, descriptions, (*codec).str)
	var last receipt
	var stored storedInstance
	writeFrames(&w, s.instances, func(c *codec, e *instanceEntry) {
		stored = e.stored(&s.extras[e.extras], numbers)
		stored.sameRequest = e.receipt == last
		if stored.sameRequest {
			stored.receipt = ""
		}
		last = e.receipt
		c.storedInstance(&stored)
	})
	writeFrames(&w, s.refusals, (*codec).recentRefusal)
	writeFrames(&w, s.absentees, func(c *codec, a **absentee) {
		c.storedAbsentee(&storedAbsentee{absence: (*a).absence, description: numbers[(*a).description]})
	})
	if err := w.out.Flush(); err != nil {
		return err
	}
	_, err := out.Write(sum.Sum(nil))
	return err
}

// numberDescriptions lists the distinct descriptions as the sorted instances meet them, and numbers them from 1.
func (s *Snapshot) numberDescriptions() (encoded []string, numbers map[description]uint64) {
	numbers = map[description]uint64{{}: 0}
	number := func(d description) {
		if _, found := numbers[d]; !found {
			encoded = append(encoded, d.encoded())
			numbers[d] = uint64(len(encoded))
		}
	}
	for i := range s.instances {
		number(s.instances[i].description)
		extras := &s.extras[s.instances[i].extras]
		if extras.claim != nil {
			number(extras.claim.description)
		}
		if extras.facts != nil {
			number(extras.facts.arrival.before)
		}
	}
	for _, a := range s.absentees {
		number(a.description)
	}
	return encoded, numbers
}

func (e *instanceEntry) stored(extras *instanceExtras, numbers map[description]uint64) storedInstance {
	s := storedInstance{id: e.instance.id, name: extras.name, receipt: e.receipt, description: numbers[e.description]}
	if extras.group != nil {
		s.group = extras.group.uuid
	}
	if c := extras.claim; c != nil {
		s.claim = &storedClaim{
			node: c.node.name, demand: c.demand, allocation: c.allocation, inPlace: c.inPlace, expiresAt: c.expiresAt, serial: c.serial,
			resize: c.resize, description: numbers[c.description], groupBefore: c.groupBefore, standIns: c.standIns, pooledGB: c.pooledGB,
		}
	}
	if f := extras.facts; f != nil {
		s.facts = &storedFacts{
			immovable: f.immovable, holding: f.holding, state: f.state,
			arrivedOn: f.arrival.to, arrivedAt: f.arrival.at, before: numbers[f.arrival.before], groupBefore: f.arrival.groupBefore,
		}
		if f.reservation != nil {
			s.facts.reservation = f.reservation.Name
		}
		if f.leftovers != nil {
			for _, h := range *f.leftovers {
				s.facts.leftovers = append(s.facts.leftovers, h.name)
			}
		}
	}
	return s
}

// sort puts the instances of one request side by side, so that it is written once.
func (s *Snapshot) sort() {
	slices.SortFunc(s.writers, func(a, b writer) int { return strings.Compare(a.worker, b.worker) })
	slices.SortFunc(s.hosts, func(a, b hostEntry) int { return strings.Compare(a.name, b.name) })
	slices.SortStableFunc(s.nodes, func(a, b nodeEntry) int { return strings.Compare(a.report.Host, b.report.Host) })
	for i := range s.instances {
		if e := &s.instances[i]; e.receipt != "" {
			e.digest = e.receipt.digest()
		}
	}
	slices.SortFunc(s.instances, func(a, b instanceEntry) int {
		if a.digest != b.digest {
			return cmp.Compare(a.digest, b.digest)
		}
		return cmp.Or(cmp.Compare(a.receipt, b.receipt), cmp.Compare(a.instance.id, b.instance.id))
	})
}

type frameWriter struct {
	out   *bufio.Writer
	codec codec
}

func writeFrames[T any](w *frameWriter, entries []T, each func(*codec, *T)) {
	for i := range entries {
		w.codec.buf = w.codec.buf[:0]
		each(&w.codec, &entries[i])
		_, _ = w.out.Write(binary.AppendUvarint(w.out.AvailableBuffer(), uint64(len(w.codec.buf))))
		_, _ = w.out.Write(w.codec.buf)
	}
}
