package state

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// storedInstance is an instanceEntry as it is written. Here and below, a
// description is its number in the snapshot's list, or 0 for none.
type storedInstance struct {
	id, name, group string
	// sameRequest says that its request, or its lack of one, is that of the instance before.
	sameRequest bool
	receipt     receipt
	description uint64
	claim       *storedClaim
	facts       *storedFacts
}

type storedClaim struct {
	node            messages.NodeName
	demand          []Amount
	allocation      *hardware.Allocation
	inPlace, resize bool
	expiresAt       int64
	serial          uint64
	description     uint64
	groupBefore     string
	standIns        standIns
	pooledGB        int64
}

type storedFacts struct {
	immovable   bool
	holding     *hardware.Allocation
	arrivedOn   messages.NodeName
	arrivedAt   int64
	before      uint64
	groupBefore string
	state       messages.InstanceState
	leftovers   []messages.NodeName
	reservation string
}

type storedAbsentee struct {
	absence
	description uint64
}

func (c *codec) snapshotHeader(h *snapshotHeader) {
	c.uint(&h.seq)
	c.uint(&h.serial)
	c.ints(&h.stamp, &h.clock, &h.sweptAt, &h.configs, &h.writers, &h.aggregates, &h.hosts, &h.nodes, &h.ended, &h.instances)
	if c.format >= 2 {
		c.ints(&h.changes, &h.descriptions)
	}
	c.taggedInt(1, &h.refusals)
	c.taggedInt(2, &h.absentees)
	c.taggedInt(3, &h.reservations)
	c.endTags()
}

func (c *codec) storedConfig(s *storedConfig) {
	c.config(&s.Config)
	c.uint(&s.usedSeq)
}

func (c *codec) writer(w *writer) {
	c.str(&w.worker)
	c.uint(&w.number)
	c.int(&w.wroteAt)
}

func (c *codec) hostEntry(h *hostEntry) {
	c.str(&h.name)
	c.bool(&h.service.Disabled)
	c.str(&h.service.DisabledReason)
	c.bool(&h.service.ForcedDown)
	c.bool(&h.heard)
	c.ints(&h.heartbeatAt, &h.eventAt)
	c.str(&h.reportError)
}

func (c *codec) nodeEntry(n *nodeEntry) {
	optional(c, &n.report, (*codec).report)
	c.uint(&n.reportSeq)
	c.uint(&n.changedSeq)
	c.ints(&n.reportedAt, &n.updatedAt)
	if c.tagged(1, len(n.idle) > 0) {
		table(c, &n.idle, (*codec).idleListing)
	}
	c.taggedInt(2, &n.specBytes)
	c.endTags()
}

func (c *codec) idleListing(l *idleListing) {
	c.str((*string)(&l.state))
	c.int(&l.diskGB)
}

func (c *codec) endedRequest(e *endedRequest) {
	if c.reading {
		e.request = new(request)
	}
	c.str((*string)(&e.receipt))
	c.int(&e.at)
}

func (c *codec) storedInstance(s *storedInstance) {
	c.str(&s.id)
	c.str(&s.group)
	c.bool(&s.sameRequest)
	c.str((*string)(&s.receipt))
	optional(c, &s.claim, (*codec).storedClaim)
	if c.format >= 2 {
		c.str(&s.name)
		c.uint(&s.description)
		optional(c, &s.facts, (*codec).storedFacts)
	}
}

func (c *codec) storedClaim(s *storedClaim) {
	c.alternate(&s.node)
	list(c, &s.demand, (*codec).amount)
	optional(c, &s.allocation, (*codec).allocation)
	c.bool(&s.inPlace)
	c.int(&s.expiresAt)
	c.uint(&s.serial)
	if c.format >= 2 {
		c.bool(&s.resize)
		c.uint(&s.description)
		c.str(&s.groupBefore)
	}
	if c.tagged(1, s.standIns.any) {
		c.bool(&s.standIns.any)
	}
	if c.tagged(2, len(s.standIns.nodes) > 0) {
		list(c, &s.standIns.nodes, (*codec).alternate)
	}
	c.taggedInt(3, &s.pooledGB)
	c.endTags()
}

func (c *codec) storedFacts(s *storedFacts) {
	c.bool(&s.immovable)
	optional(c, &s.holding, (*codec).allocation)
	c.alternate(&s.arrivedOn)
	c.int(&s.arrivedAt)
	c.uint(&s.before)
	c.str(&s.groupBefore)
	c.taggedText(1, (*string)(&s.state))
	if c.tagged(2, len(s.leftovers) > 0) {
		list(c, &s.leftovers, (*codec).alternate)
	}
	c.taggedText(3, &s.reservation)
	c.endTags()
}

func (c *codec) storedAbsentee(s *storedAbsentee) {
	c.str(&s.id)
	c.str(&s.name)
	c.str(&s.group)
	c.ints((*int64)(&s.cause), &s.since)
	c.uint(&s.description)
	c.bool(&s.immovable)
	optional(c, &s.hardware, func(c *codec, left *leftHardware) {
		c.alternate(&left.on)
		optional(c, &left.holding, (*codec).allocation)
	})
	c.taggedText(1, &s.reservation)
	c.endTags()
}

func (c *codec) recentRefusal(r *recentRefusal) {
	c.fixed(&r.request)
	c.uint(&r.seq)
	c.int(&r.at)
}

func (c *codec) madeChange(change *madeChange) {
	c.fixed(&change.digest)
	c.int(&change.at)
}
