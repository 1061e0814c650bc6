package state

import "github.com/novasched/novasched/messages"

func (c *codec) instanceDescription(d *messages.InstanceDescription) {
	c.str(&d.InstanceUUID)
	c.str(&d.Name)
	optional(c, &d.Movable, (*codec).bool)
	c.bool(&d.LeaveGroup)
	optional(c, &d.NUMA, (*codec).numaClaim)
	list(c, &d.PCI, (*codec).devices)
	c.sharedDescription(d)
	c.taggedText(1, (*string)(&d.State))
	c.endTags()
}

// sharedDescription is the part of a description that many instances have in
// common. It begins with the five numbers that description.size reads, and
// description.project skips the fields before the project.
func (c *codec) sharedDescription(d *messages.InstanceDescription) {
	f := &d.Flavor
	c.ints(&f.VCPUs, &f.MemoryMB, &f.RootGB, &f.EphemeralGB, &f.SwapMB)
	c.str(&f.Name)
	table(c, &f.ExtraSpecs, (*codec).str)
	optional(c, &d.Image, (*codec).image)
	c.str(&d.ProjectID)
	c.str(&d.AvailabilityZone)
	c.bool(&d.IsBFV)
	table(c, &d.SchedulerHints, (*codec).strs)
	list(c, &d.PCIRequests, (*codec).pciRequest)
	list(c, &d.RequestedResources, (*codec).requestGroup)
	optional(c, &d.InstanceGroup, (*codec).group)
	c.endTags()
}

func (c *codec) image(image *messages.Image) {
	c.str(&image.ID)
	c.str(&image.DiskFormat)
	table(c, &image.Properties, (*codec).str)
}

func (c *codec) pciRequest(r *messages.PCIRequest) {
	c.int(&r.Count)
	c.str(&r.AliasName)
	c.str(&r.RequestID)
	c.str(&r.NUMAPolicy)
	list(c, &r.Spec, func(c *codec, spec *messages.PCISpec) {
		c.str(&spec.VendorID)
		c.str(&spec.ProductID)
		c.str(&spec.DevType)
		c.str(&spec.PhysicalNetwork)
		c.taggedText(1, &spec.Labels)
		c.endTags()
	})
}

func (c *codec) requestGroup(g *messages.RequestGroup) {
	c.str(&g.RequesterID)
	table(c, &g.Resources, (*codec).int)
	c.strs(&g.RequiredTraits)
	c.strs(&g.ForbiddenTraits)
}
