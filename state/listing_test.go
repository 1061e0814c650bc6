package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
)

// lists is the end of a report that has vm in a state, with a disk of so many GB.
func lists(state messages.InstanceState, diskGB int) string {
	return fmt.Sprintf(`, "memory_mb_used": 1024, "instance_sizes": [{"instance_uuid": "vm", "vcpus": 1, "memory_mb": 1024, "state": %q, "disk_gb": %d}]`, state, diskGB)
}

func TestAStoppedInstanceKeepsItsPlaceInItsGroup(t *testing.T) {
	newest(t, func(s *script) {
		s.start()
		s.report("a", lists(messages.StateStopped, 0))
		s.expectRows(everything, "vm a 1024 db:anti-affinity stopped")
		s.expect(inGroup(s.described("peer", "peer", 1, "a"), apart), Lost)
	})
}

func TestTheLatestWordOnAStateHolds(t *testing.T) {
	newest(t, func(s *script) {
		describe := func(state messages.InstanceState) {
			s.describe(messages.InstanceDescription{InstanceUUID: "vm", State: state, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1024}})
		}
		s.report("a", lists(messages.StatePaused, 0))
		describe("")
		s.expectRows(everything, "vm a 1024 paused")
		describe(messages.StateRunning)
		s.expectRows(everything, "vm a 1024")
		describe(messages.StateError)
		s.report("a", runsVM)
		s.expectRows(everything, "vm a 1024 error")
		s.report("a", lists(messages.StateSuspended, 0))
		s.expectRows(everything, "vm a 1024 suspended")
		s.report("a", runsVM)
		s.expectRows(everything, "vm a 1024")
	})
}

func TestAStoppedDefinitionOfAnInstanceThatRunsElsewhereIsALeftover(t *testing.T) {
	newest(t, func(s *script) {
		s.start()
		s.report("a", lists(messages.StateBusy, 0))
		s.report("b", lists(messages.StateRunning, 0))
		s.expectRows(everything, "vm a 1024 db:anti-affinity moving busy", "vm b 1024 db:anti-affinity moving")
		s.report("a", lists(messages.StateStopped, 0))
		s.expectRows(everything, "vm a 1024 db:anti-affinity leftover stopped", "vm b 1024 db:anti-affinity")
		if left := s.Node("a", "a").Instances(); len(left) != 0 {
			s.Errorf("a has %v", left)
		}
		s.report("b", lists(messages.StateStopped, 0))
		s.expectRows(everything, "vm a 1024 db:anti-affinity leftover stopped", "vm b 1024 db:anti-affinity stopped")

		s.expect(inGroup(s.described("back", "vm", 1024, "a"), apart), Placed, "a")
		s.report("a", lists(messages.StateRunning, 0))
		s.expectUsed("a", 1024, 0)
		s.expectRows(everything, "vm a 1024 db:anti-affinity", "vm b 1024 db:anti-affinity leftover stopped")
		s.report("a", "")
		s.expectRows(everything, "vm b 1024 db:anti-affinity stopped")
	})
}

func TestAnEvacuatedInstanceThatIsStoppedStaysOnItsTarget(t *testing.T) {
	newest(t, func(s *script) {
		s.start()
		s.expect(inGroup(s.described("evacuate", "vm", 1024, "b"), apart), Placed, "b")
		s.report("b", lists(messages.StateRunning, 0))
		s.report("b", lists(messages.StateStopped, 0))
		s.expect(inGroup(s.described("peer", "peer", 1, "b"), apart), Lost)
	})
}

func (s *script) expectDisk(gb int64, pending int) {
	s.Helper()
	if inst, _ := s.Running("vm"); inst.Description.Flavor.RootGB != gb || s.PendingClaims() != pending {
		s.Fatalf("the disk has %d GB with %d claims pending, want %d with %d", inst.Description.Flavor.RootGB, s.PendingClaims(), gb, pending)
	}
}

func TestAReportEndsAResizeOfTheDiskAlone(t *testing.T) {
	newest(t, func(s *script) {
		s.report("a", lists(messages.StateRunning, 20))
		s.describe(messages.InstanceDescription{InstanceUUID: "vm", Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1024, RootGB: 20}})
		grow := s.resize("grow", "vm", 1024, "a")
		grow.Claim.Description.Flavor.RootGB = 600
		s.expect(grow, Placed, "a")
		s.report("a", lists(messages.StateRunning, 20))
		s.expectDisk(20, 1)
		s.report("a", lists(messages.StateRunning, 599))
		s.expectDisk(600, 0)
		s.report("a", lists(messages.StateRunning, 700))
		s.expectDisk(700, 0)
	})
}

func TestExtraSpecsOfInstanceSizesCountAgainstTheLimitOfAHost(t *testing.T) {
	m := NewInFormat(NewestFormat)
	var listed []string
	for round := range 100 {
		report := &messages.NodeReport{Host: "a", Node: "a"}
		for _, id := range numbered(fmt.Sprint("vm", round, "-"), 60) {
			listed = append(listed, id)
			report.InstanceSizes = append(report.InstanceSizes, messages.InstanceSize{InstanceUUID: id, ExtraSpecs: map[string]string{id: strings.Repeat("x", 16_000)}})
		}
		report.Instances = slices.Clone(listed)
		if outcomes, _ := m.Apply(&Record{Seq: m.Seq() + 1, Batch: Batch{Ops: []Op{report}}}); outcomes[0].Status == OverLimit {
			if held := int64(m.descriptions.bytes); held > bytesOfHost.most || held < bytesOfHost.most*9/10 {
				t.Errorf("the host was refused with %d bytes of descriptions", held)
			}
			return
		}
	}
	t.Error("the host was never refused")
}
