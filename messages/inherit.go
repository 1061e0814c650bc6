package messages

import (
	"cmp"
	"maps"
)

// InheritFrom fills in what the request leaves out from the description of its running instance.
// It changes no map or list that the request had, and may share the description's memory.
//
// A flavor that has a size and another name is a new one, and is taken whole. Any other is completed field by
// field, so that a request which gives only more memory keeps the instance's disk and extra specs.
func (r *Request) InheritFrom(d *InstanceDescription) {
	newFlavor := r.Flavor.Name != "" && r.Flavor.Name != d.Flavor.Name && r.Flavor.MemoryMB > 0 && r.Flavor.VCPUs > 0
	if !newFlavor {
		r.Flavor.inheritFrom(&d.Flavor)
	}
	r.Image = cmp.Or(r.Image, d.Image)
	r.ProjectID = cmp.Or(r.ProjectID, d.ProjectID)
	r.AvailabilityZone = cmp.Or(r.AvailabilityZone, d.AvailabilityZone)
	r.IsBFV = r.IsBFV || d.IsBFV
	r.SchedulerHints = overlay(d.SchedulerHints, r.SchedulerHints)
	if len(r.RequestedResources) == 0 {
		r.RequestedResources = d.RequestedResources
	}
	if len(r.PCIRequests) > 0 {
		return
	}
	for _, device := range d.PCIRequests {
		// A request with an alias came from the old flavor. One without is for a port, which stays.
		if !newFlavor || device.AliasName == "" {
			r.PCIRequests = append(r.PCIRequests, device)
		}
	}
}

func (fl *Flavor) inheritFrom(old *Flavor) {
	fl.VCPUs = cmp.Or(fl.VCPUs, old.VCPUs)
	fl.MemoryMB = cmp.Or(fl.MemoryMB, old.MemoryMB)
	fl.RootGB = cmp.Or(fl.RootGB, old.RootGB)
	fl.EphemeralGB = cmp.Or(fl.EphemeralGB, old.EphemeralGB)
	fl.SwapMB = cmp.Or(fl.SwapMB, old.SwapMB)
	fl.ExtraSpecs = overlay(old.ExtraSpecs, fl.ExtraSpecs)
	// An instance that changes its size is no longer of the flavor that has this name.
	if fl.Name == "" && fl.VCPUs == old.VCPUs && fl.MemoryMB == old.MemoryMB && fl.RootGB == old.RootGB {
		fl.Name = old.Name
	}
}

// overlay returns the entries of both maps. Where they have the same key, top's wins.
func overlay[V any](bottom, top map[string]V) map[string]V {
	if len(bottom) == 0 {
		return top
	}
	both := maps.Clone(bottom)
	maps.Copy(both, top)
	return both
}
