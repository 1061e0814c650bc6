package state

import (
	"time"

	"github.com/novasched/novasched/messages"
)

// report leaves out the instances' sizes, which the fold has moved into their descriptions.
func (c *codec) report(r *messages.NodeReport) {
	c.nodeName(&r.Host, &r.Node)
	c.profile(r)
	c.ints(&r.VCPUs, &r.MemoryMB, &r.LocalGB, &r.VCPUsUsed, &r.MemoryMBUsed, &r.LocalGBUsed,
		&r.VCPUsReserved, &r.MemoryMBReserved, &r.LocalGBReserved, &r.NumIOOps, &r.FailedBuilds)
	c.float(&r.CPUAllocationRatio)
	c.float(&r.RAMAllocationRatio)
	c.float(&r.DiskAllocationRatio)
	optional(c, &r.DiskAvailableLeast, (*codec).int)
	optional(c, &r.NumInstances, (*codec).int)
	c.strs(&r.Instances)
	table(c, &r.Resources, func(c *codec, stock *messages.Inventory) {
		c.ints(&stock.Total, &stock.Used, &stock.Reserved)
		c.float(&stock.AllocationRatio)
		c.taggedInt(1, &stock.MaxUnit)
		c.endTags()
	})
	c.str(&r.HostIP)
	c.str(&r.Cell)
	table(c, &r.Stats, (*codec).str)
	table(c, &r.Metrics, (*codec).float)
	optional(c, &r.NUMATopology, func(c *codec, t *messages.NUMATopology) { list(c, &t.Cells, (*codec).numaCell) })
	list(c, &r.PCIDevicePools, func(c *codec, pool *messages.PCIPool) { c.devices((*messages.PCIClaim)(pool)) })
	optional(c, &r.UpdatedAt, func(c *codec, t *messages.Time) {
		seconds, nanos := t.Unix(), int64(t.Nanosecond())
		c.ints(&seconds, &nanos)
		if c.reading {
			t.Time = time.Unix(seconds, nanos).UTC()
		}
	})
	c.taggedText(1, &r.StoragePool)
	c.endTags()
}

// profile is the part of a report that decides its node's Kind.
func (c *codec) profile(r *messages.NodeReport) {
	c.strs(&r.Traits)
	c.str(&r.HypervisorType)
	c.int(&r.HypervisorVersion)
	c.str(&r.CPUInfo)
	list(c, &r.SupportedInstances, func(c *codec, triple *[3]string) {
		for i := range triple {
			c.str(&triple[i])
		}
	})
}

func (c *codec) numaCell(cell *messages.NUMACell) {
	c.ints(&cell.ID, &cell.MemoryMB, &cell.MemoryMBUsed, &cell.VCPUsUsed)
	optional(c, &cell.Socket, (*codec).int)
	c.intList(&cell.CPUSet)
	c.intList(&cell.PCPUSet)
	c.intList(&cell.PinnedCPUs)
	list(c, &cell.Siblings, (*codec).intList)
	list(c, &cell.MemPages, func(c *codec, p *messages.MemPages) { c.ints(&p.SizeKB, &p.Total, &p.Used, &p.Reserved) })
}

func (c *codec) devices(d *messages.PCIClaim) {
	c.str(&d.VendorID)
	c.str(&d.ProductID)
	c.str(&d.DevType)
	optional(c, &d.NUMANode, (*codec).int)
	c.int(&d.Count)
	if c.format >= 2 {
		c.str(&d.PhysicalNetwork)
	}
	c.taggedText(1, &d.Labels)
	c.endTags()
}
