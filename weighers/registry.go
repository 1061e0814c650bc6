package weighers

import (
	"slices"
	"strings"
)

var registry = []Weigher{
	buildFailureWeigher,
	cpuWeigher,
	crossCellWeigher,
	diskWeigher,
	hypervisorVersionWeigher,
	imagePropertiesWeigher,
	ioOpsWeigher,
	metricsWeigher,
	numInstancesWeigher,
	pciWeigher,
	ramWeigher,
	softAffinityWeigher,
	softAntiAffinityWeigher,
}

// Register adds a weigher. Call it before cmd.Main. It panics if the name is taken, with one exception:
// a program that brings its own ImagePropertiesWeigher, from when novasched had none, replaces the built-in one.
func Register(w Weigher) {
	if w.Name == imagePropertiesWeigher.Name {
		registry = slices.DeleteFunc(registry, func(old Weigher) bool { return old.Name == w.Name })
	}
	if _, taken := Lookup(w.Name); taken {
		panic("weighers: " + w.Name + " is registered twice")
	}
	registry = append(registry, w)
}

// All lists the registered weighers by name.
func All() []Weigher {
	return slices.SortedFunc(slices.Values(registry), func(a, b Weigher) int { return strings.Compare(a.Name, b.Name) })
}

// Lookup finds a weigher by its short name.
func Lookup(name string) (Weigher, bool) {
	for _, w := range registry {
		if w.Name == name {
			return w, true
		}
	}
	return Weigher{}, false
}
