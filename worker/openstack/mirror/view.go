package mirror

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/placement"
	"github.com/novasched/novasched/worker/publisher"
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
	// Release is Nova's major version, or 0.
	Release int

	fingerprint string
	up          map[string]bool
	// hosted holds the node of each instance that has one, and zones the zones that aggregates name.
	hosted map[string]messages.NodeName
	zones  map[string]bool
	// everyZoneConfines says that Nova also holds a request to a zone that no aggregate names.
	everyZoneConfines bool
}

// Node is a compute node. Its Tree is empty if Placement does not know it.
type Node struct {
	objects.Target
	Tree placement.Tree
	// NUMA and Pools are the node's hardware, without what the scheduler's pending claims take of it.
	NUMA  *messages.NUMATopology
	Pools []objects.Pool
	// PinsOnVCPUs says that the node has no PCPU in Placement, and that a pinned guest takes VCPU there instead.
	PinsOnVCPUs bool
}

// Hosts says whether an instance is on any host.
func (v *View) Hosts(instance string) bool { return v.hosted[instance].Host != "" }

// Confines says whether Nova holds a request to the zone that it names. Nova asks Placement for the zone's
// aggregates, and restricts nothing if there are none. Only AvailabilityZoneFilter, which ended with Nova 27, does more.
func (v *View) Confines(zone string) bool { return v.zones[zone] || v.everyZoneConfines }

// joiner puts the databases' rows and Placement's supplies together.
type joiner struct {
	Cloud
	cloud    *database.Cloud
	supplies map[string]*supply
	// zoneOf holds the zone of each host that an aggregate puts in one.
	zoneOf map[string]string
	fleet  *publisher.Fleet
	view   *View
}

func (c Cloud) join(cloud *database.Cloud, supplies map[string]*supply) (*publisher.Fleet, *View) {
	fleet := &publisher.Fleet{Aggregates: cloud.Aggregates}
	view := &View{
		Nodes: map[messages.NodeName]Node{}, Release: cloud.Release, fingerprint: cloud.Fingerprint,
		up: map[string]bool{}, hosted: map[string]messages.NodeName{}, zones: map[string]bool{}, everyZoneConfines: c.ListsZoneFilter && cloud.Release < 28,
	}
	j := joiner{Cloud: c, cloud: cloud, supplies: supplies, zoneOf: map[string]string{}, fleet: fleet, view: view}
	for _, aggregate := range cloud.Aggregates {
		zone := aggregate.Metadata["availability_zone"]
		view.zones[zone] = true
		for _, host := range aggregate.Hosts {
			j.zoneOf[host] = cmp.Or(j.zoneOf[host], zone)
		}
	}
	for _, cell := range cloud.Cells {
		j.addCell(cell)
	}
	AddHolds(fleet.Reports, holdsOf(cloud))
	slices.SortFunc(fleet.Reports, func(a, b messages.NodeReport) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Node, b.Node))
	})
	slices.SortFunc(fleet.Services, func(a, b messages.UpdateService) int { return cmp.Compare(a.Host, b.Host) })
	slices.Sort(fleet.Up)
	return fleet, view
}

func (j *joiner) addCell(cell database.Cell) {
	j.view.Cells = append(j.view.Cells, database.Cell{UUID: cell.UUID, Name: cell.Name, Disabled: cell.Disabled, Away: cell.Away})
	if cell.Away != nil {
		j.fleet.Notes = append(j.fleet.Notes, fmt.Sprintf("its hosts count as down, since %v", cell.Away))
	}
	for _, i := range cell.Instances {
		j.view.hosted[i.UUID] = messages.NodeName{Host: i.Host, Node: i.Node}
	}
	instances := instancesByNode(cell)
	for _, row := range cell.Nodes {
		name := messages.NodeName{Host: row.Report.Host, Node: row.Report.Node}
		service, served := cell.Services[name.Host]
		if why := whyLeftOut(row, served, j.cloud.Mapped[name.Host]); why != "" {
			j.fleet.Notes = append(j.fleet.Notes, fmt.Sprintf("the node %s is left out, since %s", name.Node, why))
			continue
		}
		node, report := j.nodeOf(cell, row)
		report.Traits = withStatus(report.Traits, service, cell)
		listInstances(&report, instances[name])
		j.fleet.Reports = append(j.fleet.Reports, report)
		if _, met := j.view.up[name.Host]; !met {
			j.view.up[name.Host] = cell.Away == nil && service.Silence <= j.DownTime
			addService(j.fleet, name.Host, service, j.view.up[name.Host])
		}
		if cell.Away == nil {
			j.view.Nodes[name] = node
		}
	}
}

func (j *joiner) nodeOf(cell database.Cell, row database.Node) (Node, messages.NodeReport) {
	report := row.Report
	node := Node{NUMA: report.NUMATopology, Pools: row.Pools, Target: objects.Target{
		Host: report.Host, Node: report.Node, UUID: row.UUID, Cell: cell.UUID, Zone: j.zoneOf[report.Host],
		CPURatio: report.CPUAllocationRatio, RAMRatio: report.RAMAllocationRatio,
	}}
	if s := j.supplies[row.UUID]; s != nil {
		s.apply(&report)
		node.Tree = s.tree
		labelPools(&report, node)
		node.PinsOnVCPUs = j.PinsOnVCPUs && addPinnableCPUs(&report)
	}
	return node, report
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

func addService(fleet *publisher.Fleet, host string, s database.Service, up bool) {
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

func (v *View) findUnusable(held publisher.Held) {
	for name, row := range held.Nodes {
		if node, known := v.Nodes[name]; row.Up && (!known || !v.up[name.Host] || len(node.Tree) == 0) {
			v.Unusable = append(v.Unusable, name)
		}
	}
	slices.SortFunc(v.Unusable, func(a, b messages.NodeName) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Node, b.Node))
	})
}
