package export

import (
	"fmt"
	"math"
	"reflect"

	"github.com/novasched/novasched/messages"
)

// Flavor reads the flavor of that name, or else that id, from an export of flavors.
// ExtraSpecs is nil only when the export does not say what they are, as before
// microversion 2.61 and without the client's --long.
func Flavor(path, name string) (messages.Flavor, error) {
	sheets, err := readFile(path, nil)
	if err != nil {
		return messages.Flavor{}, err
	}
	var names []string
	var byName, byID []*row
	paged := false
	for _, s := range sheets {
		for _, r := range s.rows {
			// A typed table of flavors has too few columns to be told from one of hosts.
			if s.kind != kindFlavors && (s.kind != kindHosts || !r.has("name")) {
				continue
			}
			names, paged = append(names, r.text("name")), paged || s.paged
			if r.text("name") == name {
				byName = append(byName, r)
			} else if r.text("id") == name {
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

func onlyFlavor(rows []*row) (flavor messages.Flavor, err error) {
	for i, r := range rows {
		next, err := readFlavor(r)
		if err != nil {
			return messages.Flavor{}, err
		}
		if i > 0 && !reflect.DeepEqual(next, flavor) {
			return messages.Flavor{}, fmt.Errorf("%s: another flavor is named %q too; ask for one by its id", r.place, next.Name)
		}
		flavor = next
	}
	return flavor, nil
}

func readFlavor(r *row) (messages.Flavor, error) {
	vcpus := r.count(things, math.Ceil, "vcpus", "vcpu", "cpus", "cpu")
	memory := r.count(megabytes, math.Ceil, "ram", "memory")
	root := r.count(gigabytes, math.Ceil, "disk", "root", "rootdisk")
	flavor := messages.Flavor{
		Name: r.text("name"), VCPUs: orZero(vcpus), MemoryMB: orZero(memory), RootGB: orZero(root),
		EphemeralGB: orZero(r.count(gigabytes, math.Ceil, "ephemeral", "osflvextdataephemeral")),
		SwapMB:      orZero(r.count(megabytes, math.Ceil, "swap")),
	}
	if r.has("extraspecs", "properties") {
		flavor.ExtraSpecs = r.properties("extraspecs", "properties")
	}
	if r.err == nil && (vcpus == nil || memory == nil || root == nil) {
		return flavor, fmt.Errorf("%s: flavor %q must give its vcpus, ram and disk; "+
			"export /flavors/detail, or: openstack flavor list --all --long -f json", r.place, flavor.Name)
	}
	return flavor, r.err
}
