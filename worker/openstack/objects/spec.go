// Package objects reads and writes Nova's versioned objects, as its RPCs and its
// databases hold them. Its types declare only the fields that the scheduler
// needs, so the passwords in a call's other fields are never decoded.
package objects

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/oslo"
)

// Object is a versioned object. One that is null or absent has no Name, and zero Data.
type Object[T any] struct {
	Name      string `json:"nova_object.name"`
	Namespace string `json:"nova_object.namespace"`
	Version   string `json:"nova_object.version"`
	Data      T      `json:"nova_object.data"`
}

type list[T any] = Object[struct{ Objects []Object[T] }]

// Spec is a RequestSpec.
type Spec struct {
	Flavor           Object[messages.Flavor]
	Image            Object[image]
	ProjectID        string              `json:"project_id"`
	UserID           string              `json:"user_id"`
	AvailabilityZone string              `json:"availability_zone"`
	IsBFV            bool                `json:"is_bfv"`
	Hints            map[string][]string `json:"scheduler_hints"`
	Group            Object[group]       `json:"instance_group"`

	IgnoreHosts []string            `json:"ignore_hosts"`
	ForceHosts  []string            `json:"force_hosts"`
	ForceNodes  []string            `json:"force_nodes"`
	Destination Object[destination] `json:"requested_destination"`

	// NUMA is read only for whether it is there: the scheduler derives the guest's layout from the flavor and the image.
	NUMA      Object[struct{}]                                   `json:"numa_topology"`
	PCI       Object[struct{ Requests []Object[DeviceRequest] }] `json:"pci_requests"`
	Resources []Object[requestGroup]                             `json:"requested_resources"`
	Params    Object[levelParams]                                `json:"request_level_params"`
	Networks  list[Network]                                      `json:"requested_networks"`
	// NetworkMetadata names the networks whose NUMA cells a guest must be near.
	NetworkMetadata *Object[networkMetadata] `json:"network_metadata"`
}

type image struct {
	ID         string
	DiskFormat string `json:"disk_format"`
	Properties Object[map[string]json.RawMessage]
}

type group struct {
	UUID    string
	Policy  messages.Policy
	Members []string
	Rules   map[string]string `json:"_rules"`
}

type destination struct {
	Host, Node          string
	Cell                Object[struct{ UUID string }]
	AllowCrossCellMove  bool `json:"allow_cross_cell_move"`
	Aggregates          []string
	ForbiddenAggregates []string `json:"forbidden_aggregates"`
}

type requestGroup struct {
	RequesterID         string `json:"requester_id"`
	Resources           map[string]int64
	RequiredTraits      []string `json:"required_traits"`
	ForbiddenTraits     []string `json:"forbidden_traits"`
	Aggregates          [][]string
	ForbiddenAggregates []string `json:"forbidden_aggregates"`
	InTree              string   `json:"in_tree"`
}

type levelParams struct {
	RootRequired  []string   `json:"root_required"`
	RootForbidden []string   `json:"root_forbidden"`
	SameSubtree   [][]string `json:"same_subtree"`
}

// Network is a network, or a port, that a server is to be connected to.
type Network struct {
	NetworkID string `json:"network_id"`
	PortID    string `json:"port_id"`
}

type networkMetadata struct {
	Physnets []string `json:"physnets,omitzero"`
	Tunneled bool     `json:"tunneled"`
}

// Call is a call of select_destinations.
type Call struct {
	Spec       *Spec
	Instances  []string
	Alternates bool
}

// ErrVersion is in the error for a message that comes from a Nova that this program does not know.
var ErrVersion = errors.New("this novasched does not know that version of Nova's scheduler RPC")

var (
	versionPattern = regexp.MustCompile(`^\d{1,4}\.\d{1,4}$`)
	uuidPattern    = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)
)

// ReadCall reads a message of the scheduler's queue. Its errors quote no value of the message but a version.
func ReadCall(m *oslo.Message) (*Call, error) {
	switch {
	case m.Method != "select_destinations":
		return nil, errors.New("its method is not select_destinations")
	case !versionPattern.MatchString(m.Version):
		return nil, errors.New("it has no version")
	case m.Version != "4.5":
		return nil, fmt.Errorf("%w: a call has version %s, and only 4.5 is known", ErrVersion, m.Version)
	}
	var args struct {
		Spec       Object[Spec] `json:"spec_obj"`
		Instances  []string     `json:"instance_uuids"`
		Objects    bool         `json:"return_objects"`
		Alternates bool         `json:"return_alternates"`
	}
	err := json.Unmarshal(m.Args, &args)
	switch version := args.Spec.Version; {
	case versionPattern.MatchString(version) && !strings.HasPrefix(version, "1."):
		return nil, fmt.Errorf("%w: a call's RequestSpec has version %s, and only 1.x is known", ErrVersion, version)
	case err != nil:
		return nil, oslo.Malformed(err)
	case args.Spec.Name != "RequestSpec" || args.Spec.Data.Flavor.Name == "":
		return nil, errors.New("it has no RequestSpec with a flavor")
	case len(args.Instances) == 0 || slices.ContainsFunc(args.Instances, func(id string) bool { return !uuidPattern.MatchString(id) }):
		return nil, errors.New("its instance_uuids are not a list of uuids")
	case !args.Objects:
		return nil, errors.New("it does not ask for Selection objects")
	}
	return &Call{Spec: &args.Spec.Data, Instances: args.Instances, Alternates: args.Alternates}, nil
}

