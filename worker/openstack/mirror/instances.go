package mirror

import (
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/database"
)

// states has the states of Nova's that are not busy. From any other, such as resized, rescued
// or shelved, an instance cannot be moved until somebody has acted on it.
var states = map[string]messages.InstanceState{
	"active":    messages.StateRunning,
	"paused":    messages.StatePaused,
	"stopped":   messages.StateStopped,
	"suspended": messages.StateSuspended,
	"error":     messages.StateError,
}

func stateOf(i database.Instance) messages.InstanceState {
	if state, known := states[i.VMState]; known && !i.Busy {
		return state
	}
	return messages.StateBusy
}

// nameOf leaves out a name that is too long. Nova's limit counts characters, and the scheduler's counts bytes.
func nameOf(i database.Instance) string {
	if len(i.Name) > messages.MaxNameBytes {
		return ""
	}
	return i.Name
}

// instancesByNode lists each node's instances in order of id.
func instancesByNode(cell database.Cell) map[messages.NodeName][]database.Instance {
	byNode := map[messages.NodeName][]database.Instance{}
	for _, i := range cell.Instances {
		name := messages.NodeName{Host: i.Host, Node: i.Node}
		byNode[name] = append(byNode[name], i)
	}
	for _, instances := range byNode {
		slices.SortFunc(instances, func(a, b database.Instance) int { return strings.Compare(a.UUID, b.UUID) })
	}
	return byNode
}

// listInstances puts a node's instances in its report. An instance's description
// gives its state, but is not sent while it has a task. So then the report says that it is busy.
func listInstances(report *messages.NodeReport, instances []database.Instance) {
	for _, i := range instances {
		report.Instances = append(report.Instances, i.UUID)
		if i.Busy {
			report.InstanceSizes = append(report.InstanceSizes, messages.InstanceSize{
				InstanceUUID: i.UUID, Name: nameOf(i), VCPUs: i.VCPUs, MemoryMB: i.MemoryMB, State: messages.StateBusy,
			})
		}
	}
	CountOnlyListed(report)
}

// CountOnlyListed is for a report whose list of instances is complete. A host goes on counting an instance that has
// left until its next audit, or for ever if it is dead. A plan would take that count for instances that it cannot move.
func CountOnlyListed(report *messages.NodeReport) {
	if listed := int64(len(report.Instances)); report.NumInstances != nil && *report.NumInstances > listed {
		report.NumInstances = &listed
	}
}

// AddHolds lists each migration as a busy instance, at the end where the real one is not. Nova may still
// bring the instance back to that node, or on to it. So the node is not empty, and no plan must say that it is.
func AddHolds(reports []messages.NodeReport, holds []database.Migration) {
	byNode := map[messages.NodeName][]database.Migration{}
	for _, hold := range holds {
		byNode[hold.Source] = append(byNode[hold.Source], hold)
		byNode[hold.Target] = append(byNode[hold.Target], hold)
	}
	for i := range reports {
		report := &reports[i]
		for _, hold := range byNode[messages.NodeName{Host: report.Host, Node: report.Node}] {
			if slices.Contains(report.Instances, hold.Instance) || slices.Contains(report.Instances, hold.UUID) {
				continue
			}
			report.Instances = append(report.Instances, hold.UUID)
			report.InstanceSizes = append(report.InstanceSizes, messages.InstanceSize{
				InstanceUUID: hold.UUID, Name: "migration of " + hold.Instance, VCPUs: hold.VCPUs, MemoryMB: hold.MemoryMB, State: messages.StateBusy,
			})
		}
	}
}
