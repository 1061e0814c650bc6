package messages

// MaxReserved is the most instances that one reservation may hold room for.
const MaxReserved = 10_000

// Reserve holds room on nodes that only some requests may take: for Count instances
// of a project, or, with Failover, for the instances of any one host that is lost.
type Reserve struct {
	Name  string `json:"name"`
	Count int64  `json:"count,omitempty"`
	// Until, unless nil, is when the reservation ends. Instances that took its room stay.
	Until    *Time `json:"until,omitempty"`
	Failover bool  `json:"failover,omitempty"`
	// Request gives the project, the flavor and what else decides where the room is held.
	// With Failover it may give only an availability zone.
	Request
}

// ReserveReply shows the reservation as it was made.
type ReserveReply struct {
	Reservation ReservationRow `json:"reservation"`
	Warnings    []string       `json:"warnings,omitempty"`
}

// Unreserve ends a reservation. Instances that took its room stay.
type Unreserve struct {
	Name string `json:"name"`
}

// UnreserveReply says whether there was such a reservation.
type UnreserveReply struct {
	Deleted bool `json:"deleted"`
}

// ReservationsQuery asks for one page of reservations, or for the one with Name. After and Limit are as in Query.
type ReservationsQuery struct {
	Name  string `json:"name,omitempty"`
	After string `json:"after,omitempty"`
	Limit int64  `json:"limit,omitempty"`
}

// ReservationsReply is a page of reservations, by name.
type ReservationsReply struct {
	Reservations []ReservationRow `json:"reservations"`
	Next         string           `json:"next,omitempty"`
}

// ReservationRow is one reservation, and how it stands.
type ReservationRow struct {
	Name             string  `json:"name"`
	Failover         bool    `json:"failover,omitempty"`
	ProjectID        string  `json:"project_id,omitempty"`
	AvailabilityZone string  `json:"availability_zone,omitempty"`
	Flavor           *Flavor `json:"flavor,omitempty"`
	Until            *Time   `json:"until,omitempty"`
	// A project's Count slots are either Used by its instances, Held where an instance could take them, or Short.
	// For a failover reservation, Short counts the hosts whose loss would not be survived, and the others are 0.
	Count int64 `json:"count"`
	Used  int64 `json:"used"`
	Held  int64 `json:"held"`
	Short int64 `json:"short"`
	// Resources sums up the held room by class, and Nodes lists the first 1,000 nodes that have some of it.
	Resources map[string]int64 `json:"resources"`
	Nodes     []HeldRoom       `json:"nodes"`
	// Uncovered names up to 100 instances that could use none of a failover reservation's room, whatever its size.
	// MoreUncovered says that there may be others.
	Uncovered     []UncoveredInstance `json:"uncovered,omitempty"`
	MoreUncovered bool                `json:"more_uncovered,omitempty"`
}

// HeldRoom is what one reservation holds on one node.
type HeldRoom struct {
	Host      string           `json:"host"`
	Node      string           `json:"node"`
	Slots     int64            `json:"slots,omitempty"`
	Resources map[string]int64 `json:"resources"`
}

// UncoveredInstance is an instance that a filter keeps off the room that is held for its host's loss.
type UncoveredInstance struct {
	InstanceUUID string `json:"instance_uuid"`
	Name         string `json:"name,omitempty"`
	Host         string `json:"host"`
	Filter       string `json:"filter"`
}
