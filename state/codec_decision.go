package state

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

func (c *codec) decision(d *Decision) {
	c.str(&d.RequestID)
	c.fixed(&d.Digest)
	c.bytes(&d.Request)
	c.uint(&d.Basis)
	c.uint(&d.Serial)
	c.uint(&d.InFlight)
	c.fixed(&d.Seed)
	optional(c, &d.Claim, (*codec).claim)
	optional(c, &d.Refusal, (*codec).refusal)
	c.taggedInt(1, &d.Waited)
	if d.Refusal != nil && c.tagged(2, len(d.Refusal.Cause) > 0) {
		list(c, &d.Refusal.Cause, (*codec).filterCount)
	}
	c.endTags()
}

func (c *codec) claim(claim *Claim) {
	list(c, &claim.Placements, (*codec).placement)
	list(c, &claim.Demand, (*codec).amount)
	list(c, &claim.Needs, (*codec).need)
	optional(c, &claim.Group, (*codec).group)
	c.bool(&claim.EnforceGroup)
	optional(c, &claim.Guest, (*codec).guest)
	c.ints((*int64)(&claim.TTL), &claim.MaxAlternates)
	if c.format >= 2 {
		optional(c, &claim.Description, (*codec).sharedDescription)
		optional(c, &claim.Resize, (*codec).resize)
		list(c, &claim.Spares, (*codec).candidate)
	}
	c.taggedText(1, &claim.From)
	if c.tagged(2, claim.Rescue) {
		c.bool(&claim.Rescue)
	}
	if c.tagged(3, claim.Shift != nil) {
		optional(c, &claim.Shift, (*codec).holdRoom)
	}
	c.endTags()
}

func (c *codec) resize(r *Resize) {
	c.alternate(&r.On)
	list(c, &r.Held, (*codec).amount)
	c.fixed(&r.From)
}

func (c *codec) candidate(candidate *Candidate) {
	c.nodeName(&candidate.Host, &candidate.Node)
	c.float(&candidate.Weight)
}

func (c *codec) placement(p *Placement) {
	c.str(&p.Instance)
	list(c, &p.Candidates, (*codec).candidate)
	list(c, &p.Alternates, (*codec).alternate)
	if c.format >= 2 {
		c.intList(&p.Seats)
	}
	c.taggedText(1, &p.Reservation)
	c.endTags()
}

func (c *codec) alternate(name *messages.NodeName) { c.nodeName(&name.Host, &name.Node) }

// class reads a standard class without allocating: claims are kept by the million.
func (c *codec) class(class *string) {
	if !c.reading {
		c.str(class)
		return
	}
	var name []byte
	c.bytes(&name)
	switch string(name) {
	case VCPU:
		*class = VCPU
	case MemoryMB:
		*class = MemoryMB
	case DiskGB:
		*class = DiskGB
	default:
		*class = string(name)
	}
}

func (c *codec) amount(a *Amount) {
	c.class(&a.Class)
	c.int(&a.N)
}

func (c *codec) need(n *Need) {
	c.ints((*int64)(&n.Limit.Kind), &n.Amount)
	c.class(&n.Limit.Class)
	c.float(&n.Limit.Default)
	c.bool(&n.Limit.ByAggregate)
	c.bool(&n.Limit.PhysicalDisk)
}

func (c *codec) group(g *messages.InstanceGroup) {
	c.str(&g.UUID)
	c.str((*string)(&g.Policy))
	c.strs(&g.Members)
	optional(c, &g.Rules, func(c *codec, rules *messages.GroupRules) {
		c.int(&rules.MaxServerPerHost)
		if c.format >= 2 {
			c.str(&rules.SpreadBy)
			c.int(&rules.MaxServerPerDomain)
		}
	})
}

func (c *codec) guest(g *hardware.Guest) {
	list(c, &g.Cells, func(c *codec, cell *hardware.GuestCell) {
		c.ints(&cell.SharedCPUs, &cell.DedicatedCPUs, &cell.MemoryMB)
	})
	c.int(&g.PageSizeKB)
	c.str(&g.ThreadPolicy)
	c.bool(&g.IsolateEmulator)
	list(c, &g.Devices, func(c *codec, d *hardware.DeviceRequest) {
		c.str(&d.Alias)
		c.int(&d.Count)
		c.str(&d.Policy)
		list(c, &d.Specs, func(c *codec, spec *hardware.DeviceSpec) {
			c.str(&spec.VendorID)
			c.str(&spec.ProductID)
			c.str(&spec.DevType)
			if c.format >= 2 {
				c.str(&spec.PhysicalNetwork)
			}
			c.taggedText(1, &spec.Labels)
			c.endTags()
		})
	})
	c.bool(&g.Pack)
	c.float(&g.DefaultCPURatio)
	c.float(&g.DefaultRAMRatio)
}

func (c *codec) refusal(e *messages.Error) {
	c.str((*string)(&e.Code))
	c.str(&e.Message)
	list(c, &e.Filters, (*codec).filterCount)
}

func (c *codec) filterCount(f *messages.FilterCount) {
	start, end := int64(f.Start), int64(f.End)
	c.str(&f.Name)
	c.ints(&start, &end)
	if c.reading {
		f.Start, f.End = int(start), int(end)
	}
}

func (c *codec) numaClaim(n *messages.NUMAClaim) {
	list(c, &n.Cells, func(c *codec, cell *messages.CellClaim) {
		c.ints(&cell.ID, &cell.VCPUs, &cell.MemoryMB, &cell.PageSizeKB)
		c.intList(&cell.PinnedCPUs)
	})
	c.intList(&n.EmulatorCPUs)
}

func (c *codec) allocation(a *hardware.Allocation) {
	optional(c, &a.NUMA, (*codec).numaClaim)
	list(c, &a.PCI, (*codec).devices)
}
