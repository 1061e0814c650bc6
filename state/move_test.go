package state

import (
	"testing"

	"github.com/novasched/novasched/messages"
)

var together = messages.InstanceGroup{UUID: "web", Policy: messages.Affinity}

func TestNoNewMemberJoinsAnAffinityGroupWhoseOnlyMemberIsMoving(t *testing.T) {
	for host, end := range map[string]func(*script){
		"a": func(s *script) { s.do(&messages.Release{InstanceUUIDs: []string{"vm"}}) },
		"b": func(s *script) {
			s.report("b", runsVM)
			s.expect(inGroup(s.described("still early", "peer", 1, "a", "b"), together), Lost)
			s.report("a", "")
		},
	} {
		newest(t, func(s *script) {
			s.expect(inGroup(s.described("create", "vm", 1024, "a"), together), Placed, "a")
			s.report("a", runsVM)
			s.expect(inGroup(s.described("move", "vm", 1024, "b"), together), Placed, "b")
			s.expect(inGroup(s.described("early", "peer", 1, "a", "b"), together), Lost)
			end(s)
			s.expect(inGroup(s.described("peer", "peer", 1, "a", "b"), together), Placed, host)
		})
	}
}

func TestAMemberMayFollowItsMovingPeer(t *testing.T) {
	newest(t, func(s *script) {
		s.report("a", `, "instances": ["vm", "peer"]`)
		s.describe(messages.InstanceDescription{InstanceUUID: "vm", InstanceGroup: &together}, messages.InstanceDescription{InstanceUUID: "peer", InstanceGroup: &together})
		forced := inGroup(s.described("move", "vm", 1, "b"), together)
		forced.Claim.EnforceGroup = false
		s.expect(forced, Placed, "b")
		s.expect(inGroup(s.described("follow", "peer", 1, "b"), together), Placed, "b")
	})
}

func TestAnInstanceOnItsWayToAnotherGroupStillKeepsItsPeersOff(t *testing.T) {
	newest(t, func(s *script) {
		s.start()
		s.expect(inGroup(s.described("move", "vm", 1024, "b"), together), Placed, "b")
		s.expect(inGroup(s.described("early", "peer", 1, "a"), apart), Lost)
		s.report("b", runsVM)
		s.expect(inGroup(s.described("still early", "peer", 1, "a", "b"), apart), Placed, "b")
		s.report("a", "")
		s.expect(inGroup(s.described("late", "other", 1, "a"), apart), Placed, "a")
		if len(s.leavers)+len(s.scattered) > 0 {
			s.Errorf("the indexes still hold %v and %v", s.leavers, s.scattered)
		}
	})
}

func TestAGuardedMoveLosesToAnotherOperators(t *testing.T) {
	newest(t, func(s *script) {
		move := func(request, from, to string) *Decision {
			d := inGroup(s.described(request, "vm", 1, to), apart)
			d.Claim.From = from
			return d
		}
		s.report("c", "")
		s.start()
		s.expect(move("stale", "c", "b"), Lost)
		s.expect(move("first", "a", "b"), Placed, "b")
		s.expect(move("second", "a", "c"), Lost)
		s.report("b", runsVM)
		s.expect(move("too early", "b", "c"), Lost)
		s.report("a", "")
		s.expect(move("onward", "b", "c"), Placed, "c")
	})
}

func TestAfterARefusalNoEarlierTryClaims(t *testing.T) {
	newest(t, func(s *script) {
		decidedEarlier := s.described("r", "vm", 1024, "a")
		s.expect(&Decision{RequestID: "r", Digest: 1, Refusal: new(messages.Error)}, Refused)
		s.expect(s.described("smaller", "vm", 512, "b"), Placed, "b")
		arrivedEarlier := s.described("r", "vm", 1024, "a")
		arrivedEarlier.Waited = 2
		s.expect(decidedEarlier, Overtaken)
		s.expect(arrivedEarlier, Overtaken)
		s.expectRows(everything, "vm b 512 pending")
		s.expect(s.described("r", "vm", 1024, "a"), Placed, "a")
	})
}
