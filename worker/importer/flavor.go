package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

// findFlavor reads the flavor of that name, or else that id, from an export of flavors. The path is for messages.
// ExtraSpecs is nil only when the export does not say what they are, as before
// microversion 2.61 and without the client's --long.
func findFlavor(path string, export io.Reader, name string) (messages.Flavor, error) {
	rows, paged, err := flavorRows(path, export)
	if err != nil {
		return messages.Flavor{}, err
	}
	var names []string
	var byName, byID []*sheet.Row
	for _, r := range rows {
		names = append(names, r.Text("name"))
		if r.Text("name") == name {
			byName = append(byName, r)
		} else if r.Text("id") == name {
			byID = append(byID, r)
		}
	}
	switch {
	case len(byName) > 0:
		return onlyFlavor(byName)
	case len(byID) > 0:
		return onlyFlavor(byID)
	case paged:
		err = fmt.Errorf("%s has no flavor %q, but it is one page of several; the nearest is %q", path, name, messages.Nearest(name, names))
	default:
		err = fmt.Errorf("%s has no flavor %q; did you mean %q?", path, name, messages.Nearest(name, names))
	}
	return messages.Flavor{}, err
}

// readFlavors reads every flavor of an export, in its order.
func readFlavors(path string, export io.Reader) (flavors []messages.Flavor, err error) {
	rows, _, err := flavorRows(path, export)
	for _, r := range rows {
		flavor, err := readFlavor(r)
		if err != nil {
			return nil, err
		}
		flavors = append(flavors, flavor)
	}
	return flavors, err
}

func flavorRows(path string, export io.Reader) (rows []*sheet.Row, paged bool, err error) {
	reader := exportReader{name: path, notes: new(notes), instance: func(kind, *sheet.Row) {}}
	if err := sheet.Read(path, export, &reader); err != nil {
		return nil, false, err
	}
	for _, s := range reader.listings {
		for _, r := range s.rows {
			// A typed table of flavors has too few columns to be told from one of hosts.
			if s.kind == kindFlavors || s.kind == kindHosts && r.Has("name") {
				rows = append(rows, r)
				paged = paged || s.paged
			}
		}
	}
	if len(rows) == 0 {
		return nil, false, fmt.Errorf("%s holds no flavors; export them with: %s", path, exportFlavors)
	}
	return rows, paged, nil
}

func onlyFlavor(rows []*sheet.Row) (flavor messages.Flavor, err error) {
	for i, r := range rows {
		next, err := readFlavor(r)
		if err != nil {
			return messages.Flavor{}, err
		}
		if i > 0 && !reflect.DeepEqual(next, flavor) {
			return messages.Flavor{}, fmt.Errorf("%s: another flavor is named %q too; ask for one by its id", r.Place, next.Name)
		}
		flavor = next
	}
	return flavor, nil
}

func readFlavor(r *sheet.Row) (messages.Flavor, error) {
	vcpus := r.Count(sheet.Things, math.Ceil, "vcpus", "vcpu", "cpus", "cpu")
	memory := r.Count(sheet.Megabytes, math.Ceil, "ram", "memory")
	root := r.Count(sheet.Gigabytes, math.Ceil, "disk", "root", "rootdisk")
	flavor := messages.Flavor{
		Name: r.Text("name"), VCPUs: orZero(vcpus), MemoryMB: orZero(memory), RootGB: orZero(root),
		EphemeralGB: orZero(r.Count(sheet.Gigabytes, math.Ceil, "ephemeral", "osflvextdataephemeral")),
		SwapMB:      orZero(r.Count(sheet.Megabytes, math.Ceil, "swap")),
	}
	if r.Has("extraspecs", "properties") {
		flavor.ExtraSpecs = r.Properties("extraspecs", "properties")
	}
	if r.Err == nil && (vcpus == nil || memory == nil || root == nil) {
		return flavor, fmt.Errorf("%s: flavor %q must give its vcpus, ram and disk; export /flavors/detail, or: %s", r.Place, flavor.Name, exportFlavors)
	}
	return flavor, r.Err
}

// catalog finds the flavors that servers only name.
type catalog struct {
	byID map[string]*messages.Flavor
	// idsByName has several ids for a name that was given again after a flavor was deleted.
	idsByName map[string][]string
}

// add lets a flavor with extra specs overrule one without, as `flavor show` does the short list.
func (c *catalog) add(r *sheet.Row) {
	flavor, err := readFlavor(r)
	id := cmp.Or(r.Text("id"), flavor.Name)
	r.Err = err
	if c.byID[id] == nil || flavor.ExtraSpecs != nil {
		c.byID[id] = &flavor
	}
	if !slices.Contains(c.idsByName[flavor.Name], id) {
		c.idsByName[flavor.Name] = append(c.idsByName[flavor.Name], id)
	}
}

// of also takes for a name what the client prints in its place: the id, or "name (id)".
func (c *catalog) of(id, name string) (*messages.Flavor, error) {
	if match := nameAndID.FindStringSubmatch(name); match != nil && c.idsByName[name] == nil {
		name = match[1]
		id = match[2]
	}
	switch ids := c.idsByName[name]; {
	case c.byID[id] != nil:
		return c.byID[id], nil
	case id == "" && name == "":
		return nil, errors.New("the export does not name their flavors")
	case len(ids) > 1:
		return nil, errors.New("several flavors have the name of theirs")
	case len(ids) == 1 && (id == "" || id == name || ids[0] == name):
		return c.byID[ids[0]], nil
	case id == "" && c.byID[name] != nil:
		return c.byID[name], nil
	}
	return nil, errors.New("no file has their flavors (" + exportFlavors + "; a deleted one is only in /servers/detail, from microversion 2.47)")
}
