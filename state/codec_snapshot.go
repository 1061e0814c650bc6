package state

// storedInstance is an instanceEntry as it is written.
type storedInstance struct {
	id, group string
	// sameRequest: its request, or its lack of one, is that of the instance before.
	sameRequest bool
	receipt     receipt
	claim       *claimEntry
}

func (c *codec) snapshotHeader(h *snapshotHeader) {
	c.uint(&h.seq)
	c.uint(&h.serial)
	c.ints(&h.stamp, &h.clock, &h.sweptAt, &h.configs, &h.writers, &h.aggregates, &h.hosts, &h.nodes, &h.ended, &h.instances)
}

func (c *codec) storedConfig(s *storedConfig) {
	c.fixed(&s.ID)
	c.str(&s.Text)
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
	optional(c, &s.claim, func(c *codec, k *claimEntry) {
		c.nodeName(&k.host, &k.node)
		list(c, &k.demand, (*codec).amount)
		optional(c, &k.allocation, (*codec).allocation)
		c.bool(&k.inPlace)
		c.int(&k.expiresAt)
		c.uint(&k.serial)
	})
}
