package state

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
)

// script drives a map. After each record it goes on from a snapshot of it, if
// restoring is set, so that every test also shows that a snapshot loses nothing.
type script struct {
	*testing.T
	*HostStateMap
	now       time.Time
	restoring bool
}

func scripts(t *testing.T, play func(*script)) {
	var hashes []uint64
	for _, restoring := range []bool{false, true} {
		s := &script{t, New(), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), restoring}
		s.report("a", "")
		s.report("b", "")
		play(s)
		hashes = append(hashes, s.Snapshot().Hash())
	}
	if hashes[0] != hashes[1] {
		t.Error("going through snapshots changed the state")
	}
}

func (s *script) batch(b Batch) (outcome Outcome) {
	s.Helper()
	if outcomes, _ := s.Apply(&Record{Seq: s.Seq() + 1, Time: s.now, Batch: b}); len(outcomes) > 0 {
		outcome = outcomes[0]
	}
	if len(s.descriptions.byText) > 0 {
		s.forgetDescriptions()
		if held, _ := s.Snapshot().numberDescriptions(); len(held) != len(s.descriptions.byText) {
			s.Fatalf("the instances have %d descriptions, and the table keeps %d", len(held), len(s.descriptions.byText))
		}
	}
	if s.restoring {
		var saved bytes.Buffer
		err := s.Snapshot().Encode(&saved)
		restored, restoreErr := Restore(&saved)
		if err := errors.Join(err, restoreErr); err != nil {
			s.Fatal(err)
		}
		s.HostStateMap = restored
	}
	return outcome
}

func (s *script) do(op Op) Outcome { return s.batch(Batch{Ops: []Op{op}}) }

func (s *script) wait(d time.Duration) {
	s.now = s.now.Add(d)
	s.batch(Batch{})
}

// report is of a node with room for two instances.
func (s *script) report(host, more string) {
	s.do(NewDecoder(s.Format()).Report(host, fmt.Appendf(nil, `{"host": %q, "vcpus": 8, "memory_mb": 2048%s}`, host, more)))
}

func (s *script) decision(request, instance string, hosts ...string) *Decision {
	p := Placement{Instance: instance}
	for _, host := range hosts {
		p.Candidates = append(p.Candidates, Candidate{Host: host, Node: host})
	}
	return &Decision{RequestID: request, Digest: 1, Basis: s.Seq(), Claim: &Claim{
		Placements: []Placement{p}, Demand: []Amount{{MemoryMB, 1024}}, Needs: []Need{{Limit{Class: MemoryMB}, 1024}},
		TTL: 10 * time.Minute, MaxAlternates: 2,
	}}
}

func (s *script) expect(op Op, status Status, hosts ...string) {
	s.Helper()
	outcome := s.do(op)
	var got []string
	for _, selection := range outcome.Selections {
		got = append(got, selection.Host)
	}
	if outcome.Status != status || !slices.Equal(got, hosts) {
		s.Fatalf("got %s on %v, want %s on %v", outcome.Status, got, status, hosts)
	}
}

func (s *script) expectUsed(host string, mb, pending int64) {
	s.Helper()
	if row := s.Node(host, host).Row(time.Minute, Ratios{}); row.MemoryMBUsed != mb || row.PendingClaims != pending {
		s.Fatalf("%s uses %d MB with %d pending, want %d with %d", host, row.MemoryMBUsed, row.PendingClaims, mb, pending)
	}
}

func TestAClaimTakesTheFirstCandidateThatStillHolds(t *testing.T) {
	scripts(t, func(s *script) {
		for i, host := range []string{"a", "a", "b", "b"} {
			s.expect(s.decision(fmt.Sprint("r", i), fmt.Sprint("vm", i), "a", "gone", "b"), Placed, host)
		}
		s.expect(s.decision("r4", "vm4", "a", "b"), Lost)
	})
}

