package nova

import (
	"fmt"
	"io"
	"math"
	"reflect"

	"github.com/novasched/novasched/cmd/internal/inventory/sheet"
	"github.com/novasched/novasched/messages"
)

// Flavor reads the flavor of that name, or else that id, from an export of flavors. The path is for messages.
// ExtraSpecs is nil only when the export does not say what they are, as before
// microversion 2.61 and without the client's --long.
func Flavor(path string, export io.Reader, name string) (messages.Flavor, error) {
	listings, err := readListings(path, export, nil)
	if err != nil {
		return messages.Flavor{}, err
	}
	var names []string
	var byName, byID []*sheet.Row
	paged := false
	for _, s := range listings {
		for _, r := range s.rows {
			// A typed table of flavors has too few columns to be told from one of hosts.
			if s.kind != kindFlavors && (s.kind != kindHosts || !r.Has("name")) {
				continue
			}
			names, paged = append(names, r.Text("name")), paged || s.paged
			if r.Text("name") == name {
				byName = append(byName, r)
			} else if r.Text("id") == name {
				byID = append(byID, r)
			}
		}
	}
	switch {
	case len(byName) > 0:
		return onlyFlavor(byName)
	case len(byID) > 0:
		return onlyFlavor(byID)
	case len(names) == 0:
		err = fmt.Errorf("%s holds no flavors; export them with: openstack flavor list --all --long -f json", path)
	case paged:
		err = fmt.Errorf("%s has no flavor %q, but it is one page of several; the nearest is %q", path, name, messages.Nearest(name, names))
	default:
		err = fmt.Errorf("%s has no flavor %q; did you mean %q?", path, name, messages.Nearest(name, names))
	}
	return messages.Flavor{}, err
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
		return flavor, fmt.Errorf("%s: flavor %q must give its vcpus, ram and disk; "+
			"export /flavors/detail, or: openstack flavor list --all --long -f json", r.Place, flavor.Name)
	}
	return flavor, r.Err
}
