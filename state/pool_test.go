package state

import (
	"testing"

	"github.com/novasched/novasched/messages"
)

var diskLimit = Limit{Class: DiskGB, PhysicalDisk: true}

const inPool = `, "local_gb": 251, "storage_pool": "nfs"`

// withDisk is a decision for an instance with a disk of so many GB.
func (s *script) withDisk(request, instance string, gb int64, hosts ...string) *Decision {
	d := s.described(request, instance, 1024, hosts...)
	d.Claim.Description.Flavor.RootGB = gb
	d.Claim.Demand = append(d.Claim.Demand, Amount{DiskGB, gb})
	d.Claim.Needs = append(d.Claim.Needs, Need{diskLimit, gb})
	return d
}

func (s *script) expectPoolRoom(gb int64) {
	s.Helper()
	if capacity, used := s.Node("b", "b").PoolUsage(diskLimit); capacity-used != gb {
		s.Fatalf("the pool has %d GB left, not %d", capacity-used, gb)
	}
}

// pooled leaves a and b in one pool, and vm on a with 200 GB.
func pooled(t *testing.T, play func(*script)) {
	newest(t, func(s *script) {
		s.report("a", inPool)
		s.report("b", inPool)
		racing := s.withDisk("racing", "other", 200, "b", "a")
		s.expect(s.withDisk("create", "vm", 200, "a"), Placed, "a")
		s.expect(racing, Lost)
		s.report("a", inPool+`, "local_gb_used": 200`+lists(messages.StateRunning, 200))
		s.expectPoolRoom(51)
		play(s)
	})
}

func TestAMoveWithinAPoolNeedsNoRoomAndIsCountedOnce(t *testing.T) {
	pooled(t, func(s *script) {
		const full = inPool + `, "local_gb_used": 200`
		s.expect(s.withDisk("too large", "vm", 252, "b"), Lost)
		s.expect(s.withDisk("move", "vm", 200, "b"), Placed, "b")
		for _, report := range [][2]string{
			{"a", full + lists(messages.StateRunning, 200)}, {"a", inPool}, {"a", full + lists(messages.StateRunning, 200)},
			{"b", full + lists(messages.StateBusy, 200)}, {"b", full + lists(messages.StateRunning, 200)}, {"a", full + lists(messages.StateStopped, 200)},
			{"b", full + lists(messages.StateStopped, 200)}, {"a", inPool},
		} {
			s.report(report[0], report[1])
			s.expectPoolRoom(51)
		}
	})
}

func TestAPoolFollowsItsNodes(t *testing.T) {
	pooled(t, func(s *script) {
		s.expect(s.withDisk("small", "small", 10, "a"), Placed, "a")
		s.report("b", inPool+`, "local_gb_used": 5, "local_gb_reserved": 5`)
		s.expectPoolRoom(36)
		s.report("b", inPool+`, "disk_available_least": 30`)
		s.expectPoolRoom(20)
		s.report("a", `, "local_gb": 251, "local_gb_used": 200`+runsVM)
		s.report("b", inPool)
		s.expectPoolRoom(251)
		s.expect(s.withDisk("into the pool", "vm", 200, "b"), Placed, "b")
		s.expectPoolRoom(51)
		s.do(&messages.DeleteNode{Host: "b"})
		if len(s.pools) != 0 {
			s.Errorf("the pools are %v", s.pools)
		}
	})
}

func TestARehearsalKeepsAPoolRight(t *testing.T) {
	pooled(t, func(s *script) {
		s.report("b", inPool+`, "local_gb_used": 100`)
		footprint := Footprint{Demand: []Amount{{DiskGB, 200}}}
		rehearsal := s.Rehearse()
		rehearsal.Lift("vm", footprint)
		s.expectPoolRoom(151)
		if !s.Node("b", "b").PoolHolds(Need{diskLimit, 200}, "vm") {
			s.Error("an overfull pool does not take its own instance back")
		}
		rehearsal.Land("vm", s.Node("b", "b"), footprint)
		s.expectPoolRoom(-49)
		rehearsal.Lift("vm", footprint)
		rehearsal.End()
		s.expectPoolRoom(-49)
	})
}
