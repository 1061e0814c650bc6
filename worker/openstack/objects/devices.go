package objects

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// Tags say what a pool of PCI devices is, or what a request wants of one. A nil value is Nova's null.
type Tags map[string]*string

func (t Tags) text(name string) string {
	if value := t[name]; value != nil {
		return *value
	}
	return ""
}

// Pool is a node's free PCI devices of one kind, with all the tags by which Nova chooses them.
type Pool struct {
	messages.PCIPool
	Tags Tags
}

// Provider is the uuid of the resource provider that stands for the pool, if PCI devices are tracked in Placement.
func (p Pool) Provider() string { return p.Tags.text("rp_uuid") }

// labels restates the further tags by which Nova's requests choose a pool. It names
// each key, even with no value, since the scheduler takes a key that is left out for unknown.
func (p Pool) labels() string {
	return fmt.Sprintf("live_migratable=%s,trusted=%s,remote_managed=%t,tunneled=%t",
		p.Tags.text("live_migratable"), p.Tags.text("trusted"), isTrue(p.Tags, "remote_managed"), hasTag(p, "physical_network", nil))
}

// NodePCI reads compute_nodes.pci_stats.
func NodePCI(column string) (pools []Pool, err error) {
	var given list[Pool]
	err = Read(column, &given)
	for _, object := range given.Data.Objects {
		pool := object.Data
		pool.DevType = pool.Tags.text("dev_type")
		pool.PhysicalNetwork = pool.Tags.text("physical_network")
		pool.Labels = pool.labels()
		pools = append(pools, pool)
	}
	return pools, err
}

// DeviceRequest asks for Count devices that each match one of Spec.
type DeviceRequest struct {
	Count      int64
	Spec       []Tags
	AliasName  string `json:"alias_name"`
	NUMAPolicy string `json:"numa_policy"`
	// ID begins the name of each request group that stands for one of the devices in Placement.
	ID string `json:"request_id"`
}

// Devices lists the spec's PCI requests, in the order in which Request has them.
func (s *Spec) Devices() (requests []DeviceRequest) {
	for _, given := range s.PCI.Data.Requests {
		requests = append(requests, given.Data)
	}
	return requests
}

// Restated is the request in the scheduler's protocol. Its resource class and its traits are left out unless withPlacement is set.
func (r DeviceRequest) Restated(withPlacement bool) messages.PCIRequest {
	request := messages.PCIRequest{Count: r.Count, AliasName: r.AliasName, NUMAPolicy: r.NUMAPolicy}
	for _, tags := range r.Spec {
		var labels []string
		for _, name := range []string{"live_migratable", "trusted", "remote_managed"} {
			if value := tags.text(name); value != "" {
				labels = append(labels, name+"="+value)
			}
		}
		if network, named := tags["physical_network"]; named && network == nil {
			labels = append(labels, "tunneled=true")
		}
		if withPlacement {
			labels = append(labels, hardware.PlacementLabels([]string{tags.text("resource_class")}, strings.Split(tags.text("traits"), ","))...)
		}
		request.Spec = append(request.Spec, messages.PCISpec{
			VendorID: tags.text("vendor_id"), ProductID: tags.text("product_id"), DevType: tags.text("dev_type"),
			PhysicalNetwork: tags.text("physical_network"), Labels: strings.Join(labels, ","),
		})
	}
	return request
}

// Accepts says whether a pool's devices will do, by all their tags.
func (r DeviceRequest) Accepts(pool Pool) bool {
	return slices.ContainsFunc(r.Spec, func(wanted Tags) bool { return matches(wanted, pool) })
}

func matches(wanted Tags, pool Pool) bool {
	// Physical functions, vDPA devices and remote-managed devices are kept for the requests that ask for them.
	special := pool.DevType == "type-PF" || pool.DevType == "vdpa"
	if special && wanted.text("dev_type") != pool.DevType || isTrue(wanted, "remote_managed") != isTrue(pool.Tags, "remote_managed") {
		return false
	}
	for name, value := range wanted {
		if !hasTag(pool, name, value) {
			return false
		}
	}
	return true
}

func isTrue(tags Tags, name string) bool { return strings.EqualFold(tags.text(name), "true") }

func hasTag(pool Pool, name string, wanted *string) bool {
	value, tagged := pool.Tags[name]
	switch name {
	case "resource_class", "traits", "rp_uuids": // these are for Placement
		return true
	case "capability_type", "remote_managed": // the first is always pci, and the caller has compared the second
		return true
	case "vendor_id":
		value = &pool.VendorID
	case "product_id":
		value = &pool.ProductID
	case "physical_network":
		// A port on a tunnel network asks for null. A plain device that was never tagged so, such as a GPU, is no network card.
		if wanted == nil && !tagged && (pool.DevType == "" || pool.DevType == "type-PCI") {
			return false
		}
	}
	if wanted == nil || value == nil {
		return wanted == value
	}
	return strings.EqualFold(*wanted, *value)
}
