package messages

// InstanceDescription is what placed an instance, and so what a move or a plan must respect.
type InstanceDescription struct {
	InstanceUUID string `json:"instance_uuid,omitempty"`
	// Name, State, Movable and InstanceGroup keep their values when they are absent.
	Name  string        `json:"name,omitempty"`
	State InstanceState `json:"state,omitempty"`
	// Movable is true until it is set. Plans leave an instance alone if it is false.
	Movable       *bool          `json:"movable,omitempty"`
	InstanceGroup *InstanceGroup `json:"instance_group,omitempty"`
	// LeaveGroup takes an instance that has no InstanceGroup out of the group that it had.
	LeaveGroup bool `json:"leave_group,omitempty"`

	Flavor             Flavor              `json:"flavor"`
	Image              *Image              `json:"image,omitempty"`
	ProjectID          string              `json:"project_id,omitempty"`
	AvailabilityZone   string              `json:"availability_zone,omitempty"`
	IsBFV              bool                `json:"is_bfv,omitempty"`
	SchedulerHints     map[string][]string `json:"scheduler_hints,omitempty"`
	PCIRequests        []PCIRequest        `json:"pci_requests,omitempty"`
	RequestedResources []RequestGroup      `json:"requested_resources,omitempty"`

	// NUMA and PCI are what the instance holds of its node's hardware. If both are absent, they keep their values.
	NUMA *NUMAClaim `json:"numa,omitempty"`
	PCI  []PCIClaim `json:"pci,omitempty"`
}

// Request returns the request that would place the instance again. It shares the description's memory.
func (d *InstanceDescription) Request() Request {
	return Request{
		InstanceUUIDs: []string{d.InstanceUUID}, InstanceGroup: d.InstanceGroup,
		Flavor: d.Flavor, Image: d.Image, ProjectID: d.ProjectID, AvailabilityZone: d.AvailabilityZone, IsBFV: d.IsBFV,
		SchedulerHints: d.SchedulerHints, PCIRequests: d.PCIRequests, RequestedResources: d.RequestedResources,
	}
}

// Description returns what the request says of each of its instances, without
// their ids and their group. It shares the request's memory.
func (r *Request) Description() *InstanceDescription {
	return &InstanceDescription{
		Flavor: r.Flavor, Image: r.Image, ProjectID: r.ProjectID, AvailabilityZone: r.AvailabilityZone, IsBFV: r.IsBFV,
		SchedulerHints: r.SchedulerHints, PCIRequests: r.PCIRequests, RequestedResources: r.RequestedResources,
	}
}

// DescribeInstances tells the scheduler about instances that were placed elsewhere. It changes no usage.
type DescribeInstances struct {
	Instances []InstanceDescription `json:"instances"`
}

// DescribeReply lists the instances that were left out, because they are neither pending nor running.
type DescribeReply struct {
	Unknown []string `json:"unknown"`
}

// InstanceSize is what a node knows of one of its own instances.
type InstanceSize struct {
	InstanceUUID string `json:"instance_uuid"`
	Name         string `json:"name,omitempty"`
	VCPUs        int64  `json:"vcpus"`
	MemoryMB     int64  `json:"memory_mb"`
	// DiskGB is all that the instance has of the node's disk. It is 0 if the node does not say.
	DiskGB int64 `json:"disk_gb,omitempty"`
	// ExtraSpecs, such as hw:cpu_policy, and PCIRequests count only for an instance that has no other description.
	ExtraSpecs  map[string]string `json:"extra_specs,omitempty"`
	PCIRequests []PCIRequest      `json:"pci_requests,omitempty"`
	State       InstanceState     `json:"state,omitempty"`
}

// InstancesQuery asks for one page of the instances that match every field that is set.
type InstancesQuery struct {
	InstanceUUID string `json:"instance_uuid,omitempty"`
	Name         string `json:"name,omitempty"`
	Host         string `json:"host,omitempty"`
	ProjectID    string `json:"project_id,omitempty"`
	// Group is a server group's uuid.
	Group string `json:"group,omitempty"`
	// Violations asks for the Violation of each row, which takes the worker longer.
	Violations bool `json:"violations,omitempty"`
	// After and Limit are as in Query.
	After string `json:"after,omitempty"`
	Limit int64  `json:"limit,omitempty"`
}

// InstancesReply is a page of instances, by id. The rows of one instance are never split between pages.
type InstancesReply struct {
	Instances []InstanceRow `json:"instances"`
	Next      string        `json:"next,omitempty"`
	Warnings  []string      `json:"warnings,omitempty"`
}

// InstanceRow is an instance on one node. An instance that is moving has a row for each end.
type InstanceRow struct {
	InstanceUUID string `json:"instance_uuid"`
	Name         string `json:"name,omitempty"`
	Host         string `json:"host"`
	Node         string `json:"node"`
	// RequestID is that of the request that placed the instance, while that still stands.
	RequestID string `json:"request_id,omitempty"`
	// State is empty in the row of a node that does not list the instance yet.
	State InstanceState `json:"state,omitempty"`
	// Leftover says that this node has only a stopped definition of an instance that lives elsewhere.
	Leftover bool `json:"leftover,omitempty"`
	// Pending says that the instance has a claim on this node, and Resize that the claim is only for its growth.
	Pending bool `json:"pending"`
	Resize  bool `json:"resize,omitempty"`
	// Moving says that a move is under way. Duplicate says that two hosts list the instance though none is.
	Moving    bool `json:"moving,omitempty"`
	Duplicate bool `json:"duplicate,omitempty"`
	Movable   bool `json:"movable"`

	// Violation is set if the query asks for that, and the instance is misplaced.
	Violation *Violation `json:"violation,omitempty"`

	// Flavor is nil for an instance that has no description.
	Flavor             *Flavor             `json:"flavor,omitempty"`
	Image              *Image              `json:"image,omitempty"`
	ProjectID          string              `json:"project_id,omitempty"`
	AvailabilityZone   string              `json:"availability_zone,omitempty"`
	IsBFV              bool                `json:"is_bfv,omitempty"`
	SchedulerHints     map[string][]string `json:"scheduler_hints,omitempty"`
	PCIRequests        []PCIRequest        `json:"pci_requests,omitempty"`
	RequestedResources []RequestGroup      `json:"requested_resources,omitempty"`
	// InstanceGroup has no policy if the instance was placed in stored format 1, and has not been described since.
	InstanceGroup *InstanceGroup `json:"instance_group,omitempty"`
	NUMA          *NUMAClaim     `json:"numa,omitempty"`
	PCI           []PCIClaim     `json:"pci,omitempty"`
}

// ContainerSpec is the extra spec that is "true" for a container, to which no plan gives a live move.
const ContainerSpec = "guest:container"
