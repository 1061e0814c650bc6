package messages

import "time"

// EventKind is the last token of an Event's subject.
type EventKind string

// The kinds. Each placed instance later gets one of confirmed, released and expired.
const (
	EventPlaced    EventKind = "placed"
	EventRefused   EventKind = "refused"
	EventConfirmed EventKind = "confirmed"
	EventReleased  EventKind = "released"
	EventExpired   EventKind = "expired"
	EventHostDown  EventKind = "host_down"
	EventHostUp    EventKind = "host_up"
	// EventReservationShort tells that a reservation holds less than it should, or less than it did.
	// EventReservationWhole follows once it is made up again.
	EventReservationShort EventKind = "reservation_short"
	EventReservationWhole EventKind = "reservation_whole"
)

// EventKinds lists every kind.
func EventKinds() []EventKind {
	return []EventKind{
		EventPlaced, EventRefused, EventConfirmed, EventReleased, EventExpired, EventHostDown, EventHostUp,
		EventReservationShort, EventReservationWhole,
	}
}

// Event is the subject of the events of one kind. The kind "*" matches them all.
func (p Prefix) Event(kind EventKind) string { return string(p) + ".events." + string(kind) }

// Event is what the workers publish, always as JSON. docs/monitoring.md says which kinds have which fields.
type Event struct {
	Kind EventKind `json:"kind"`
	// Seq and Time are those of the journal's entry that caused the event. One entry may cause several.
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`

	RequestID    string `json:"request_id,omitempty"`
	InstanceUUID string `json:"instance_uuid,omitempty"`
	// Name is the server's, in a refusal that Nova got.
	Name string `json:"name,omitempty"`
	Host string `json:"host,omitempty"`
	Node string `json:"node,omitempty"`

	ProjectID string `json:"project_id,omitempty"`
	Flavor    string `json:"flavor,omitempty"`
	VCPUs     int64  `json:"vcpus,omitempty"`
	MemoryMB  int64  `json:"memory_mb,omitempty"`

	Reservation string `json:"reservation,omitempty"`
	// Short is as in a ReservationRow.
	Short int64 `json:"short,omitempty"`

	// Filter is the one that left no host, in a refusal.
	Filter string `json:"filter,omitempty"`
	Reason string `json:"reason,omitempty"`
}
