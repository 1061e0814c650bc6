package importer

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/worker/importer/sheet"
)

// envelopes are the members in which the APIs return their rows.
var envelopes = map[string]kind{
	"hypervisors": kindHosts, "hypervisor": kindHosts, "services": kindServices,
	"aggregates": kindAggregates, "aggregate": kindAggregates, "servers": kindServers, "server": kindServers,
	"flavors": kindFlavors, "flavor": kindFlavors, "server_groups": kindGroups, "server_group": kindGroups,
	"resource_providers": kindProviders, "inventories": kindInventories, "usages": kindUsages,
	"traits": kindTraits, "allocations": kindAllocations, "allocation_requests": kindCandidates, "images": kindImages,
}

// listing is a run of rows of one kind.
type listing struct {
	kind kind
	rows []*sheet.Row
	// paged says that the API had more rows than it gave in this answer.
	paged bool
	// generation is that of the resource provider which a Placement answer describes.
	generation string
	// command is the prompt line above the rows, in a pasted session.
	command string
}

// exportReader sorts the rows of one export into listings. It is the sheet.Handler of that export.
type exportReader struct {
	name string
	// options have the user's headers, which help to find a table's header row.
	options Options
	notes   *notes
	// instance takes each row of a server or a VM at once. There may be too many to keep in a listing.
	instance func(kind, *sheet.Row)

	listings []listing
	// command is the prompt line above the section that is being read. Its rows join the last listing only while that is open.
	command string
	open    bool
	entries int
	// cells remembers the keys of JSON's field names, which every entry repeats.
	cells map[string]sheet.Cell
}

func (e *exportReader) IsHeader(name string) bool {
	return isKnownHeader(name) || slices.ContainsFunc(e.options.columns(), func(c column) bool { return sheet.SameHeader(c.header, name) })
}

func (e *exportReader) Section(command string) { e.command, e.open = command, false }

func (e *exportReader) Doubt(note, place string) { e.notes.add(note, place) }

func (e *exportReader) Row(r *sheet.Row) error {
	k := kindOf(r)
	switch {
	case k == kindHosts && e.options.choosesVMs(r):
		k = kindVMs
	case k == kindVMs && e.options.deniesVMs(r):
		k = kindHosts
	}
	if !e.open || e.listings[len(e.listings)-1].kind != k {
		e.listings = append(e.listings, listing{kind: k, command: e.command})
		e.open = true
	}
	return e.keep(&e.listings[len(e.listings)-1], r)
}

func (e *exportReader) keep(s *listing, r *sheet.Row) error {
	if s.kind == kindServers || s.kind == kindVMs {
		e.instance(s.kind, r)
		return r.Err
	}
	s.rows = append(s.rows, r)
	return nil
}

// Member takes the servers of /servers/detail. Those in a hypervisor's own list have a uuid and no id.
func (e *exportReader) Member(key string, value any) (bool, error) {
	object := as[map[string]any](value)
	if key != "servers" || object["id"] == nil {
		return false, nil
	}
	return true, e.keep(&listing{kind: kindServers}, e.row(object))
}

func (e *exportReader) Document(document any) error {
	object, ok := document.(map[string]any)
	if !ok {
		return fmt.Errorf("%s: entry %d must be a JSON map, not %s, so this is %w", e.name, e.entries+1, sheet.Describe(document), sheet.ErrUnknown)
	}
	if message := apiError(object); message != "" {
		return fmt.Errorf("%s: this is an error from the API, not an export: %s", e.name, message)
	}
	before := len(e.listings)
	if !e.namesItself(object) {
		for _, key := range sortedKeys(object) {
			if err := e.envelope(object, key); err != nil {
				return err
			}
		}
	}
	if len(e.listings) == before {
		return e.Row(e.row(object))
	}
	e.open = false
	return nil
}

// namesItself tells a row from an envelope: a hypervisor has "servers" and "aggregates" too.
// A name is text, unlike the "hypervisor" that wraps one.
func (e *exportReader) namesItself(object map[string]any) bool {
	for header, value := range object {
		if key := e.cell(header).Key; (key == "name" || slices.Contains(nameKeys, key)) && sheet.Scalar(value) != "" {
			return true
		}
	}
	return false
}

func (e *exportReader) envelope(object map[string]any, key string) error {
	k, known := envelopes[key]
	if !known {
		return nil
	}
	s := listing{
		kind: k, command: e.command, paged: hasNextPage(object[key+"_links"]) || object["next"] != nil,
		generation: sheet.Scalar(object["resource_provider_generation"]),
	}
	for _, member := range members(k, object[key]) {
		if name, isName := member.(string); isName {
			member = (map[string]any{"name": name})
			if k == kindAggregates && uuidPattern.MatchString(name) {
				s.kind = kindMemberships
			}
		}
		fields, isMap := member.(map[string]any)
		if !isMap {
			return fmt.Errorf("%s: %s must hold JSON maps, not %s", e.name, key, sheet.Describe(member))
		}
		if err := e.keep(&s, e.row(fields)); err != nil {
			return err
		}
	}
	e.listings = append(e.listings, s)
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

func (e *exportReader) row(object map[string]any) *sheet.Row {
	e.entries++
	r := sheet.NewRow(fmt.Sprintf("%s: entry %d", e.name, e.entries))
	for _, header := range sortedKeys(object) {
		cell := e.cell(header)
		cell.Value = object[header]
		r.Cells = append(r.Cells, &cell)
	}
	return r
}

func (e *exportReader) cell(header string) sheet.Cell {
	if e.cells == nil {
		e.cells = map[string]sheet.Cell{}
	}
	cell, found := e.cells[header]
	if !found {
		cell = sheet.NewCell(header)
		e.cells[header] = cell
	}
	return cell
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
