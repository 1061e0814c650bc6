package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/novasched/novasched/worker/importer/sheet"
)

// kind says what a listing's rows describe.
type kind string

const (
	kindHosts       kind = "hosts"
	kindServices    kind = "services"
	kindAggregates  kind = "aggregates"
	kindServers     kind = "servers"
	kindVMs         kind = "VMs"
	kindOthers      kind = "other resources"
	kindFlavors     kind = "flavors"
	kindImages      kind = "images"
	kindGroups      kind = "server groups"
	kindProviders   kind = "resource providers"
	kindInventories kind = "inventories"
	kindUsages      kind = "usages"
	kindTraits      kind = "traits"
	kindAllocations kind = "allocations"
	kindCandidates  kind = "allocation candidates"
	kindMemberships kind = "Placement aggregates"
)

// signatures tell the openstack client's listings by their columns. The first match holds.
var signatures = []struct {
	kind kind
	keys []string
}{
	{kindServices, []string{"binary", "host"}},
	{kindInventories, []string{"resourceclass", "total"}},
	{kindUsages, []string{"resourceclass", "usage"}},
	{kindProviders, []string{"uuid", "name", "generation"}},
	{kindServers, []string{"id", "name", "networks"}},
	{kindServers, []string{"id", "name", "addresses"}},
	{kindServers, []string{"id", "flavor"}},
	{kindServers, []string{"id", "flavorname"}},
	{kindServers, []string{"id", "flavorid"}},
	{kindImages, []string{"id", "diskformat"}},
	{kindCandidates, []string{"allocation", "resourceprovider"}},
	{kindGroups, []string{"id", "name", "policy"}},
	{kindGroups, []string{"id", "name", "policies"}},
	{kindFlavors, []string{"name", "ram", "ephemeral"}},
	{kindFlavors, []string{"name", "ram", "osflvextdataephemeral"}},
	{kindAggregates, []string{"name", "hosts"}},
}

var (
	traitPattern = regexp.MustCompile(`^[A-Z][A-Z0-9]*_[A-Z0-9_]+$`)
	classPattern = regexp.MustCompile(`^[A-Z0-9_]+$`)
	uuidPattern  = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// kindOf takes a row that is nothing else for a host.
func kindOf(r *sheet.Row) kind {
	for _, signature := range signatures {
		if r.HasAll(signature.keys...) {
			return signature.kind
		}
	}
	switch {
	case isOtherProxmoxResource(r):
		return kindOthers
	case hasVMHeaders(r):
		return kindVMs
	case len(r.Cells) == 1 && traitPattern.MatchString(r.Text("name")):
		return kindTraits
	case len(r.Cells) == 1 && r.HasAll("uuid"):
		return kindMemberships
	case len(r.Cells) <= 4 && r.HasAll("id", "host") && !r.Has("vcpus", "cpus", "cpu", "cores") && uuidPattern.MatchString(r.Text("id")):
		return kindServers
	case len(r.Cells) <= 4 && r.HasAll("id", "name", "availabilityzone"):
		return kindAggregates
	}
	return kindHosts
}

// isOtherProxmoxResource finds the storage, networks and pools in Proxmox's list of resources. Their ids are like storage/alder/local.
func isOtherProxmoxResource(r *sheet.Row) bool {
	if !r.HasAll("id", "type") {
		return false
	}
	resource := r.Text("type")
	return slices.Contains([]string{"storage", "sdn", "network", "pool"}, resource) && strings.HasPrefix(strings.TrimPrefix(r.Text("id"), "/"), resource+"/")
}

const exportHypervisors = "openstack --os-compute-api-version 2.87 hypervisor list --long -f json"

// lookalikes are the tables that could pass for one of hosts, with what to export in their place.
var lookalikes = []struct {
	keys         []string
	what, remedy string
}{
	{[]string{"host", "project", "cpu"}, "`host show`, which mixes capacity with usage", "openstack --os-compute-api-version 2.87 hypervisor show NAME -f json"},
	{[]string{"hostname", "service", "zone"}, "`host list`, which has no capacity", exportHypervisors},
	{[]string{"zonename", "zonestatus"}, "`availability zone list`", "openstack compute service list --long -f json"},
	{[]string{"count", "runningvms"}, "`hypervisor stats show`, which sums the hosts", exportHypervisors},
	{[]string{"allocationratio", "total", "stepsize"}, "`inventory show`, which does not name its class", "openstack resource provider inventory list UUID -f json"},
	{[]string{"resourceprovider", "resources"}, "`allocation show`", "openstack resource provider show UUID --allocations -f json"},
	{[]string{"flavor", "host"}, "a list of servers without their ids", exportServers},
	{[]string{"networks", "name"}, "a list of servers without their ids", exportServers},
}

// refuseLookalike returns nil for a row that may be a host's.
func refuseLookalike(path string, r *sheet.Row) error {
	for _, other := range lookalikes {
		if r.HasAll(other.keys...) && !r.Has("hypervisorhostname") {
			return fmt.Errorf("%s: this is %s, and %w; export in its place: %s", path, other.what, sheet.ErrUnknown, other.remedy)
		}
	}
	return nil
}

// otherKeys are columns that no signature or field of a host has. They help to find a
// table's header, and to join the name of a field that a narrow table has wrapped.
var otherKeys = slices.Concat(serverKeys, vmKeys, []string{
	"extraspecs", "properties", "metadata", "members", "rules", "allocationratio", "reserved", "rootprovideruuid", "parentprovideruuid",
	"maxcpu", "maxmem",
})

// isKnownHeader says whether some kind of row has a column of this name.
func isKnownHeader(header string) bool {
	key, _ := sheet.KeyOf(header)
	for _, signature := range signatures {
		if slices.Contains(signature.keys, key) {
			return true
		}
	}
	return slices.ContainsFunc(hostFields, func(f field) bool { return slices.Contains(f.keys, key) }) ||
		slices.Contains(otherKeys, key) || sheet.MemberPattern.MatchString(header)
}
