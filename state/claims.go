package state

import (
	"time"

	"github.com/novasched/novasched/messages"
)

// PendingClaims counts the pending claims.
func (m *HostStateMap) PendingClaims() int { return len(m.pending) }

// NextExpiry is the Clock at which the next pending claim expires, or math.MaxInt64.
func (m *HostStateMap) NextExpiry() int64 {
	if len(m.pending) == 0 {
		return never
	}
	return m.pending[0].expiresAt
}

// Claims lists, by instance, the first limit pending claims whose instance
// sorts after the given one; with a host, only that host's.
func (m *HostStateMap) Claims(host, after string, limit int) []messages.ClaimRow {
	pending := func(yield func(*instance) bool) {
		for _, c := range m.pending {
			if !yield(c.instance) {
				return
			}
		}
	}
	page := firstInstances(pending, after, limit, func(inst *instance) bool {
		return inst.claim != nil && (host == "" || host == inst.claim.node.Host())
	})
	rows := make([]messages.ClaimRow, len(page))
	for i, inst := range page {
		rows[i] = m.claimRow(inst.claim)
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
