package nova

import (
	"fmt"
	"io"
	"slices"

	"github.com/novasched/novasched/cmd/internal/inventory/sheet"
)

// envelopes are the members in which the APIs return their rows.
var envelopes = map[string]kind{
	"hypervisors": kindHosts, "hypervisor": kindHosts, "services": kindServices,
	"aggregates": kindAggregates, "aggregate": kindAggregates, "servers": kindServers, "server": kindServers,
	"flavors": kindFlavors, "flavor": kindFlavors, "server_groups": kindGroups, "server_group": kindGroups,
	"resource_providers": kindProviders, "inventories": kindInventories, "usages": kindUsages,
	"traits": kindTraits, "allocations": kindAllocations, "allocation_requests": kindCandidates,
}

// listing is a run of rows of one kind.
type listing struct {
	kind kind
	rows []*sheet.Row
	// paged says that the API had more rows than it gave in this answer.
	paged bool
	// generation is that of the resource provider which a Placement answer describes.
	generation string
}

// readListings reads an export. The extra headers help to find a table's header row.
func readListings(name string, export io.Reader, extraHeaders []string) ([]listing, error) {
	data, err := io.ReadAll(export)
	if err != nil {
		return nil, err
	}
	reader := jsonReader{name: name}
	rows, err := sheet.Parse(name, data, sheet.Format{IsHeader: isKnownHeader, ExtraHeaders: extraHeaders, Document: reader.document})
	if len(rows) > 0 {
		return []listing{{kind: kindOf(rows[0]), rows: rows}}, err
	}
	return reader.listings, err
}

type jsonReader struct {
	name     string
	entries  int
	listings []listing
}

func (j *jsonReader) document(document any) error {
	if list, ok := document.([]any); ok {
		for _, member := range list {
			if err := j.document(member); err != nil {
				return err
			}
		}
		return nil
	}
	object, ok := document.(map[string]any)
	if !ok {
		return fmt.Errorf("entry %d must be a JSON map, not %s", j.entries+1, sheet.Describe(document))
	}
	if message := apiError(object); message != "" {
		return fmt.Errorf("this is an error from the API, not an export: %s", message)
	}
	before := len(j.listings)
	if !namesItself(object) {
		for _, key := range sortedKeys(object) {
			if err := j.envelope(object, key); err != nil {
				return err
			}
		}
	}
	if len(j.listings) == before {
		r := j.row(object)
		if k := kindOf(r); before == 0 || j.listings[before-1].kind != k {
			j.listings = append(j.listings, listing{kind: k})
		}
		last := &j.listings[len(j.listings)-1]
		last.rows = append(last.rows, r)
	}
	return nil
}

// namesItself tells a row from an envelope: a hypervisor has "servers" and "aggregates" too.
func namesItself(object map[string]any) bool {
	for header := range object {
		if key, _ := sheet.KeyOf(header); key == "name" || slices.Contains(nameKeys, key) {
			return true
		}
	}
	return false
}

func (j *jsonReader) envelope(object map[string]any, key string) error {
	k, known := envelopes[key]
	if !known {
		return nil
	}
	s := listing{kind: k, paged: hasNextPage(object[key+"_links"]), generation: sheet.Scalar(object["resource_provider_generation"])}
	for _, member := range members(k, object[key]) {
		switch member := member.(type) {
		case map[string]any:
			s.rows = append(s.rows, j.row(member))
		case string:
			if k == kindAggregates && uuidPattern.MatchString(member) {
				s.kind = kindMemberships
			}
			s.rows = append(s.rows, j.row(map[string]any{"name": member}))
		default:
			return fmt.Errorf("%s must hold JSON maps, not %s", key, sheet.Describe(member))
		}
	}
	j.listings = append(j.listings, s)
	return nil
}

// members gives Placement's maps the shape of the client's listings.
func members(k kind, value any) (list []any) {
	object, isMap := value.(map[string]any)
	if !isMap || (k != kindInventories && k != kindUsages && k != kindAllocations) {
		if list, isList := value.([]any); isList {
			return list
		}
		return []any{value}
	}
	for _, key := range sortedKeys(object) {
		member, isMap := object[key].(map[string]any)
		if !isMap {
			member = map[string]any{"usage": object[key]}
		}
		if k == kindAllocations {
			member["id"] = key
		} else {
			member["resource_class"] = key
		}
		list = append(list, member)
	}
	return list
}

func (j *jsonReader) row(object map[string]any) *sheet.Row {
	j.entries++
	r := sheet.NewRow(fmt.Sprintf("%s: entry %d", j.name, j.entries))
	for _, header := range sortedKeys(object) {
		r.Add(header, object[header])
	}
	return r
}

func hasNextPage(links any) bool {
	list, _ := links.([]any)
	return slices.ContainsFunc(list, func(link any) bool {
		object, _ := link.(map[string]any)
		return object["rel"] == "next"
	})
}

// apiError finds the message in what curl saves when Nova, Keystone or Placement refuses.
func apiError(object map[string]any) string {
	if len(object) != 1 {
		return ""
	}
	for _, value := range object {
		if list, ok := value.([]any); ok && len(list) > 0 {
			value = list[0]
		}
		if body, _ := value.(map[string]any); body["code"] != nil || body["title"] != nil {
			return sheet.Scalar(body["message"]) + sheet.Scalar(body["detail"])
		}
	}
	return ""
}
