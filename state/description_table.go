package state

import "maps"

// descriptionTable holds each distinct description once, so equal descriptions have equal pointers.
// The package unique would do the same, but takes a tenth of a placement's time for a description that is new to it.
type descriptionTable struct {
	byText map[string]*sharedEncoding
	// bytes is about the memory that the table holds, and keptBytes what it held after unused descriptions were last forgotten.
	bytes, keptBytes int
}

type sharedEncoding struct {
	// text never changes, so the goroutine that writes a snapshot may read it.
	text string
	// used is set only within forgetDescriptions.
	used bool
	// bulk is nil until a failover reservation has asked for it.
	bulk *bulk
}

func (e *sharedEncoding) bytes() int { return len(e.text) + 64 }

func (t *descriptionTable) intern(encoded []byte) description {
	e := t.byText[string(encoded)]
	if e == nil && len(encoded) > 0 {
		if t.byText == nil {
			t.byText = map[string]*sharedEncoding{}
		}
		e = &sharedEncoding{text: string(encoded)}
		t.byText[e.text], t.bytes = e, t.bytes+e.bytes()
	}
	return description{e}
}

// spareDescriptionBytes is how much the table may grow before it is worth looking for unused descriptions.
const spareDescriptionBytes = 4 << 20

// trimDescriptions waits until the table has grown in proportion to the instances, because forgetting looks at all of them.
func (m *HostStateMap) trimDescriptions() {
	if t := &m.descriptions; t.bytes > 2*t.keptBytes+spareDescriptionBytes+8*(m.instances.count+m.absentees.byID.count) {
		m.forgetDescriptions()
	}
}

// forgetDescriptions drops the descriptions that no instance has. There must be no draft.
func (m *HostStateMap) forgetDescriptions() {
	t := &m.descriptions
	keep := func(d description) {
		if d.known() {
			d.shared.used = true
		}
	}
	for inst := range m.instances.all {
		keep(inst.description)
		keep(inst.facts().arrival.before)
		if inst.claim != nil {
			keep(inst.claim.description)
		}
	}
	for a := range m.absentees.inOrder {
		keep(a.description)
	}
	maps.DeleteFunc(t.byText, func(_ string, e *sharedEncoding) bool {
		unused := !e.used
		e.used = false
		if unused {
			t.bytes -= e.bytes()
		}
		return unused
	})
	t.keptBytes = t.bytes
}
