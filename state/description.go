package state

import (
	"encoding/binary"

	"github.com/novasched/novasched/messages"
)

// A description may be copied for each instance, so these bound it, and the ids of group members within it.
const (
	maxDescriptionBytes = 16 << 10
	maxMemberBytes      = 8 << 10
)

// description is the part of a messages.InstanceDescription that instances can
// share, in its stored encoding. Equal descriptions are one string in memory,
// however many instances have them. The zero description is that of an
// instance of which nothing is known.
//
// The encoding ends in one byte that holds its stored format, and the flag sizeOnlyFlag.
//
// Its group has no uuid, since the instance keeps that. So the members of
// different groups with one policy share a description too.
type description struct {
	shared *sharedEncoding
}

const (
	firstDescribedFormat = 2
	sizeOnlyFlag         = 1
)

func (d description) known() bool { return d != description{} }

func (d description) encoded() string {
	if !d.known() {
		return ""
	}
	return d.shared.text
}

// decode returns memory of the caller's own, or nil for the zero description.
func (d description) decode() *messages.InstanceDescription {
	if !d.known() {
		return nil
	}
	decoded := new(messages.InstanceDescription)
	c := codec{format: d.format(), reading: true, buf: []byte(d.encoded())}
	c.sharedDescription(decoded)
	return decoded
}

func (d description) lastByte() byte { return d.shared.text[len(d.shared.text)-1] }

// format is the stored format that the description is encoded in. It keeps that through upgrades.
func (d description) format() int { return firstDescribedFormat + int(d.lastByte()>>1) }

// size returns a flavor with only the sizes filled in. Every report asks
// for those of every instance that it sizes, so nothing else is decoded.
func (d description) size() (f messages.Flavor) {
	var head [5 * binary.MaxVarintLen64]byte
	rest := head[:copy(head[:], d.encoded())]
	for _, into := range [...]*int64{&f.VCPUs, &f.MemoryMB, &f.RootGB, &f.EphemeralGB, &f.SwapMB} {
		value, length := binary.Varint(rest)
		*into = value
		rest = rest[max(0, length):]
	}
	return f
}

// hasSize says whether the flavor has these vCPUs and this memory.
func (d description) hasSize(vcpus, memoryMB int64) bool {
	f := d.size()
	return d.known() && f.VCPUs == vcpus && f.MemoryMB == memoryMB
}

// diskGB is what the instance takes of its node's disk.
func (d description) diskGB() int64 {
	decoded := d.decode()
	if decoded == nil {
		return 0
	}
	if decoded.IsBFV {
		decoded.Flavor.RootGB = 0
	}
	return flavorDiskGB(decoded.Flavor)
}

func flavorDiskGB(f messages.Flavor) int64 { return f.RootGB + f.EphemeralGB + (f.SwapMB+1023)/1024 }

// inProject reads past the fields before the project without decoding them, since a search asks it of every description.
func (m *HostStateMap) inProject(d description, project string) bool {
	m.scratch = append(m.scratch[:0], d.encoded()...)
	c := codec{reading: true, buf: m.scratch}
	var text []byte
	skip := func(texts int) {
		for range texts {
			c.bytes(&text)
		}
	}
	var sizes messages.Flavor
	c.ints(&sizes.VCPUs, &sizes.MemoryMB, &sizes.RootGB, &sizes.EphemeralGB, &sizes.SwapMB)
	skip(1)               // the flavor's name
	skip(2 * c.length(0)) // its extra specs
	var hasImage bool
	c.bool(&hasImage)
	if hasImage {
		skip(2)               // the image's id and disk format
		skip(2 * c.length(0)) // its properties
	}
	c.bytes(&text)
	return string(text) == project
}

// sizeOnly says whether the description may lack constraints, because it comes
// from a node's report alone or was too large to keep.
func (d description) sizeOnly() bool { return d.known() && d.lastByte()&sizeOnlyFlag != 0 }

func (m *HostStateMap) intern(d *messages.InstanceDescription, sizeOnly bool) description {
	return m.descriptions.intern(m.encodeDescription(d, sizeOnly))
}

// encodeDescription returns the map's scratch memory. Of a description that is
// too large, it keeps only the sizes, the owner, the zone and the group.
func (m *HostStateMap) encodeDescription(d *messages.InstanceDescription, sizeOnly bool) []byte {
	c := codec{format: m.format, buf: m.scratch[:0]}
	c.sharedDescription(d)
	if len(c.buf) > maxDescriptionBytes {
		brief := messages.InstanceDescription{
			Flavor: d.Flavor, ProjectID: d.ProjectID, AvailabilityZone: d.AvailabilityZone, IsBFV: d.IsBFV, InstanceGroup: d.InstanceGroup,
		}
		brief.Flavor.ExtraSpecs = nil
		sizeOnly = true
		c.buf = c.buf[:0]
		c.sharedDescription(&brief)
	}
	last := byte(m.format-firstDescribedFormat) << 1
	if sizeOnly {
		last |= sizeOnlyFlag
	}
	m.scratch = append(c.buf, last)
	return m.scratch
}

// newDescription keeps of a group's members only those that the map does not
// remember under its uuid. Otherwise each member of a large group would hold a list of all the others.
func (m *HostStateMap) newDescription(d messages.InstanceDescription, g *messages.InstanceGroup) description {
	d.InstanceGroup = nil
	if g != nil {
		d.InstanceGroup = &messages.InstanceGroup{Policy: g.Policy, Rules: g.Rules}
		room := maxMemberBytes
		for _, id := range g.Members {
			if inst := m.instances.get(id); inst != nil && inst.group != nil && inst.group.uuid == g.UUID {
				continue
			}
			room -= len(id) + 2
			if room < 0 {
				break
			}
			d.InstanceGroup.Members = append(d.InstanceGroup.Members, id)
		}
	}
	return m.intern(&d, false)
}

// latestDescription is the one that the instance will have once its claim, if it has one, is confirmed.
func (inst *instance) latestDescription() description {
	if inst.claim != nil && inst.claim.description.known() {
		return inst.claim.description
	}
	return inst.description
}

// groupOf returns the instance's group with its policy, or nil if that is not known.
func (inst *instance) groupOf() *messages.InstanceGroup {
	var g *messages.InstanceGroup
	if d := inst.latestDescription().decode(); d != nil {
		g = d.InstanceGroup
	}
	if g == nil && inst.group != nil {
		g = inst.group.policyOfPeers()
	}
	if g != nil {
		g.UUID = inst.groupUUID()
	}
	return g
}