// IsRebuild says that the instance stays on its node, and that the call only asks whether the node can run a new image.
func (s *Spec) IsRebuild() bool {
	return slices.Equal(s.Hints["_nova_check_type"], []string{"rebuild"})
}

// NamedNetworks leaves out the requests for no network, and for one that Neutron makes by itself.
func (s *Spec) NamedNetworks() (named []Network) {
	for _, n := range s.Networks.Data.Objects {
		if n.Data.PortID != "" || !slices.Contains([]string{"", "none", "auto"}, n.Data.NetworkID) {
			named = append(named, n.Data)
		}
	}
	return named
}

// Request restates the spec in the scheduler's protocol, without the instances' ids.
func (s *Spec) Request() messages.Request {
	r := messages.Request{
		Flavor: s.Flavor.Data, ProjectID: s.ProjectID, AvailabilityZone: s.AvailabilityZone, IsBFV: s.IsBFV,
		IgnoreHosts: s.IgnoreHosts, ForceHosts: s.ForceHosts, ForceNodes: s.ForceNodes,
	}
	if i := s.Image.Data; s.Image.Name != "" {
		r.Image = &messages.Image{ID: i.ID, DiskFormat: i.DiskFormat, Properties: i.properties()}
	}
	r.SchedulerHints = maps.Clone(s.Hints)
	maps.DeleteFunc(r.SchedulerHints, func(hint string, _ []string) bool { return hint == "group" || hint == "_nova_check_type" })
	if g := s.Group.Data; g.Policy != "" {
		r.InstanceGroup = NewGroup(g.UUID, g.Policy, g.Rules["max_server_per_host"])
		r.InstanceGroup.Members = g.Members
	}
	if to := s.Destination.Data; to.Host != "" || to.Node != "" || to.Cell.Name != "" {
		r.RequestedDestination = &messages.Destination{Host: to.Host, Node: to.Node, Cell: to.Cell.Data.UUID, AllowCrossCellMove: to.AllowCrossCellMove}
	}
	// A node's report has the traits of all its providers together. So a trait that
	// one group forbids of its own provider is left out here, and Placement checks it.
	r.Flavor.ExtraSpecs = maps.Clone(r.Flavor.ExtraSpecs)
	maps.DeleteFunc(r.Flavor.ExtraSpecs, func(key, value string) bool {
		parts := groupKey.FindStringSubmatch(key)
		return parts != nil && parts[2] != "" && value == "forbidden"
	})
	for _, g := range s.Resources {
		if g := g.Data; len(g.Resources)+len(g.RequiredTraits) > 0 {
			r.RequestedResources = append(r.RequestedResources, messages.RequestGroup{RequesterID: g.RequesterID, Resources: g.Resources, RequiredTraits: g.RequiredTraits})
		}
	}
	if root := s.Params.Data.RootRequired; len(root) > 0 {
		r.RequestedResources = append(r.RequestedResources, messages.RequestGroup{RequesterID: "root_required", RequiredTraits: root})
	}
	for _, devices := range s.Devices() {
		r.PCIRequests = append(r.PCIRequests, devices.Restated(true))
	}
	return r
}

// NewGroup returns a server group. maxPerHost is the text of its rule of that name, or "".
func NewGroup(uuid string, policy messages.Policy, maxPerHost string) *messages.InstanceGroup {
	g := &messages.InstanceGroup{UUID: uuid, Policy: policy}
	if n, _ := strconv.ParseInt(maxPerHost, 10, 64); n > 0 {
		g.Rules = &messages.GroupRules{MaxServerPerHost: n}
	}
	return g
}

// properties turns Nova's typed image properties back into Glance's texts. It leaves out
// signatures and lists of block devices, which are long and which no filter reads.
func (i image) properties() map[string]string {
	texts := map[string]string{}
	for name, raw := range i.Properties.Data {
		var items []json.RawMessage
		switch isList := json.Unmarshal(raw, &items) == nil; {
		case name == "traits_required":
			for _, trait := range items {
				texts["trait:"+scalar(trait)] = "required"
			}
		case name == "hw_numa_cpus" || name == "hw_numa_mem":
			for cell, item := range items {
				texts[name+"."+strconv.Itoa(cell)] = strings.Join(strings.Fields(strings.Trim(string(item), "[]")), "")
			}
		case !isList && !strings.HasPrefix(name, "img_signature"):
			texts[name] = scalar(raw)
		}
	}
	return texts
}

// scalar spells a JSON text, number or boolean as Python would.
func scalar(raw json.RawMessage) (text string) {
	switch {
	case json.Unmarshal(raw, &text) == nil:
		return text
	case string(raw) == "true":
		return "True"
	case string(raw) == "false":
		return "False"
	}
	return string(raw)
}
