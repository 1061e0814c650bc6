package state

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

const never = math.MaxInt64

// claim is one instance's pending claim on a node.
type claim struct {
	instance   *instance
	node       *HostState
	demand     []Amount
	allocation *hardware.Allocation
	// inPlace: the node listed the instance already, so no report can confirm this.
	inPlace   bool
	expiresAt int64
	serial    uint64 // orders claims; they are drafted in this order too
	heapIndex int
}

// setClaim replaces an instance's claim in its nodes' usage, and nowhere else.
func (m *HostStateMap) setClaim(inst *instance, c *claim) {
	if old := inst.claim; old != nil {
		at := slices.Index(old.node.claims, old)
		old.node.claims = slices.Delete(old.node.claims, at, at+1)
		m.account(old, -1)
	}
	if inst.claim = c; c != nil {
		at := len(c.node.claims)
		for at > 0 && c.node.claims[at-1].serial > c.serial {
			at--
		}
		c.node.claims = slices.Insert(c.node.claims, at, c)
		m.account(c, +1)
	}
}

func (m *HostStateMap) account(c *claim, sign int64) {
	h := c.node
	for _, amount := range c.demand {
		switch n := sign * amount.N; amount.Class {
		case VCPU:
			h.claimedCPU += n
		case MemoryMB:
			h.claimedMB += n
		case DiskGB:
			h.claimedGB += n
		default:
			if h.claimedOther == nil {
				h.claimedOther = map[string]int64{}
			}
			h.claimedOther[amount.Class] += n
		}
	}
	if c.allocation != nil {
		h.hardwareKnown = false
	}
	m.notify(h, ChangedUsage)
}

func (m *HostStateMap) endClaim(inst *instance) {
	heap.Remove(&m.pending, inst.claim.heapIndex)
	m.setClaim(inst, nil)
}

// cancelClaim ends a claim that no report has confirmed.
func (m *HostStateMap) cancelClaim(inst *instance) {
	m.endClaim(inst)
	m.supersede(inst)
	m.forgetIfGone(inst)
}

func (m *HostStateMap) release(op *messages.Release) []string {
	released := []string{}
	for _, id := range op.InstanceUUIDs {
		inst := m.instances.get(id)
		if inst != nil && inst.claim != nil && (op.RequestID == "" || op.RequestID == inst.request.key()) {
			m.cancelClaim(inst)
			released = append(released, id)
		}
	}
	return released
}

func (m *HostStateMap) expireClaims() (expired int) {
	for ; len(m.pending) > 0 && m.pending[0].expiresAt <= m.clock; expired++ {
		m.cancelClaim(m.pending[0].instance)
	}
	return expired
}

// PendingClaims counts the pending claims.
func (m *HostStateMap) PendingClaims() int { return len(m.pending) }

// Claims lists, by instance, the first limit pending claims whose instance
// sorts after the given one; with a host, only that host's.
func (m *HostStateMap) Claims(host, after string, limit int) []messages.ClaimRow {
	var page []*claim
	trim := func() {
		slices.SortFunc(page, func(a, b *claim) int { return strings.Compare(a.instance.id, b.instance.id) })
		page = page[:min(len(page), limit)]
	}
	beyond := ""
	for _, c := range m.pending {
		if id := c.instance.id; id <= after || beyond != "" && id > beyond || host != "" && host != c.node.Host() {
			continue
		}
		if page = append(page, c); limit > 0 && len(page)/2 > limit {
			trim()
			beyond = page[limit-1].instance.id
		}
	}
	trim()
	rows := make([]messages.ClaimRow, len(page))
	for i, c := range page {
		rows[i] = m.claimRow(c)
	}
	return rows
}

func (m *HostStateMap) claimRow(c *claim) messages.ClaimRow {
	row := messages.ClaimRow{
		InstanceUUID: c.instance.id, Host: c.node.Host(), Node: c.node.Node(),
		RequestID: c.instance.request.key(), Resources: map[string]int64{},
	}
	for _, amount := range c.demand {
		row.Resources[amount.Class] = amount.N
	}
	if c.expiresAt != never {
		row.ExpiresAt = &messages.Time{Time: m.Time().Add(time.Duration(c.expiresAt - m.clock))}
	}
	if c.allocation != nil {
		row.NUMA, row.PCI = c.allocation.NUMA, c.allocation.PCI
	}
	return row
}

// claimHeap has the claim that expires first on top.
type claimHeap []*claim

func (h claimHeap) Len() int { return len(h) }

func (h claimHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].expiresAt, h[j].expiresAt), cmp.Compare(h[i].serial, h[j].serial)) < 0
}

func (h claimHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *claimHeap) Push(x any) {
	c := x.(*claim)
	c.heapIndex = len(*h)
	*h = append(*h, c)
}

func (h *claimHeap) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return c
}
