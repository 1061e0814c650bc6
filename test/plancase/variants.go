package plancase

import (
	"fmt"
	"math/rand/v2"
)

// MakeFlavorsUnique takes a few megabytes off each instance, so that hardly two are of one size.
// It takes as much off the host, so the fleet stays as tight as it was.
func (c *Case) MakeFlavorsUnique() {
	dice := rand.New(rand.NewPCG(uint64(len(c.Instances)), 4))
	for _, h := range c.Hosts {
		for _, vm := range h.Instances {
			less := dice.Int64N(vm.MemoryMB / 64)
			vm.MemoryMB -= less
			h.MemoryMBUsed -= less
			h.MemoryMB -= less
		}
	}
}

// SpreadOverZones puts one instance of each host into a group that has a member in every zone, and allows
// only one in each. So no such instance can restart when its zone is lost. The judge does not know these groups.
func (c *Case) SpreadOverZones() {
	groups := map[string]int{}
	for _, h := range c.Hosts {
		if len(h.Instances) > 0 {
			vm := h.Instances[0]
			vm.group, vm.zone = fmt.Sprint("zones-", groups[h.zone]), ""
			groups[h.zone]++
		}
	}
}
