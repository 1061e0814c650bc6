package state

import (
	"container/heap"
	"math"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

const never = math.MaxInt64

// claim is one instance's pending claim on a node. Claim, with a capital, is the
// proposal in the journal from which the fold makes one of these for each instance.
type claim struct {
	instance   *instance
	node       *HostState
	demand     []Amount
	allocation *hardware.Allocation
	// description is what the instance becomes if the claim is confirmed, and
	// groupBefore the group that it goes back to if the claim is cancelled.
	description description
	groupBefore string
	// inPlace says that the node listed the instance already, so its listing confirms nothing.
	// resize says that, besides, the demand is only the growth, and the instance is not counted again.
	inPlace, resize bool
	// standIns are the other nodes whose listing confirms the claim.
	standIns standIns
	// pooledGB is the part of the demand for disk that the instance has in the node's storage pool already.
	pooledGB  int64
	expiresAt int64
	serial    uint64 // orders claims; they are drafted in this order too
	heapIndex int
}

// setClaim replaces an instance's claim in its nodes' usage, and nowhere else.
func (m *HostStateMap) setClaim(inst *instance, c *claim) {
	inst.tally(-1)
	if old := inst.claim; old != nil {
		at := slices.Index(old.node.claims, old)
		old.node.claims = slices.Delete(old.node.claims, at, at+1)
		m.account(old, -1)
	}
	inst.claim = c
	if c != nil {
		at := len(c.node.claims)
		for at > 0 && c.node.claims[at-1].serial > c.serial {
			at--
		}
		c.node.claims = slices.Insert(c.node.claims, at, c)
		m.account(c, +1)
	}
	inst.tally(+1)
}

// use adds to what the node has given away beyond its report, or takes from that.
func (h *HostState) use(amounts []Amount, sign int64) {
	for _, amount := range amounts {
		switch n := sign * amount.N; amount.Class {
		case VCPU:
			h.claimedCPU += n
		case MemoryMB:
			h.claimedMB += n
		case DiskGB:
			h.claimedGB += n
			if h.pool != nil {
				h.pool.claimedGB += n
			}
		default:
			if h.claimedOther == nil {
				h.claimedOther = map[string]int64{}
			}
			h.claimedOther[amount.Class] += n
		}
	}
}

func (m *HostStateMap) account(c *claim, sign int64) {
	h := c.node
	h.use(c.demand, sign)
	if c.resize {
		h.resizes += sign
	}
	if c.allocation != nil {
		h.hardwareKnown = false
	}
	m.notify(h, ChangedUsage)
}

// ClaimEnd tells of a pending claim that has ended.
type ClaimEnd struct {
	Instance, RequestID string
	Node                messages.NodeName
	Cause               EndCause
}

// EndCause says why a claim ended.
type EndCause string

// The causes.
const (
	Confirmed EndCause = "confirmed"
	Released  EndCause = "released"
	Expired   EndCause = "expired"
	// Replaced: another request placed the instance.
	Replaced EndCause = "replaced"
	// NodeRemoved: the claim's node was deleted.
	NodeRemoved EndCause = "node_removed"
)

// OnClaimEnd has Apply call a function for each claim that ends, or none if it is nil.
// The function must not use the map, which is in the middle of a change.
func (m *HostStateMap) OnClaimEnd(tell func(ClaimEnd)) { m.onClaimEnd = tell }

// retire takes a claim out of the pending ones. Its instance must still have its request.
func (m *HostStateMap) retire(c *claim, on *HostState, cause EndCause) {
	heap.Remove(&m.pending, c.heapIndex)
	if m.onClaimEnd != nil {
		m.onClaimEnd(ClaimEnd{Instance: c.instance.id, RequestID: c.instance.request.key(), Node: on.name, Cause: cause})
	}
}

// changeClaim puts a changed copy in the place of a pending claim, since a snapshot may be reading the claim itself.
func (m *HostStateMap) changeClaim(inst *instance, change func(*claim)) {
	changed := *inst.claim
	change(&changed)
	m.pending[changed.heapIndex].claim = &changed
	m.setClaim(inst, &changed)
}

// confirmClaim ends a claim whose instance now runs on a node: the claim's own, or one of its stand-ins.
func (m *HostStateMap) confirmClaim(inst *instance, h *HostState) {
	c := inst.claim
	if m.format >= 2 {
		inst.changeFacts(func(f *facts) {
			f.holding = nil
			if h == c.node {
				f.holding = c.allocation
			}
			if len(inst.others()) > 0 {
				f.arrival = arrival{to: h.name, at: m.clock, before: inst.description, groupBefore: c.groupBefore}
			}
		})
		inst.description = inst.latestDescription()
	}
	m.notifyPlaces(inst)
	m.retire(c, h, Confirmed)
	m.setClaim(inst, nil)
}

// cancelClaim ends a claim that nothing has confirmed. If the instance runs, it is again what it was before.
func (m *HostStateMap) cancelClaim(inst *instance, cause EndCause) {
	c := inst.claim
	m.retire(c, c.node, cause)
	m.setClaim(inst, nil)
	m.supersede(inst)
	if inst.node == nil && !inst.description.known() && c.groupBefore == "" {
		// A slow build may still end in a listing, and the instance must then have its group.
		inst.description = c.description
		m.departIfGone(inst, c.node, neverListed, nil)
	} else {
		m.setGroup(inst, c.groupBefore)
		m.departIfGone(inst, c.node, dropped, nil)
	}
}

func (m *HostStateMap) release(op *messages.Release) Outcome {
	released := []string{}
	for _, id := range op.InstanceUUIDs {
		inst := m.instances.get(id)
		if inst == nil || inst.claim == nil || op.RequestID != "" && op.RequestID != inst.request.key() {
			continue
		}
		if op.Resized && inst.listedBy(inst.claim.node) {
			m.confirmClaim(inst, inst.claim.node)
		} else {
			m.cancelClaim(inst, Released)
		}
		released = append(released, id)
	}
	return Outcome{Status: Done, Released: released}
}

func (m *HostStateMap) expireClaims() (expired int) {
	for ; len(m.pending) > 0 && m.pending[0].expiresAt <= m.clock; expired++ {
		m.cancelClaim(m.pending[0].instance, Expired)
	}
	return expired
}
