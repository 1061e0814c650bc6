package publisher

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
)

// Held is what a deployment holds.
type Held struct {
	Nodes      map[messages.NodeName]messages.HostRow
	aggregates map[string]messages.Aggregate
	// only is nil, unless just these hosts were listed. Then aggregates is nil too, unless they were asked for.
	only map[string]bool
}

// List reads what the deployment holds. Call it before the cloud is read. Whatever another
// mirror of the cloud has stored by then is in the reading too, so Update never takes it back.
func (m *Mirror) List(ctx context.Context) (Held, error) {
	held := Held{Nodes: map[messages.NodeName]messages.HostRow{}}
	if err := m.listNodes(ctx, "", held.Nodes); err != nil {
		return held, err
	}
	return held, m.listAggregates(ctx, &held)
}

// nodesPerCall is about how many nodes are listed in the time that one more call takes.
const nodesPerCall = 50

// ListHosts is List for a reading of only some hosts, with all the aggregates or with none.
func (m *Mirror) ListHosts(ctx context.Context, hosts map[string]bool, aggregates bool) (Held, error) {
	held := Held{Nodes: map[messages.NodeName]messages.HostRow{}, only: map[string]bool{}}
	maps.Copy(held.only, hosts)
	asked := hosts
	if len(hosts) > 1+len(m.sent)/nodesPerCall {
		asked = map[string]bool{"": true}
	}
	for host := range asked {
		if err := m.listNodes(ctx, host, held.Nodes); err != nil {
			return held, err
		}
	}
	maps.DeleteFunc(held.Nodes, func(name messages.NodeName, _ messages.HostRow) bool { return !hosts[name.Host] })
	if !aggregates {
		return held, nil
	}
	return held, m.listAggregates(ctx, &held)
}

// HasLost says whether the deployment lacks a node of two hosts that are picked at random, as after the loss of its store.
func (m *Mirror) HasLost(ctx context.Context) (bool, error) {
	const picks = 2
	picked := 0
	for host, nodes := range m.sent {
		rows := map[messages.NodeName]messages.HostRow{}
		if err := m.listNodes(ctx, host, rows); err != nil {
			return false, err
		}
		for name := range nodes {
			if rows[name].Mirror == "" {
				return true, nil
			}
		}
		picked++
		if picked == picks {
			break
		}
	}
	return false, nil
}

// listNodes adds the nodes of a host, or with "" those of all.
func (m *Mirror) listNodes(ctx context.Context, host string, rows map[messages.NodeName]messages.HostRow) error {
	for row, err := range m.client.Hosts(ctx, messages.Query{Host: host, Limit: 10000}) {
		if err != nil {
			return fmt.Errorf("NATS: %w", err)
		}
		rows[messages.NodeName{Host: row.Host, Node: row.Node}] = row
	}
	return nil
}

func (m *Mirror) listAggregates(ctx context.Context, held *Held) error {
	held.aggregates = map[string]messages.Aggregate{}
	for aggregate, err := range m.client.Aggregates(ctx, messages.AggregatesQuery{}) {
		if err != nil {
			return fmt.Errorf("NATS: %w", err)
		}
		held.aggregates[aggregate.Name] = aggregate
	}
	return nil
}

func (h Held) hasAggregate(wanted messages.Aggregate) bool {
	stored, known := h.aggregates[wanted.Name]
	return known && slices.Equal(slices.Sorted(slices.Values(stored.Hosts)), wanted.Hosts) && maps.Equal(stored.Metadata, wanted.Metadata)
}

// differingServices leaves out the updates that would change nothing.
func (h Held) differingServices(updates []messages.UpdateService) []messages.UpdateService {
	rows := map[string]messages.HostRow{}
	for name, row := range h.Nodes {
		rows[name.Host] = row
	}
	return slices.DeleteFunc(slices.Clone(updates), func(s messages.UpdateService) bool {
		row, known := rows[s.Host]
		return known && agrees(s.Disabled, row.Disabled) && agrees(s.ForcedDown, row.ForcedDown) && agrees(s.DisabledReason, row.DisabledReason)
	})
}

func agrees[T comparable](wanted *T, held T) bool { return wanted == nil || *wanted == held }

// otherFleet says whose fleet the deployment holds, or "" if the reading's mirror may feed it.
//
// A deployment without any mark may have been filled from this same cloud, by an import
// or by a release that set no marks. That shows in its nodes' names and sizes.
func (h Held) otherFleet(reading Reading) string {
	marked := false
	for _, row := range h.Nodes {
		if row.Mirror != "" && row.Mirror != reading.Cloud {
			return fmt.Sprintf("the fleet of the cloud %s, and this cloud is %s", row.Mirror, reading.Cloud)
		}
		marked = marked || row.Mirror != ""
	}
	if marked || h.only != nil {
		return ""
	}
	unknown := len(h.Nodes)
	for _, report := range reading.Fleet.Reports {
		if row, held := h.Nodes[nameOf(report)]; held && row.VCPUs == report.VCPUs && row.MemoryMB == report.MemoryMB {
			unknown--
		}
	}
	if unknown > 0 && 2*unknown >= len(h.Nodes) {
		return fmt.Sprintf("another fleet: the cloud does not have %d of its %d nodes", unknown, len(h.Nodes))
	}
	return ""
}
