package nova

import (
	"regexp"
	"slices"

	"github.com/novasched/novasched/cmd/internal/inventory/sheet"
)

// kind says what a listing's rows describe.
type kind string

const (
	kindHosts       kind = "hosts"
	kindServices    kind = "services"
	kindAggregates  kind = "aggregates"
	kindServers     kind = "servers"
	kindFlavors     kind = "flavors"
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
	case len(r.Cells) == 1 && traitPattern.MatchString(r.Text("name")):
		return kindTraits
	case len(r.Cells) == 1 && r.HasAll("uuid"):
		return kindMemberships
	case len(r.Cells) <= 4 && r.HasAll("id", "name", "availabilityzone"):
		return kindAggregates
	}
	return kindHosts
}

// isKnownHeader says whether some kind of row has a column of this name.
func isKnownHeader(header string) bool {
	key, _ := sheet.KeyOf(header)
	for _, signature := range signatures {
		if slices.Contains(signature.keys, key) {
			return true
		}
	}
	return slices.ContainsFunc(hostFields, func(f field) bool { return slices.Contains(f.keys, key) }) ||
		sheet.MemberPattern.MatchString(header)
}
