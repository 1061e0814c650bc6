package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
)

func TestAnInstanceIsWhatItWasWhenItIsListedAgain(t *testing.T) {
	for name, leave := range map[string]func(*script){
		"a short report": func(s *script) { s.report("a", "") },
		"a deleted node": func(s *script) { s.do(&messages.DeleteNode{Host: "a"}) },
		"a dead node": func(s *script) {
			s.wait(time.Hour)
			dead, _ := s.DeadNodes(time.Hour, 0)
			s.expect(dead[0], Done)
		},
	} {
		t.Run(name, func(t *testing.T) {
			newest(t, func(s *script) {
				s.start()
				s.describe(messages.InstanceDescription{InstanceUUID: "vm", Name: "db-1", Flavor: messages.Flavor{MemoryMB: 1024}, Movable: new(false)})
				leave(s)
				s.expectRows(everything)
				s.wait(29 * 24 * time.Hour)
				s.report("a", runsVM)
				s.expectRows(messages.InstancesQuery{Name: "db-1"}, "vm a 1024 db:anti-affinity fixed")
				s.expect(inGroup(s.described("peer", "peer", 1, "a", "b"), apart), Placed, "b")
			})
		})
	}
}

func TestAnAbsentInstanceKeepsNobodyOutAndIsForgottenInTheEnd(t *testing.T) {
	newest(t, func(s *script) {
		s.start()
		s.report("a", "")
		s.expect(inGroup(s.described("peer", "peer", 2048, "a"), apart), Placed, "a")
		s.wait(31 * 24 * time.Hour)
		s.report("a", runsVM)
		s.expectRows(everything, "vm a ?")
	})
}

func TestARequestForAnAbsentInstanceStartsAfresh(t *testing.T) {
	newest(t, func(s *script) {
		s.start()
		s.report("a", "")
		s.expect(s.described("anew", "vm", 512, "b"), Placed, "b")
		s.report("b", runsVM)
		s.expectRows(everything, "vm b 512")
	})
}

func TestAnInstanceThatReturnsToItsNodeHasItsHardwareAgain(t *testing.T) {
	for host, holds := range map[string]bool{"a": true, "b": false} {
		newest(t, func(s *script) {
			s.report("a", runsVM)
			s.describe(messages.InstanceDescription{InstanceUUID: "vm", NUMA: &messages.NUMAClaim{EmulatorCPUs: []int64{3}}})
			s.report("a", "")
			s.report(host, runsVM)
			if inst, _ := s.Running("vm"); (inst.Holding != nil) != holds {
				s.Errorf("back on %s, it holds %v", host, inst.Holding)
			}
		})
	}
}

func TestChurnIsBoundedAndSparesTheInstancesOfALostNode(t *testing.T) {
	s := &script{t, NewInFormat(NewestFormat), time.Now(), false}
	s.report("a", "")
	s.start()
	s.do(&messages.DeleteNode{Host: "a"})
	large := messages.Flavor{Name: strings.Repeat("x", 16_000)}
	ids := numbered("churn", int(absenceBounds[dropped]/16_000))
	describe := new(messages.DescribeInstances)
	for _, id := range ids {
		describe.Instances = append(describe.Instances, messages.InstanceDescription{InstanceUUID: id, Flavor: large})
	}
	s.do(&messages.NodeReport{Host: "b", Node: "b", Instances: slices.Clone(ids)})
	s.do(describe)
	s.report("b", "")
	last := ids[len(ids)-1]
	s.report("a", fmt.Sprintf(`, "instances": ["vm", %q, %q]`, ids[0], last))
	s.expectRows(everything, ids[0]+" a ?", last+" a 0", "vm a 1024 db:anti-affinity")
}

// withAlternate has the reply name b as the alternate of a.
func withAlternate(d *Decision) *Decision {
	d.Claim.Placements[0].Alternates = []messages.NodeName{{Host: "b", Node: "b"}}
	return d
}

func TestAnInstanceBuiltOnItsAlternateKeepsItsGroup(t *testing.T) {
	release := func(s *script) { s.do(&messages.Release{InstanceUUIDs: []string{"vm"}}) }
	expire := func(s *script) { s.wait(11 * time.Minute) }
	built := func(s *script) { s.report("b", runsVM) }
	for name, steps := range map[string][]func(*script){
		"only built": {built}, "built, then released": {built, release}, "released, then built": {release, built}, "expired, then built": {expire, built},
	} {
		t.Run(name, func(t *testing.T) {
			newest(t, func(s *script) {
				s.expect(withAlternate(inGroup(s.described("create", "vm", 1024, "a"), apart)), Placed, "a")
				for _, step := range steps {
					step(s)
				}
				s.expectRows(everything, "vm b 1024 db:anti-affinity")
				s.expectUsed("a", 0, 0)
			})
		})
	}
}

func TestOnlyAnAlternateConfirmsAMoveElsewhere(t *testing.T) {
	newest(t, func(s *script) {
		s.report("c", "")
		s.start()
		s.expect(withAlternate(inGroup(s.described("move", "vm", 512, "c"), apart)), Placed, "c")
		s.report("a", "")
		s.report("a", runsVM)
		s.expectUsed("c", 512, 1)
		s.report("b", runsVM)
		s.expectUsed("c", 0, 0)
		s.report("a", "")
		s.expectRows(everything, "vm b 512 db:anti-affinity")
	})
}

func TestAStrayListingEndsNoRetrysClaimButKeepsItsGroup(t *testing.T) {
	newest(t, func(s *script) {
		s.expect(inGroup(s.described("create", "vm", 1024, "a"), apart), Placed, "a")
		s.expect(inGroup(s.described("retry", "vm", 1024, "b"), apart), Placed, "b")
		s.report("a", runsVM)
		s.expectUsed("b", 1024, 1)
		s.wait(11 * time.Minute)
		s.expectRows(everything, "vm a 1024 db:anti-affinity")
	})
}

const (
	inCapitals  = "0A1B2C3D-0000-4000-8000-00000000000F"
	inLowerCase = "0a1b2c3d-0000-4000-8000-00000000000f"
	listsLower  = `, "memory_mb_used": 1024, "instances": ["` + inLowerCase + `"]`
)

func TestAUUIDInCapitalsIsTheSameInstance(t *testing.T) {
	newest(t, func(s *script) {
		s.expect(inGroup(s.described("create", inCapitals, 1024, "a"), apart), Placed, "a")
		s.report("a", listsLower)
		s.expectUsed("a", 1024, 0)
		s.expectRows(messages.InstancesQuery{InstanceUUID: inLowerCase}, inCapitals+" a 1024 db:anti-affinity")
		s.report("a", "")
		s.report("b", listsLower)
		s.expectRows(everything, inLowerCase+" b 1024 db:anti-affinity")
		s.report("b", `, "instances": ["VM", "vm"]`)
		s.expectRows(everything, "VM b ?", "vm b ?")
	})
}

func TestTheUpgradeMakesOneInstanceOfTwoSpellings(t *testing.T) {
	inFormat(t, 2, func(s *script) {
		s.expect(inGroup(s.described("create", inCapitals, 1024, "a"), apart), Placed, "a")
		s.report("a", listsLower)
		s.expectUsed("a", 2048, 1)
		s.batch(Batch{Format: 3})
		s.expectUsed("a", 1024, 0)
		s.expectRows(everything, inCapitals+" a 1024 db:anti-affinity")
		s.report("a", "")
		s.expectRows(everything)
	})
}
