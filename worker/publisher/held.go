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
}

// List reads what the deployment holds. Call it before the cloud is read. Whatever another
// mirror of the cloud has stored by then is in the reading too, so Update never takes it back.
func (m *Mirror) List(ctx context.Context) (Held, error) {
	held := Held{Nodes: map[messages.NodeName]messages.HostRow{}, aggregates: map[string]messages.Aggregate{}}
	for row, err := range m.client.Hosts(ctx, messages.Query{Limit: 10000}) {
		if err != nil {
			return held, fmt.Errorf("NATS: %w", err)
		}
		held.Nodes[messages.NodeName{Host: row.Host, Node: row.Node}] = row
	}
	for aggregate, err := range m.client.Aggregates(ctx, messages.AggregatesQuery{}) {
		if err != nil {
			return held, fmt.Errorf("NATS: %w", err)
		}
		held.aggregates[aggregate.Name] = aggregate
	}
	return held, nil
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
	if marked {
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
