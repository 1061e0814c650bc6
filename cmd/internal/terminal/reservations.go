package terminal

import (
	"io"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/view"
)

// WriteReservations prints a row for each reservation, and then the instances that a failover reservation
// leaves out. With byNode, it also prints where the room is held.
func WriteReservations(out io.Writer, rows []messages.ReservationRow, byNode bool) error {
	if len(rows) == 0 {
		_, err := io.WriteString(out, "There is no reservation.\n")
		return err
	}
	list := NewTable("RESERVATION", "FOR", "ZONE", "STATE", "HELD", "UNTIL")
	nodes, uncovered := NewTable("HOST", "SLOTS", "HELD"), NewTable("LEFT OUT", "NAME", "HOST", "OF", "BECAUSE OF")
	anyNode, anyUncovered := false, false
	for _, row := range rows {
		until := ""
		if row.Until != nil {
			until = row.Until.UTC().Format(time.RFC3339)
		}
		list.Add(row.Name, view.ReservationPurpose(&row), row.AvailabilityZone, view.ReservationStanding(&row), view.Amounts(row.Resources), until)
		for _, node := range row.Nodes {
			var slots any = ""
			if node.Slots > 0 {
				slots = node.Slots
			}
			nodes.Add(view.NodeName(node.Host, node.Node), slots, view.Amounts(node.Resources))
			anyNode = true
		}
		for _, instance := range row.Uncovered {
			uncovered.Add(instance.InstanceUUID, instance.Name, instance.Host, row.Name, instance.Filter)
			anyUncovered = true
		}
	}
	text := list.String()
	if byNode && anyNode {
		text += "\n" + nodes.String()
	}
	if anyUncovered {
		text += "\n" + uncovered.String()
	}
	_, err := io.WriteString(out, text)
	return err
}
