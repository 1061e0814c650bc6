package scheduler

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/novasched/novasched/messages"
)

// content is what a digest is taken of: each field that is not empty, after its
// tag. Digests are stored, so a tag never changes, and a new field gets a new one.
type content []byte

func digest(r *messages.Request) uint64 {
	f := &r.Flavor
	c := make(content, 0, 512).texts(1, r.InstanceUUIDs...).
		text(2, f.Name).number(3, f.VCPUs).number(4, f.MemoryMB).number(5, f.RootGB).number(6, f.EphemeralGB).number(7, f.SwapMB).pairs(8, f.ExtraSpecs).
		text(9, r.ProjectID).text(10, r.AvailabilityZone).flag(11, r.IsBFV).flag(12, r.DryRun).
		texts(13, r.IgnoreHosts...).texts(14, r.ForceHosts...).texts(15, r.ForceNodes...)
	if image := r.Image; image != nil {
		c = c.text(16, image.ID).text(17, image.DiskFormat).pairs(18, image.Properties)
	}
	for _, hint := range sortedKeys(make([]string, 0, 8), r.SchedulerHints) {
		c = c.texts(19, hint).texts(20, r.SchedulerHints[hint]...)
	}
	if g := r.InstanceGroup; g != nil {
		c = c.text(21, g.UUID).text(22, string(g.Policy)).texts(23, g.Members...)
		if g.Rules != nil {
			c = c.number(24, g.Rules.MaxServerPerHost).text(32, g.Rules.SpreadBy).number(33, g.Rules.MaxServerPerDomain)
		}
	}
	if to := r.RequestedDestination; to != nil {
		c = c.text(25, to.Host).text(26, to.Node).text(27, to.Cell).flag(28, to.AllowCrossCellMove)
	}
	if r.Retry != nil {
		for _, tried := range r.Retry.Hosts {
			c = c.texts(29, tried[0], tried[1])
		}
	}
	if r.Filters != nil {
		c = c.flag(30, true).texts(31, *r.Filters...)
	}
	// Inherit is left out, so that a command of the last release, which did not set it, can be repeated with this one.
	c = c.flag(34, r.Resize).resolvedRequests(r).texts(46, r.Ignored...)
	if r.Move != nil {
		c = c.text(44, r.Move.From).number(45, r.Move.TTL)
	}
	return xxhash.Sum64(c)
}

// resolvedRequests adds what the caller has worked out for the instance's devices and ports.
func (c content) resolvedRequests(r *messages.Request) content {
	for _, p := range r.PCIRequests {
		c = c.texts(35, p.AliasName, p.RequestID, p.NUMAPolicy).number(36, p.Count)
		for _, spec := range p.Spec {
			c = c.texts(37, spec.VendorID, spec.ProductID, spec.DevType, spec.PhysicalNetwork)
			if spec.Labels != "" {
				c = c.texts(47, spec.Labels)
			}
		}
	}
	for _, g := range r.RequestedResources {
		c = c.texts(38, g.RequesterID).texts(39, g.RequiredTraits...).texts(40, g.ForbiddenTraits...)
		for _, class := range sortedKeys(nil, g.Resources) {
			c = c.texts(41, class).number(42, g.Resources[class])
		}
	}
	return c
}

func (c content) number(tag byte, n int64) content {
	if n == 0 {
		return c
	}
	return binary.AppendVarint(append(c, tag), n)
}

func (c content) flag(tag byte, set bool) content {
	if set {
		return append(c, tag)
	}
	return c
}

func (c content) text(tag byte, text string) content {
	if text == "" {
		return c
	}
	return c.texts(tag, text)
}

func (c content) texts(tag byte, texts ...string) content {
	for _, text := range texts {
		c = append(binary.AppendUvarint(append(c, tag), uint64(len(text))), text...)
	}
	return c
}

func (c content) pairs(tag byte, m map[string]string) content {
	for _, key := range sortedKeys(make([]string, 0, 8), m) {
		c = c.texts(tag, key, m[key])
	}
	return c
}

func sortedKeys[V any](keys []string, m map[string]V) []string {
	if len(m) == 0 {
		return nil
	}
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}
