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
}

type storedFacts struct {
	immovable   bool
	holding     *hardware.Allocation
	arrivedOn   messages.NodeName
	arrivedAt   int64
	before      uint64
	groupBefore string
}

func (c *codec) snapshotHeader(h *snapshotHeader) {
	c.uint(&h.seq)
	c.uint(&h.serial)
	c.ints(&h.stamp, &h.clock, &h.sweptAt, &h.configs, &h.writers, &h.aggregates, &h.hosts, &h.nodes, &h.ended, &h.instances)
	if c.format >= 2 {
		c.ints(&h.changes, &h.descriptions)
	}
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
}

func (c *codec) storedFacts(s *storedFacts) {
	c.bool(&s.immovable)
	optional(c, &s.holding, (*codec).allocation)
	c.alternate(&s.arrivedOn)
	c.int(&s.arrivedAt)
	c.uint(&s.before)
	c.str(&s.groupBefore)
}

func (c *codec) madeChange(change *madeChange) {
	c.fixed(&change.digest)
	c.int(&change.at)
}
