package messages

// Release ends pending claims. With RequestID, it ends only that request's.
type Release struct {
	InstanceUUIDs []string `json:"instance_uuids"`
	RequestID     string   `json:"request_id,omitempty"`
	// Resized says that the instances now run in their new size, so a claim on
	// the node where one runs already ends as done, and not as given up.
	Resized bool `json:"resized,omitempty"`
}

// ReleaseReply lists the instances that had a pending claim.
type ReleaseReply struct {
	Released []string `json:"released"`
}

// ChangeReply answers a change that has no result of its own.
type ChangeReply struct {
	Warnings []string `json:"warnings,omitempty"`
}

// JournalQuery asks for the JournalStatus.
type JournalQuery struct{}

// UpgradeJournal asks a worker to move the journal to the newest stored format that it knows.
// A worker has done so before it serves, so this is answered like a JournalQuery.
type UpgradeJournal struct{}

// JournalStatus answers a JournalQuery and an UpgradeJournal.
type JournalStatus struct {
	// Format is the deployment's stored format, and NewestFormat the newest that the answering worker knows.
	Format       int `json:"format"`
	NewestFormat int `json:"newest_format"`
	// Seq is the last entry that the worker has folded.
	Seq uint64 `json:"seq"`
}

// Aggregate is a named set of hosts with metadata.
type Aggregate struct {
	Name     string            `json:"name"`
	Hosts    []string          `json:"hosts"`
	Metadata map[string]string `json:"metadata"`
}

// UpdateAggregates creates aggregates, or replaces each whole.
type UpdateAggregates struct {
	Aggregates []Aggregate `json:"aggregates"`
}

// DeleteAggregate removes an aggregate.
type DeleteAggregate struct {
	Name string `json:"name"`
}

// UpdateService changes a host's service. A nil field keeps its value.
type UpdateService struct {
	Host           string  `json:"host"`
	Disabled       *bool   `json:"disabled,omitempty"`
	DisabledReason *string `json:"disabled_reason,omitempty"`
	ForcedDown     *bool   `json:"forced_down,omitempty"`
}

// DeleteNode drops a node and its claims; without Node, all the host's nodes.
type DeleteNode struct {
	Host string `json:"host"`
	Node string `json:"node,omitempty"`
}

// Query asks for one page of hosts or of claims.
type Query struct {
	Host string `json:"host,omitempty"`
	// After is the Next of the page before.
	After string `json:"after,omitempty"`
	// Limit is 1,000 when it is not set. A page may be shorter, to fit a message.
	Limit int64 `json:"limit,omitempty"`
	// Detail asks for each HostRow's Detail.
	Detail bool `json:"detail,omitempty"`
}

// AggregatesQuery asks for one page of aggregates. Its fields are as in Query.
type AggregatesQuery struct {
	After string `json:"after,omitempty"`
	Limit int64  `json:"limit,omitempty"`
}

// HostsReply is a page of nodes, by host and node.
type HostsReply struct {
	Hosts []HostRow `json:"hosts"`
	Next  string    `json:"next,omitempty"`
	// Unreported, on the first page, lists up to 100 hosts that have sent only bad reports.
	Unreported []UnreportedHost `json:"unreported,omitempty"`
}

// MirrorKey holds a cloud's name, in the stats of each node and the metadata of each aggregate that its mirror published.
const MirrorKey = "novasched:mirror"

// On mirrored nodes, a worker takes only the changes and the requests whose ids begin with one of these.
const (
	// MirrorChangePrefix is for the mirror's own changes.
	MirrorChangePrefix = "mirror-"
	// BridgePrefix and ShadowPrefix are for the requests of the OpenStack bridge and of its shadow mode. Nova's own request id follows.
	BridgePrefix = "openstack-"
	ShadowPrefix = "shadow-"
)

// HostRow is one node, with its pending claims counted in.
type HostRow struct {
	Host           string `json:"host"`
	Node           string `json:"node"`
	Up             bool   `json:"up"`
	Disabled       bool   `json:"disabled"`
	DisabledReason string `json:"disabled_reason,omitempty"`
	ForcedDown     bool   `json:"forced_down,omitempty"`
	VCPUs          int64  `json:"vcpus"`
	VCPUsUsed      int64  `json:"vcpus_used"`
	MemoryMB       int64  `json:"memory_mb"`
	MemoryMBUsed   int64  `json:"memory_mb_used"`
	LocalGB        int64  `json:"local_gb"`
	LocalGBUsed    int64  `json:"local_gb_used"`
	// StoragePool, if set, is shared with other nodes. LocalGB and a Detail's DISK_GB are then the whole pool's.
	StoragePool   string `json:"storage_pool,omitempty"`
	NumInstances  int64  `json:"num_instances"`
	PendingClaims int64  `json:"pending_claims"`
	// The ratios are the node's own, else the answering worker's defaults.
	CPUAllocationRatio  float64 `json:"cpu_allocation_ratio"`
	RAMAllocationRatio  float64 `json:"ram_allocation_ratio"`
	DiskAllocationRatio float64 `json:"disk_allocation_ratio"`
	LastReportError     string  `json:"last_report_error,omitempty"`
	// Mirror names the cloud whose mirror reports for the node, if one does.
	Mirror string `json:"mirror,omitempty"`
	// Held is the room that reservations hold on the node, by class. It is not part of the usage above.
	// It is nil if there is none, and a pointer so that rows can be compared with ==.
	Held *map[string]int64 `json:"held,omitempty"`
	// Detail is nil unless the query asked for it.
	Detail *HostDetail `json:"detail,omitempty"`
}

// HeldByClass returns Held, or a nil map.
func (r HostRow) HeldByClass() map[string]int64 {
	if r.Held == nil {
		return nil
	}
	return *r.Held
}

// HostDetail is a node as the answering worker's filters see it.
type HostDetail struct {
	Zones []string `json:"zones"`
	// Resources holds each class that the node has.
	Resources map[string]ResourceUsage `json:"resources"`
}

// ResourceUsage is a node's use of one resource class. No figure includes what the node reserves for itself.
type ResourceUsage struct {
	Used int64 `json:"used"`
	// Held is what reservations hold. It is not part of Used, so Capacity less both is free.
	Held int64 `json:"held,omitempty"`
	// Capacity is Total times AllocationRatio, which is an aggregate's where a filter lets that override the node's.
	Capacity        int64   `json:"capacity"`
	Total           int64   `json:"total"`
	AllocationRatio float64 `json:"allocation_ratio"`
}

// UnreportedHost is a host without a node, and why its last event was dropped.
type UnreportedHost struct {
	Host            string `json:"host"`
	LastReportError string `json:"last_report_error"`
}

// ClaimsReply is a page of pending claims, by instance.
type ClaimsReply struct {
	Claims []ClaimRow `json:"claims"`
	Next   string     `json:"next,omitempty"`
}

// ClaimRow is one pending claim.
type ClaimRow struct {
	InstanceUUID string           `json:"instance_uuid"`
	Host         string           `json:"host"`
	Node         string           `json:"node"`
	RequestID    string           `json:"request_id"`
	Resources    map[string]int64 `json:"resources"`
	ExpiresAt    *Time            `json:"expires_at,omitempty"`
	NUMA         *NUMAClaim       `json:"numa,omitempty"`
	PCI          []PCIClaim       `json:"pci,omitempty"`
}

// AggregatesReply is a page of aggregates, by name.
type AggregatesReply struct {
	Aggregates []Aggregate `json:"aggregates"`
	Next       string      `json:"next,omitempty"`
}
