package state

import (
	"encoding/binary"
	"slices"

	"github.com/novasched/novasched/messages"
)

// receipt is what a repeat of a request needs, in one string, since there is one for
// each running instance: the digest, the id after its length, and then any selections.
// These are laid out as in format 1, whatever the map's format. If any of their
// devices is on a physical network, the networks of all their devices follow.
type receipt string

const digestBytes = 8

func (m *HostStateMap) newReceipt(d *Decision, selections []messages.Selection) receipt {
	c := codec{buf: m.scratch[:0]}
	c.fixed(&d.Digest)
	c.str(&d.RequestID)
	c.selections(&selections)
	// The older formats' receipts end before the labels, or before the networks.
	labelled := anyDevice(selections, func(d messages.PCIClaim) bool { return d.Labels != "" })
	if labelled || anyDevice(selections, func(d messages.PCIClaim) bool { return d.PhysicalNetwork != "" }) {
		c.deviceTexts(selections, networkOf)
	}
	if labelled {
		c.deviceTexts(selections, labelsOf)
	}
	m.scratch = c.buf
	return receipt(c.buf)
}

func (r receipt) digest() uint64 { return binary.BigEndian.Uint64([]byte(r[:digestBytes])) }

// idSpan gives 0 and 0 for a receipt that is damaged.
func (r receipt) idSpan() (start, end int) {
	if len(r) <= digestBytes {
		return 0, 0
	}
	length, size := binary.Uvarint([]byte(r[digestBytes:min(len(r), digestBytes+binary.MaxVarintLen32)]))
	start = digestBytes + size
	if size <= 0 || length > uint64(len(r)-start) {
		return 0, 0
	}
	return start, start + int(length)
}

func (r receipt) id() string {
	start, end := r.idSpan()
	return string(r[start:end])
}

// head is the receipt without its selections.
func (r receipt) head() receipt {
	_, end := r.idSpan()
	return r[:end]
}

func (r receipt) sound() bool { return r.head() != "" }

func (r receipt) selections() (selections []messages.Selection) {
	c := codec{reading: true, buf: []byte(r[len(r.head()):])}
	c.selections(&selections)
	if len(c.buf) > 0 {
		c.deviceTexts(selections, networkOf)
	}
	if len(c.buf) > 0 {
		c.deviceTexts(selections, labelsOf)
	}
	return selections
}

func anyDevice(selections []messages.Selection, is func(messages.PCIClaim) bool) bool {
	return slices.ContainsFunc(selections, func(s messages.Selection) bool { return slices.ContainsFunc(s.PCI, is) })
}

func networkOf(d *messages.PCIClaim) *string { return &d.PhysicalNetwork }

func labelsOf(d *messages.PCIClaim) *string { return &d.Labels }

// deviceTexts is one field of every device.
func (c *codec) deviceTexts(selections []messages.Selection, field func(*messages.PCIClaim) *string) {
	for _, s := range selections {
		for i := range s.PCI {
			c.str(field(&s.PCI[i]))
		}
	}
}

// selections leaves out the id of a sole instance, and what each name shares with the one before.
func (c *codec) selections(selections *[]messages.Selection) {
	var last messages.NodeName
	name := func(host, node *string) {
		c.like(host, last.Host)
		same := *host == *node
		c.bool(&same)
		if !same {
			c.like(node, last.Node)
		} else if c.reading {
			*node = *host
		}
		last = messages.NodeName{Host: *host, Node: *node}
	}
	list(c, selections, func(c *codec, s *messages.Selection) {
		if len(*selections) > 1 {
			c.str(&s.InstanceUUID)
		}
		name(&s.Host, &s.Node)
		c.float(&s.Weight)
		list(c, &s.Alternates, func(_ *codec, a *messages.NodeName) { name(&a.Host, &a.Node) })
		if c.reading && s.Alternates == nil {
			s.Alternates = []messages.NodeName{}
		}
		optional(c, &s.NUMA, (*codec).numaClaim)
		list(c, &s.PCI, (*codec).devices)
	})
}

// like holds a string as how many of another's first and last bytes it shares, and the rest.
func (c *codec) like(v *string, other string) {
	var first, last uint64
	var rest string
	if !c.reading {
		rest = *v
		for rest != "" && first < uint64(len(other)) && rest[0] == other[first] {
			first, rest = first+1, rest[1:]
		}
		for tail := other[first:]; rest != "" && tail != "" && rest[len(rest)-1] == tail[len(tail)-1]; last++ {
			rest, tail = rest[:len(rest)-1], tail[:len(tail)-1]
		}
	}
	c.uint(&first)
	c.uint(&last)
	c.str(&rest)
	if max(first, last) > uint64(len(other)) {
		c.fail()
	} else if c.reading {
		*v = other[:first] + rest + other[uint64(len(other))-last:]
	}
}
