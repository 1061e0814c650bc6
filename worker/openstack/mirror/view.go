package mirror

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// View is the cloud as the deployment was last told it. It never changes.
type View struct {
	// Nodes holds the nodes of the cells that answered. Their Zone is empty if no aggregate gives one.
	Nodes map[messages.NodeName]Node
	// Unusable lists the nodes that the deployment takes to be up, but that must
	// get no instance. It learns that a host is down only once its heartbeats have lapsed.
	Unusable []messages.NodeName
	// Cells has no lists of hosts or instances.
	Cells []database.Cell
	// Changes counts the refreshes that changed the deployment.
	Changes int

	fingerprint string
	up          map[string]bool
}

// Node is a compute node. Its Tree is empty if Placement does not know it.
type Node struct {
	objects.Target
	Tree placement.Tree
}

// join puts the databases' rows and Placement's supplies together.
func join(cloud *database.Cloud, supplies map[string]*supply, downTime time.Duration) (*importer.Fleet, *View) {
	fleet := new(importer.Fleet)
	fleet.Aggregates = cloud.Aggregates
	view := &View{Nodes: map[messages.NodeName]Node{}, fingerprint: cloud.Fingerprint, up: map[string]bool{}}
	zones := map[string]string{}
	for _, aggregate := range cloud.Aggregates {
		for _, host := range aggregate.Hosts {
			zones[host] = cmp.Or(zones[host], aggregate.Metadata["availability_zone"])
		}
	}
	for _, cell := range cloud.Cells {
		view.Cells = append(view.Cells, database.Cell{UUID: cell.UUID, Name: cell.Name, Disabled: cell.Disabled, Away: cell.Away})
		if cell.Away != nil {
			fleet.Notes = append(fleet.Notes, fmt.Sprintf("its hosts count as down, since %v", cell.Away))
		}
		instances := instancesByNode(cell)
		for _, row := range cell.Nodes {
			report, name := row.Report, messages.NodeName{Host: row.Report.Host, Node: row.Report.Node}
			service, served := cell.Services[name.Host]
			if why := whyLeftOut(row, served, cloud.Mapped[name.Host]); why != "" {
				fleet.Notes = append(fleet.Notes, fmt.Sprintf("the node %s is left out, since %s", name.Node, why))
				continue
			}
			node := Node{Target: objects.Target{
				Host: name.Host, Node: name.Node, UUID: row.UUID, Cell: cell.UUID, Zone: zones[name.Host],
				CPURatio: report.CPUAllocationRatio, RAMRatio: report.RAMAllocationRatio,
			}}
			if s := supplies[row.UUID]; s != nil {
				s.apply(&report)
				node.Tree = s.tree
			}
			report.Instances, report.Traits = instances[name], withStatus(report.Traits, service, cell)
			// A host goes on counting an instance that has left until its next audit. The list is
			// complete, and a plan would take a greater count for instances that it cannot move.
			if listed := int64(len(report.Instances)); report.NumInstances != nil && *report.NumInstances > listed {
				report.NumInstances = &listed
			}
			fleet.Reports = append(fleet.Reports, report)
			if _, met := view.up[name.Host]; !met {
				view.up[name.Host] = cell.Away == nil && service.Silence <= downTime
				addService(fleet, name.Host, service, view.up[name.Host])
			}
			if cell.Away == nil {
				view.Nodes[name] = node
			}
		}
	}
	slices.SortFunc(fleet.Reports, func(a, b messages.NodeReport) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Node, b.Node))
	})
	slices.SortFunc(fleet.Services, func(a, b messages.UpdateService) int { return cmp.Compare(a.Host, b.Host) })
	slices.Sort(fleet.Up)
	return fleet, view
}

func instancesByNode(cell database.Cell) map[messages.NodeName][]string {
	byNode := map[messages.NodeName][]string{}
	for _, i := range cell.Instances {
		name := messages.NodeName{Host: i.Host, Node: i.Node}
		byNode[name] = append(byNode[name], i.UUID)
	}
	for _, ids := range byNode {
		slices.Sort(ids)
	}
	return byNode
}

func whyLeftOut(row database.Node, served, mapped bool) string {
	switch {
	case !served:
		return "its host has no compute service"
	case !mapped:
		return "its host is not mapped to its cell; run nova-manage cell_v2 discover_hosts"
	case row.Invalid != nil:
		return "its row is not valid: " + row.Invalid.Error()
	}
	return ""
}

// withStatus appends to a list that has no spare capacity, so the list that nodes share stays as it is.
func withStatus(traits []string, service database.Service, cell database.Cell) []string {
	if service.Disabled {
		traits = append(traits, DisabledTrait)
	}
	if cell.Disabled {
		traits = append(traits, DisabledCellTrait)
	}
	return traits
}

func addService(fleet *importer.Fleet, host string, s database.Service, up bool) {
	update := messages.UpdateService{Host: host, Disabled: &s.Disabled, ForcedDown: &s.ForcedDown}
	if s.Disabled {
		// Nova's limit counts characters, and the scheduler's counts bytes.
		update.DisabledReason = new(strings.ToValidUTF8(s.DisabledReason[:min(len(s.DisabledReason), messages.MaxNameBytes)], ""))
	}
	fleet.Services = append(fleet.Services, update)
	if up {
		fleet.Up = append(fleet.Up, host)
	}
}

func (v *View) findUnusable(held Held) {
	for name, row := range held.nodes {
		if node, known := v.Nodes[name]; row.Up && (!known || !v.up[name.Host] || len(node.Tree) == 0) {
			v.Unusable = append(v.Unusable, name)
		}
	}
	slices.SortFunc(v.Unusable, func(a, b messages.NodeName) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Node, b.Node))
	})
}
