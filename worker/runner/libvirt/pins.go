package libvirt

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"github.com/novasched/novasched/messages"
)

// repin changes the host's CPUs and cells that a domain names to those that it gets on its target.
// claim is nil for a guest that got none of its own. shared lists, by the target's cells, the CPUs that any guest may use.
func repin(domain *etree.Element, claim *messages.NUMAClaim, shared map[int64][]int64) {
	if claim == nil || len(claim.Cells) == 0 {
		keepWithin(domain, shared)
		return
	}
	tuning := child(domain, "cputune")
	wasPinned := map[int64]bool{}
	for _, pin := range tuning.SelectElements("vcpupin") {
		wasPinned[number(pin.SelectAttrValue("vcpu", ""))] = len(parseSet(pin.SelectAttrValue("cpuset", ""))) == 1
		tuning.RemoveChild(pin)
	}
	var allCPUs, allCells []int64
	for i, vcpus := range vcpusByCell(domain, claim) {
		cell := claim.Cells[i]
		// In a guest with both kinds of vCPU, those that had a CPU of their own get one again.
		slices.SortStableFunc(vcpus, func(a, b int64) int { return rank(wasPinned[a]) - rank(wasPinned[b]) })
		for k, vcpu := range vcpus {
			cpus := shared[cell.ID]
			if k < len(cell.PinnedCPUs) {
				cpus = cell.PinnedCPUs[k : k+1]
			}
			if len(cpus) > 0 {
				pin := tuning.CreateElement("vcpupin")
				pin.CreateAttr("vcpu", strconv.FormatInt(vcpu, 10))
				pin.CreateAttr("cpuset", formatSet(cpus))
				allCPUs = append(allCPUs, cpus...)
			}
		}
		allCells = append(allCells, cell.ID)
	}
	replace(domain, "vcpu", "cpuset", allCPUs)
	helpers := allCPUs
	if len(claim.EmulatorCPUs) > 0 {
		helpers = claim.EmulatorCPUs
		child(tuning, "emulatorpin").CreateAttr("cpuset", "")
	}
	replace(tuning, "emulatorpin", "cpuset", helpers)
	replace(tuning, "iothreadpin", "cpuset", helpers)
	replace(domain, "numatune/memory", "nodeset", allCells)
	for _, binding := range domain.FindElements("numatune/memnode") {
		cells := allCells
		if at := number(binding.SelectAttrValue("cellid", "")); at < int64(len(allCells)) {
			cells = allCells[at : at+1]
		}
		binding.CreateAttr("nodeset", formatSet(cells))
	}
}

func rank(first bool) int {
	if first {
		return 0
	}
	return 1
}

// vcpusByCell lists the vCPUs of each cell of the claim. They are those of the domain's own cells if it has as many, and otherwise in order.
func vcpusByCell(domain *etree.Element, claim *messages.NUMAClaim) [][]int64 {
	vcpus := make([][]int64, len(claim.Cells))
	if cells := domain.FindElements("cpu/numa/cell"); len(cells) == len(claim.Cells) {
		for i, cell := range cells {
			vcpus[i] = parseSet(cell.SelectAttrValue("cpus", ""))
		}
		return vcpus
	}
	next := int64(0)
	for i, cell := range claim.Cells {
		for range cell.VCPUs {
			vcpus[i] = append(vcpus[i], next)
			next++
		}
	}
	return vcpus
}

// keepWithin is for a guest without CPUs of its own. What it names stays if the target offers that to all guests, and else becomes all that it offers.
func keepWithin(domain *etree.Element, shared map[int64][]int64) {
	cpus, cells := slices.Concat(slices.Collect(maps.Values(shared))...), slices.Collect(maps.Keys(shared))
	for _, place := range []struct {
		path, name string
		offered    []int64
	}{{"vcpu", "cpuset", cpus}, {"cputune/*", "cpuset", cpus}, {"numatune/*", "nodeset", cells}} {
		for _, element := range domain.FindElements(place.path) {
			named := parseSet(element.SelectAttrValue(place.name, ""))
			if len(place.offered) > 0 && slices.ContainsFunc(named, func(n int64) bool { return !slices.Contains(place.offered, n) }) {
				element.CreateAttr(place.name, formatSet(place.offered))
			}
		}
	}
}

// replace sets an attribute of the elements at a path that have it.
func replace(parent *etree.Element, path, name string, set []int64) {
	for _, element := range parent.FindElements(path + "[@" + name + "]") {
		element.CreateAttr(name, formatSet(set))
	}
}

// child finds or adds a child.
func child(parent *etree.Element, tag string) *etree.Element {
	if found := parent.SelectElement(tag); found != nil {
		return found
	}
	return parent.CreateElement(tag)
}

// number reads a number that libvirt has written, which is never negative.
func number(text string) int64 {
	n, _ := strconv.ParseUint(text, 10, 16)
	return int64(n)
}

// parseSet reads a set as libvirt writes it, such as "0-3,8".
func parseSet(text string) (set []int64) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		first, last, _ := strings.Cut(part, "-")
		for n := number(first); n <= number(cmp.Or(last, first)); n++ {
			set = append(set, n)
		}
	}
	return set
}

func formatSet(set []int64) string {
	var parts []string
	for _, n := range slices.Compact(slices.Sorted(slices.Values(set))) {
		parts = append(parts, strconv.FormatInt(n, 10))
	}
	return strings.Join(parts, ",")
}
