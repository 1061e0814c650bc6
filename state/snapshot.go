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
	"github.com/novasched/novasched/state/hardware"
)

const snapshotMagic = "NSS"

// Snapshot is the state at one record. Taking it is quick and shares only what
// never changes, so another goroutine may write it while the fold goes on.
type Snapshot struct {
	header     snapshotHeader
	configs    []storedConfig
	writers    []writer
	aggregates []*messages.Aggregate
	hosts      []hostEntry
	nodes      []nodeEntry
	ended      []endedRequest
	instances  []instanceEntry
}

type snapshotHeader struct {
	seq, serial           uint64
	stamp, clock, sweptAt int64
	// How many entries of each kind follow, in this order.
	configs, writers, aggregates, hosts, nodes, ended, instances int64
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
}

// instanceEntry is an instance of which more is known than reports say.
type instanceEntry struct {
	// These three are read only for what is fixed when they are made.
	instance *instance
	group    *group
	claim    *claim
	receipt  receipt
	digest   uint64 // the receipt's, for sorting
}

type claimEntry struct {
	host, node string
	demand     []Amount
	allocation *hardware.Allocation
	inPlace    bool
	expiresAt  int64
	serial     uint64
}

// Snapshot captures the folded state.
func (m *HostStateMap) Snapshot() *Snapshot {
	m.DiscardDrafts()
	s := &Snapshot{
		writers:    slices.Collect(maps.Values(m.writers)),
		aggregates: m.Aggregates(),
		hosts:      make([]hostEntry, 0, len(m.hosts)),
		nodes:      make([]nodeEntry, 0, m.nodeCount),
		ended:      slices.Clone(m.ended),
		instances:  make([]instanceEntry, 0, m.requests.count-len(m.ended)),
	}
	for _, c := range m.configsByUse() {
		s.configs = append(s.configs, *c)
	}
	for _, h := range m.hosts {
		s.hosts = append(s.hosts, hostEntry{h.name, h.service, h.heard, h.heartbeatAt, h.eventAt, h.reportError})
		for _, n := range h.nodes {
			s.nodes = append(s.nodes, nodeEntry{n.report, n.reportSeq, n.changedSeq, n.reportedAt, n.updatedAt})
		}
	}
	for inst := range m.instances.all {
		if inst.request != nil {
			s.instances = append(s.instances, instanceEntry{inst, inst.group, inst.claim, inst.request.receipt, 0})
		} else if inst.group != nil {
			s.instances = append(s.instances, instanceEntry{instance: inst, group: inst.group})
		}
	}
	s.header = snapshotHeader{
		m.seq, m.serial, m.stamp, m.clock, m.sweptAt,
		int64(len(s.configs)), int64(len(s.writers)), int64(len(s.aggregates)), int64(len(s.hosts)),
		int64(len(s.nodes)), int64(len(s.ended)), int64(len(s.instances)),
	}
	return s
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
	sum := crc32.New(castagnoli)
	w := frameWriter{out: bufio.NewWriterSize(io.MultiWriter(out, sum), 64<<10)}
	_, _ = w.out.Write(binary.AppendUvarint([]byte(snapshotMagic), formatVersion)) // Flush reports errors
	writeFrames(&w, []snapshotHeader{s.header}, (*codec).snapshotHeader)
	writeFrames(&w, s.configs, (*codec).storedConfig)
	writeFrames(&w, s.writers, (*codec).writer)
	writeFrames(&w, s.aggregates, func(c *codec, a **messages.Aggregate) { c.aggregate(*a) })
	writeFrames(&w, s.hosts, (*codec).hostEntry)
	writeFrames(&w, s.nodes, (*codec).nodeEntry)
	writeFrames(&w, s.ended, (*codec).endedRequest)
	var last receipt
	var stored storedInstance
	writeFrames(&w, s.instances, func(c *codec, e *instanceEntry) {
		stored = storedInstance{id: e.instance.id, sameRequest: e.receipt == last}
		if last = e.receipt; !stored.sameRequest {
			stored.receipt = last
		}
		if e.group != nil {
			stored.group = e.group.uuid
		}
		if k := e.claim; k != nil {
			stored.claim = &claimEntry{k.node.name.Host, k.node.name.Node, k.demand, k.allocation, k.inPlace, k.expiresAt, k.serial}
		}
		c.storedInstance(&stored)
	})
	if err := w.out.Flush(); err != nil {
		return err
	}
	_, err := out.Write(sum.Sum(nil))
	return err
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
