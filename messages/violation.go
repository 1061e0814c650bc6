package messages

// Violation is an instance that runs where its server group or a filter does not allow it. A host may have changed
// its aggregates or traits since the instance was placed, or something other than the scheduler may have moved it.
type Violation struct {
	InstanceUUID string `json:"instance_uuid"`
	Name         string `json:"name,omitempty"`
	Host         string `json:"host"`
	Node         string `json:"node"`
	// Policy is set if the instance's server group is broken, and Group is then that group's uuid.
	Policy Policy `json:"policy,omitempty"`
	Group  string `json:"group,omitempty"`
	// Filter is set otherwise, and names the filter that the node no longer passes.
	Filter string `json:"filter,omitempty"`
	Reason string `json:"reason"`
}
