package mirror

import (
	"math"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/placement"
)

func TestTheSchedulerSeesPlacementsRoom(t *testing.T) {
	for name, c := range map[string]struct {
		capacity, used, pending int64
		shared, checked         bool
		room, rankedBy          int64
	}{
		"the reserve is found":                        {capacity: 1350, used: 200, checked: true, room: 1150, rankedBy: 300},
		"a ratio that was set in Placement":           {capacity: 3600, used: 200, checked: true, room: 3400, rankedBy: 200},
		"Nova counts more than Placement":             {capacity: 1350, used: 50, checked: true, room: 1300, rankedBy: 150},
		"a foreign consumer is left to the claim":     {capacity: 1350, used: 1350, checked: true, room: 1150, rankedBy: 300},
		"a foreign consumer where nothing is checked": {capacity: 1350, used: 1350, room: 0, rankedBy: 1450},
		"a pool, without our own pending claim":       {capacity: 9000, used: 5000, pending: 10, shared: true, checked: true, room: 4010, rankedBy: 4990},
	} {
		report := messages.NodeReport{LocalGB: 1000, LocalGBUsed: 300, DiskAllocationRatio: 1.5}
		provider := &placement.Provider{Root: map[bool]string{false: "node", true: "pool"}[c.shared], Stock: map[string]placement.Stock{"DISK_GB": {Capacity: c.capacity, Used: c.used}}}
		newSupply("node", report, placement.Tree{provider}, map[string]int64{"DISK_GB": c.pending}, c.checked).apply(&report)
		room := int64(math.Floor(float64(report.LocalGB-report.LocalGBReserved)*report.DiskAllocationRatio)) - (report.LocalGBUsed - report.LocalGBReserved)
		if room != c.room || report.LocalGBUsed != c.rankedBy {
			t.Errorf("%s: room %d, used %d", name, room, report.LocalGBUsed)
		}
	}
}
