package mirror

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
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

	// version is that of the databases' reading.
	version        int
	zones          zones
	aggregateUUIDs map[string]string
	// everyZoneConfines says that Nova also holds a request to a zone that no aggregate names.
	everyZoneConfines bool
}

// Node is a compute node. Its Tree is empty if Placement does not know it.
type Node struct {
	objects.Target
	Service database.Service
	Tree    placement.Tree
	// NUMA and Pools are the node's hardware, without what the scheduler's pending claims take of it.
	NUMA  *messages.NUMATopology
	Pools []objects.Pool
	// PinsOnVCPUs says that the node has no PCPU in Placement, and that a pinned guest takes VCPU there instead.
	PinsOnVCPUs bool
}

// Confines says whether Nova holds a request to the zone that it names. Nova asks Placement for the zone's
// aggregates, and restricts nothing if there are none. Only AvailabilityZoneFilter, which ended with Nova 27, does more.
func (v *View) Confines(zone string) bool { return v.zones.named[zone] != nil || v.everyZoneConfines }

// AggregatesOf lists the uuids by which Nova asks Placement for a zone.
func (v *View) AggregatesOf(zone string) (uuids []string) {
	for _, name := range v.zones.named[zone] {
		uuids = append(uuids, v.aggregateUUIDs[name])
	}
	return uuids
}

// zones is what the aggregates say of availability zones.
type zones struct {
	// named holds the names of each zone's aggregates.
	named  map[string][]string
	ofHost map[string]string
}

func zonesOf(aggregates []messages.Aggregate) zones {
	z := zones{named: map[string][]string{}, ofHost: map[string]string{}}
	for _, aggregate := range aggregates {
		zone := aggregate.Metadata["availability_zone"]
		z.named[zone] = append(z.named[zone], aggregate.Name)
		for _, host := range aggregate.Hosts {
			z.ofHost[host] = cmp.Or(z.ofHost[host], zone)
		}
	}
	return z
}

// hostsNotAsIn lists the hosts that have another zone in other.
func (z zones) hostsNotAsIn(other zones) (hosts []string) {
	for host, zone := range z.ofHost {
		if other.ofHost[host] != zone {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// joiner puts the databases' rows and Placement's supplies together, for the hosts of one reading.
type joiner struct {
	Cloud
	cloud    *database.Cloud
	supplies map[string]*supply

	// fleet has no aggregates and no notes, and view has only the reading's nodes.
	fleet *publisher.Fleet
	view  *View
	// notes says, by host, what was left out. The notes on whole cells are under "".
	notes  map[string][]string
	served map[string]bool
}

func (c Cloud) join(cloud *database.Cloud, z zones, supplies map[string]*supply) *joiner {
	fleet := new(publisher.Fleet)
	view := &View{
		Nodes: map[messages.NodeName]Node{}, Release: cloud.Release, version: cloud.Version,
		zones: z, aggregateUUIDs: cloud.AggregateUUIDs, everyZoneConfines: c.ListsZoneFilter && cloud.Release < 28,
	}
	j := &joiner{Cloud: c, cloud: cloud, supplies: supplies, fleet: fleet, view: view, notes: map[string][]string{}, served: map[string]bool{}}
	var migrations []database.Migration
	for _, cell := range cloud.Cells {
		j.addCell(cell)
		migrations = append(migrations, cell.Migrations...)
	}
	AddHolds(fleet.Reports, migrations)
	slices.SortFunc(fleet.Reports, func(a, b messages.NodeReport) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Node, b.Node))
	})
	slices.SortFunc(fleet.Services, func(a, b messages.UpdateService) int { return cmp.Compare(a.Host, b.Host) })
	slices.Sort(fleet.Up)
	return j
}

func (j *joiner) addCell(cell database.Cell) {
	j.view.Cells = append(j.view.Cells, database.Cell{UUID: cell.UUID, Name: cell.Name, Disabled: cell.Disabled, Away: cell.Away})
	if cell.Away != nil {
		j.notes[""] = append(j.notes[""], fmt.Sprintf("its hosts count as down, since %v", cell.Away))
		return
	}
	instances := instancesByNode(cell)
	for _, row := range cell.Nodes {
		name := nameOfNode(row)
		service, served := cell.Services[name.Host]
		if why := whyLeftOut(row, served, j.cloud.Mapped[name.Host]); why != "" {
			j.notes[name.Host] = append(j.notes[name.Host], fmt.Sprintf("the node %s is left out, since %s", name.Node, why))
			continue
		}
		node, report := j.nodeOf(cell, row)
		node.Service = service
		j.view.Nodes[name] = node
		report.Traits = withStatus(report.Traits, service, cell)
		listInstances(&report, instances[name])
		j.fleet.Reports = append(j.fleet.Reports, report)
		if !j.served[name.Host] {
			j.served[name.Host] = true
			addService(j.fleet, name.Host, service)
		}
	}
}

// allNotes lists notes in order of host.
func allNotes(byHost map[string][]string) (notes []string) {
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		notes = append(notes, byHost[host]...)
	}
	return notes
}

func (j *joiner) nodeOf(cell database.Cell, row database.Node) (Node, messages.NodeReport) {
	report := row.Report
	node := Node{NUMA: report.NUMATopology, Pools: row.Pools, Target: objects.Target{
		Host: report.Host, Node: report.Node, UUID: row.UUID, Cell: cell.UUID, Zone: j.view.zones.ofHost[report.Host],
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

func addService(fleet *publisher.Fleet, host string, s database.Service) {
	update := messages.UpdateService{Host: host, Disabled: &s.Disabled, ForcedDown: &s.ForcedDown}
	if s.Disabled {
		// Nova's limit counts characters, and the scheduler's counts bytes.
		update.DisabledReason = new(strings.ToValidUTF8(s.DisabledReason[:min(len(s.DisabledReason), messages.MaxNameBytes)], ""))
	}
	fleet.Services = append(fleet.Services, update)
	if !s.Silent {
		fleet.Up = append(fleet.Up, host)
	}
}

// inherit gives the view of some hosts the other nodes of the last view. It says whether the hosts' nodes have changed.
func (v *View) inherit(last *View) (changed bool) {
	read := v.Nodes
	v.Nodes = last.Nodes
	for name, node := range read {
		if reflect.DeepEqual(node, last.Nodes[name]) {
			continue
		}
		if !changed {
			v.Nodes = maps.Clone(last.Nodes)
			changed = true
		}
		v.Nodes[name] = node
	}
	return changed
}

// findUnusable takes the rows of the hosts that were read, and of those that had an unusable node.
func (v *View) findUnusable(held publisher.Held, fleet *publisher.Fleet) {
	up := map[messages.NodeName]bool{}
	for name, row := range held.Nodes {
		up[name] = row.Up
	}
	// The heartbeat of a host that is new, or is back, was sent after the rows were listed.
	for _, report := range fleet.Reports {
		if name := (messages.NodeName{Host: report.Host, Node: report.Node}); !v.Nodes[name].Service.Silent {
			up[name] = true
		}
	}
	for name, isUp := range up {
		if node, known := v.Nodes[name]; isUp && (!known || node.Service.Silent || len(node.Tree) == 0) {
			v.Unusable = append(v.Unusable, name)
		}
	}
	slices.SortFunc(v.Unusable, func(a, b messages.NodeName) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Node, b.Node))
	})
}