func TestAChangeOfIdentityVoidsACandidate(t *testing.T) {
	for name, change := range map[string]func(*script){
		"disabling":   func(s *script) { s.do(&messages.UpdateService{Host: "a", Disabled: new(true)}) },
		"a new trait": func(s *script) { s.report("a", `, "traits": ["X"]`) },
		"an aggregate": func(s *script) {
			s.do(&messages.UpdateAggregates{Aggregates: []messages.Aggregate{{Name: "x", Hosts: []string{"a"}}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			scripts(t, func(s *script) {
				early, late := s.decision("r1", "vm1", "a", "b"), s.decision("r2", "vm2", "a", "b")
				s.report("a", `, "vcpus_used": 1`)
				s.expect(early, Placed, "a")
				change(s)
				s.expect(late, Placed, "b")
			})
		})
	}
}

func TestSeveralInstancesAreClaimedWholeOrNotAtAll(t *testing.T) {
	scripts(t, func(s *script) {
		s.expect(s.decision("r0", "vm0", "b"), Placed, "b")
		d := s.decision("r1", "vm0", "a")
		for _, id := range []string{"vm1", "vm2"} {
			d.Claim.Placements = append(d.Claim.Placements, s.decision("", id, "a").Claim.Placements...)
		}
		s.expect(d, Lost)
		s.expectUsed("a", 0, 0)
		s.expectUsed("b", 1024, 1)
		s.expect(s.decision("r0", "vm0", "a"), Repeated, "b")
	})
}

func TestAReportConfirmsOnlyTheClaimsThatItLists(t *testing.T) {
	scripts(t, func(s *script) {
		s.expect(s.decision("r", "vm", "a"), Placed, "a")
		s.report("a", "")
		s.report("b", `, "instances": ["vm"]`)
		s.expectUsed("a", 1024, 1)
		s.report("b", "")
		s.report("a", `, "instances": ["vm"], "memory_mb_used": 1000`)
		s.expectUsed("a", 1000, 0)
		s.wait(time.Hour)
		s.expect(s.decision("r", "vm", "b"), Repeated, "a")

		s.expect(s.decision("resize", "vm", "a"), Placed, "a")
		s.report("a", `, "instances": ["vm", "other"], "memory_mb_used": 1000`)
		s.expectUsed("a", 2024, 1)
	})
}

func TestARepeatIsSupersededForTwoMinutesAfterItsClaimEnds(t *testing.T) {
	for name, end := range map[string]func(*script){
		"released":     func(s *script) { s.do(&messages.Release{InstanceUUIDs: []string{"vm"}}) },
		"expired":      func(s *script) { s.wait(10 * time.Minute) },
		"replaced":     func(s *script) { s.expect(s.decision("newer", "vm", "b"), Placed, "b") },
		"node deleted": func(s *script) { s.do(&messages.DeleteNode{Host: "a"}); s.report("a", "") },
		"ran and went": func(s *script) { s.report("a", `, "instances": ["vm"]`); s.report("a", "") },
	} {
		t.Run(name, func(t *testing.T) {
			scripts(t, func(s *script) {
				s.expect(s.decision("r", "vm", "a"), Placed, "a")
				s.do(&messages.Release{InstanceUUIDs: []string{"vm"}, RequestID: "another"})
				other := s.decision("r", "vm", "b")
				other.Digest++
				s.expect(other, Conflict)
				s.expectUsed("a", 1024, 1)
				end(s)
				s.expectUsed("a", 0, 0)
				s.wait(2 * time.Minute)
				s.expect(s.decision("r", "vm", "a"), Superseded)
				s.wait(time.Second)
				s.expect(s.decision("r", "vm", "a"), Placed, "a")
			})
		})
	}
}

func TestAGroupIsRememberedWhileItsMembersLive(t *testing.T) {
	scripts(t, func(s *script) {
		member := func(id string, policy messages.Policy, hosts ...string) *Decision {
			d := s.decision("r-"+id, id, hosts...)
			d.Claim.Group, d.Claim.EnforceGroup = &messages.InstanceGroup{UUID: string(policy), Policy: policy}, true
			return d
		}
		s.expect(member("vm1", messages.AntiAffinity, "a", "b"), Placed, "a")
		s.report("a", `, "instances": ["vm1"]`)
		s.expect(member("vm2", messages.AntiAffinity, "a", "b"), Placed, "b")
		s.expect(member("vm3", messages.AntiAffinity, "a", "b"), Lost)
		s.report("a", "")
		s.expect(member("vm3", messages.AntiAffinity, "a", "b"), Placed, "a")
		s.do(&messages.Release{InstanceUUIDs: []string{"vm2"}})
		s.expect(member("vm4", messages.Affinity, "b", "a"), Placed, "b")
		s.expect(member("vm5", messages.Affinity, "a", "b"), Placed, "b")
	})
}

func TestAnOlderOrBadReportChangesNothing(t *testing.T) {
	scripts(t, func(s *script) {
		s.report("a", `, "memory_mb_used": 1, "updated_at": "2999-01-01T00:00:00Z"`)
		s.report("a", `, "memory_mb_used": 2, "updated_at": "2025-12-31T23:59:59Z"`)
		s.report("a", `, "memory_mb_used": -3`)
		s.expectUsed("a", 1, 0)
		s.report("new", `, "traits": 3`)
		if got := s.Unreported(); len(got) != 1 || got[0].Host != "new" || s.Node("a", "a").Row(0, Ratios{}).LastReportError == "" {
			s.Fatalf("the dropped reports are not shown: %v", got)
		}
		s.wait(time.Second)
		s.report("a", `, "memory_mb_used": 4, "updated_at": "2026-01-01T00:00:01Z"`)
		s.expectUsed("a", 4, 0)
		s.wait(26 * time.Hour)
		if got := s.Unreported(); len(got) != 0 || s.Node("a", "a").Row(0, Ratios{}).LastReportError != "" {
			s.Fatalf("old troubles are still shown: %v", got)
		}
	})
}

func TestTheClockNeverGoesBack(t *testing.T) {
	scripts(t, func(s *script) {
		s.do(&messages.Heartbeat{Host: "a"})
		s.wait(50 * time.Second)
		s.wait(-time.Hour)
		s.wait(10 * time.Second)
		up := s.Node("a", "a").Up(time.Minute)
		s.wait(time.Nanosecond)
		if !up || s.Node("a", "a").Up(time.Minute) || s.Node("b", "b").Up(time.Minute) {
			s.Fatal("a host must be up for just service_down_time after a heartbeat, and never by a report")
		}
	})
}

func TestRemovingADeadNodeIsVoidIfItSpokeOrHoldsAClaim(t *testing.T) {
	scripts(t, func(s *script) {
		s.report("c", "")
		s.wait(time.Hour)
		dead, _ := s.DeadNodes(time.Hour, 0)
		s.report("a", "")
		s.expect(s.decision("r", "vm", "b"), Placed, "b")
		for i, status := range []Status{Void, Void, Done} {
			s.expect(dead[i], status)
		}
		if s.Len() != 2 {
			s.Fatalf("%d nodes are left", s.Len())
		}
	})
}

func TestABatchThatComesTwiceOrLateIsVoid(t *testing.T) {
	scripts(t, func(s *script) {
		send := func(number uint64, opened int64) Status {
			return s.batch(Batch{Worker: "w", Number: number, Opened: opened, Ops: []Op{&messages.Heartbeat{Host: "a"}}}).Status
		}
		began := s.Clock()
		got := []Status{send(1, began), send(1, began), send(3, began), send(2, began)}
		s.wait(61 * time.Second)
		got = append(got, send(4, began), send(5, s.Clock()))
		if !slices.Equal(got, []Status{Done, Void, Done, Void, Void, Done}) {
			s.Fatalf("got %v", got)
		}
	})
}

func TestDraftsLeaveNoTrace(t *testing.T) {
	scripts(t, func(s *script) {
		s.expect(s.decision("r1", "vm1", "a"), Placed, "a")
		before := s.Snapshot().Hash()
		s.Assume(s.decision("r2", "vm1", "b"))
		s.Assume(s.decision("r3", "vm2", "b"))
		s.expectUsed("a", 0, 0)
		s.expectUsed("b", 2048, 2)
		if s.Snapshot().Hash() != before || s.instances.count != 1 {
			s.Fatal("the drafts changed the state")
		}
		s.expectUsed("a", 1024, 1)
	})
}

func TestClaimsComeInPages(t *testing.T) {
	scripts(t, func(s *script) {
		var want, got []string
		for i := range 20 {
			d := s.decision(fmt.Sprint("r", i), fmt.Sprint("vm", i*7%20), "a")
			d.Claim.Needs, want = nil, append(want, fmt.Sprint("vm", i))
			s.do(d)
		}
		for page := s.Claims("a", "", 3); len(page) > 0; page = s.Claims("", got[len(got)-1], 3) {
			for _, row := range page {
				got = append(got, row.InstanceUUID)
			}
		}
		slices.Sort(want)
		if !reflect.DeepEqual(got, want) || len(s.Claims("b", "", 3)) != 0 {
			s.Fatalf("got %v", got)
		}
	})
}
