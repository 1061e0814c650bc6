package core

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// The hosts with even numbers share one storage pool, and one project has a reservation.
const (
	diskGB        = 10
	poolGB        = 3 * diskGB
	reservedFor   = "shop"
	reservedSlots = 3
)

func inPool(host string) bool { return strings.Contains("02468", host[len(host)-1:]) }

// diskOf is what some instances take of their hosts' disks.
func (l *ledger) diskOf(ids []string) (gb int64) {
	for _, id := range ids {
		gb += l.held[id].request.Flavor.RootGB
	}
	return gb
}

func (l *ledger) checkPool() {
	var pooled []string
	for id, h := range l.held {
		if inPool(h.Host) {
			pooled = append(pooled, id)
		}
	}
	if gb := l.diskOf(pooled); gb > poolGB {
		l.failf("the storage pool gave away %d GB", gb)
	}
}

// checkReservation holds however the slots move, because a slot is only given up for another.
func (l *ledger) checkReservation() {
	left := l.hosts * slotsPerHost
	for _, h := range l.held {
		if h.request.ProjectID != reservedFor {
			left--
		}
	}
	if l.reserved && left < reservedSlots {
		l.failf("reserved room was taken: %d places are left for the project", left)
	}
}

// checkRefusals demands that no try claims which had arrived when another try of its request was refused.
func (l *ledger) checkRefusals(d *state.Decision, status state.Status) {
	_, length := binary.Uvarint(d.Request)
	arrivedAfter, _ := binary.Uvarint(d.Request[length:])
	if status == state.Refused {
		l.refusedAt[d.RequestID] = l.fleet.Seq()
	}
	if status == state.Placed && l.refusedAt[d.RequestID] > arrivedAfter {
		l.failf("%s claimed after its refusal", d.RequestID)
	}
}

// reserve holds room for the project while the others' requests race for it. Then the project comes for it.
func (s *simulation) reserve(spread time.Duration) {
	asked := &messages.Reserve{Name: "launch", Count: reservedSlots, Request: *plain("")}
	asked.ProjectID = reservedFor
	s.call(Task{Op: asked, ChangeID: "reserve"}, func(message any) {
		if reply, failed := message.(*messages.Reply); failed {
			if reply.Error.Code != messages.NoValidHost {
				s.failf("the reservation was told %v", reply.Error)
			}
			return
		}
		for n := range reservedSlots + 1 {
			request := plain(fmt.Sprint("launch", n), fmt.Sprint("launched", n))
			request.ProjectID = reservedFor
			s.send(request, 2*spread, func(reply *messages.Reply) { s.followUp(request, reply) })
			s.after(time.Duration(s.Int64N(int64(2*spread))), s.tend)
		}
	})
}

func (s *simulation) tend() {
	worker := s.anyWorker()
	worker.later(0, func() { worker.core.TendReservations(s.now.Add(5 * time.Second)) })
}

// mayRunOn says whether an instance that nobody has placed there can appear on a host without breaking any rule.
func (s *simulation) mayRunOn(h holding, host string) bool {
	if h.NUMA != nil || h.PCI != nil || h.request.Flavor.RootGB > 0 || h.request.ProjectID != "" || s.fleet.Node(host, host).FreeRAMMB() < slotMB {
		return false
	}
	group := h.request.InstanceGroup
	for id, other := range s.held {
		if g := other.request.InstanceGroup; group != nil && g != nil && g.UUID == group.UUID && id != h.InstanceUUID {
			if group.Rules != nil || (other.Host == host) != (group.Policy == messages.Affinity) {
				return false
			}
		}
	}
	return true
}

// appear has a host list an instance, which must then be in its group, and have no claim.
func (s *simulation) appear(h holding, host, how string) {
	h.Host = host
	s.held[h.InstanceUUID] = h
	s.report(host, h.InstanceUUID)
	inst, _ := s.fleet.Instance(h.InstanceUUID)
	if want := cmp.Or(h.request.InstanceGroup, new(messages.InstanceGroup)).UUID; inst.Group != want || inst.Pending {
		s.failf("%s, %s is in the group %q, not %q; pending: %v", how, h.InstanceUUID, inst.Group, want, inst.Pending)
	}
}

// stopAndReturn boots an instance, leaves it out of its host's reports for a while, and lists it again.
func (s *simulation) stopAndReturn(id string) {
	h := s.held[id]
	s.report(h.Host, id)
	s.after(s.delay(), func() {
		delete(s.held, id)
		delete(s.running, id)
		s.report(h.Host, "")
		s.after(10*s.delay(), func() {
			if s.mayRunOn(h, h.Host) {
				s.appear(h, h.Host, "back from an absence")
			}
		})
	})
}

// buildOnAlternate releases the claim only afterwards, as a caller does whose first host has failed the build.
func (s *simulation) buildOnAlternate(id string) {
	h := s.held[id]
	if len(h.Alternates) > 0 && s.mayRunOn(h, h.Alternates[0].Host) {
		s.appear(h, h.Alternates[0].Host, "built on its alternate")
		s.change(&messages.Release{InstanceUUIDs: []string{id}}, func() {})
	}
}

// forgetful is a fold in which an instance leaves its group whenever a node lists it.
var forgetful = flaw{tamper: func(r *state.Record) {
	for _, op := range r.Ops {
		if report, ok := op.(*messages.NodeReport); ok {
			for _, id := range report.Instances {
				r.Ops = append(r.Ops, &messages.DescribeInstances{Instances: []messages.InstanceDescription{{InstanceUUID: id, LeaveGroup: true}}})
			}
		}
	}
}}
