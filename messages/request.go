package messages

// Request asks for hosts for one or more instances of a flavor.
type Request struct {
	// RequestID makes a retry safe. A worker generates one when it is empty.
	RequestID string `json:"request_id,omitempty"`
	Flavor    Flavor `json:"flavor"`
	// Without InstanceUUIDs, NumInstances (default 1) ids are derived from RequestID.
	InstanceUUIDs []string `json:"instance_uuids,omitempty"`
	NumInstances  int64    `json:"num_instances,omitempty"`

	Image            *Image `json:"image,omitempty"`
	ProjectID        string `json:"project_id,omitempty"`
	AvailabilityZone string `json:"availability_zone,omitempty"`
	// IsBFV says that the instance boots from a volume, so its root disk is not claimed.
	IsBFV bool `json:"is_bfv,omitempty"`
	// Resize says that the one instance runs already and changes its flavor, so its own node needs room only for the growth.
	Resize bool `json:"resize,omitempty"`
	// Inherit takes whatever the request leaves out, or gives as 0, from the description of the running instance.
	Inherit bool `json:"inherit,omitempty"`

	// Move, unless nil, makes the claim depend on where the instances run.
	Move *Move `json:"move,omitempty"`
	// Ignored lists what a caller that translates requests has left out. Each text only comes back as a warning.
	Ignored []string `json:"ignored,omitempty"`

	// PCIRequests, unless empty, replace the flavor's pci_passthrough:alias.
	PCIRequests []PCIRequest `json:"pci_requests,omitempty"`
	// RequestedResources add to the resources and the traits that the flavor asks for.
	RequestedResources []RequestGroup `json:"requested_resources,omitempty"`

	// SchedulerHints holds each hint as a list. A query is one JSON text.
	SchedulerHints map[string][]string `json:"scheduler_hints,omitempty"`
	InstanceGroup  *InstanceGroup      `json:"instance_group,omitempty"`

	IgnoreHosts          []string     `json:"ignore_hosts,omitempty"`
	ForceHosts           []string     `json:"force_hosts,omitempty"`
	ForceNodes           []string     `json:"force_nodes,omitempty"`
	RequestedDestination *Destination `json:"requested_destination,omitempty"`
	Retry                *Retry       `json:"retry,omitempty"`

	// Filters, unless nil, replaces enabled_filters. An empty list leaves only the always-on filters.
	Filters *[]string `json:"filters,omitempty"`
	DryRun  bool      `json:"dry_run,omitempty"`
	Explain bool      `json:"explain,omitempty"`
}

// Move keeps two operators from moving one instance at the same time. The request is
// answered with Superseded unless its instances run on the host From, and no other move of them is under way.
type Move struct {
	From string `json:"from"`
	// TTL, in seconds, replaces claim_ttl for this claim if it is above 0, since a migration may take longer.
	TTL int64 `json:"ttl,omitempty"`
}

// Flavor is the size of an instance.
type Flavor struct {
	Name        string            `json:"name,omitempty"`
	VCPUs       int64             `json:"vcpus"`
	MemoryMB    int64             `json:"memory_mb"`
	RootGB      int64             `json:"root_gb,omitempty"`
	EphemeralGB int64             `json:"ephemeral_gb,omitempty"`
	SwapMB      int64             `json:"swap,omitempty"`
	ExtraSpecs  map[string]string `json:"extra_specs,omitempty"`
}

// Image is what an instance boots from.
type Image struct {
	ID         string            `json:"id,omitempty"`
	DiskFormat string            `json:"disk_format,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
}

// PCIRequest asks for Count devices that each match one of Spec.
type PCIRequest struct {
	Count int64     `json:"count"`
	Spec  []PCISpec `json:"spec"`
	// AliasName and RequestID only name the request in messages.
	AliasName string `json:"alias_name,omitempty"`
	RequestID string `json:"request_id,omitempty"`
	// NUMAPolicy is required, legacy (the default), socket or preferred.
	NUMAPolicy string `json:"numa_policy,omitempty"`
}

// PCISpec matches pools of devices. An empty field matches any value.
type PCISpec struct {
	VendorID        string `json:"vendor_id,omitempty"`
	ProductID       string `json:"product_id,omitempty"`
	DevType         string `json:"dev_type,omitempty"`
	PhysicalNetwork string `json:"physical_network,omitempty"`
	// Each pair of Labels rules out the pools that have only other values for its key.
	Labels string `json:"labels,omitempty"`
}

// RequestGroup is what a port or an accelerator needs of the node.
type RequestGroup struct {
	RequesterID     string           `json:"requester_id,omitempty"`
	Resources       map[string]int64 `json:"resources,omitempty"`
	RequiredTraits  []string         `json:"required_traits,omitempty"`
	ForbiddenTraits []string         `json:"forbidden_traits,omitempty"`
}

// Policy says how a server group's members relate.
type Policy string

// The server group policies.
const (
	Affinity         Policy = "affinity"
	AntiAffinity     Policy = "anti-affinity"
	SoftAffinity     Policy = "soft-affinity"
	SoftAntiAffinity Policy = "soft-anti-affinity"
)

// InstanceGroup is a server group. The scheduler adds to Members the instances
// that it placed under the same UUID.
type InstanceGroup struct {
	UUID    string      `json:"uuid,omitempty"`
	Policy  Policy      `json:"policy"`
	Members []string    `json:"members,omitempty"`
	Rules   *GroupRules `json:"rules,omitempty"`
}

// GroupRules refines the anti-affinity policies.
type GroupRules struct {
	// MaxServerPerHost is 1 when it is not set.
	MaxServerPerHost int64 `json:"max_server_per_host,omitempty"`
	// SpreadBy is an aggregate key, such as rack. Each of its values is a failure domain.
	SpreadBy string `json:"spread_by,omitempty"`
	// MaxServerPerDomain is 1 when it is not set.
	MaxServerPerDomain int64 `json:"max_server_per_domain,omitempty"`
}

// Destination narrows a request to a host, a node or a cell.
type Destination struct {
	Host string `json:"host,omitempty"`
	Node string `json:"node,omitempty"`
	Cell string `json:"cell,omitempty"`
	// AllowCrossCellMove turns Cell from a requirement into a preference.
	AllowCrossCellMove bool `json:"allow_cross_cell_move,omitempty"`
}

// Retry lists the pairs of host and node that were already tried.
type Retry struct {
	Hosts [][2]string `json:"hosts,omitempty"`
}
