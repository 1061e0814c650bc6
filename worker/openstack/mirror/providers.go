package mirror

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/database"
)

// placementPatience bounds how long a refresh waits for Placement, once there is an older reading to go on with.
const placementPatience = 30 * time.Second

// knownNode is what is kept of a node, to join its next row with Placement's tree.
type knownNode struct {
	host string
	// supply is nil if Placement does not know the node. stale says that its tree has been read since it was made.
	supply *supply
	stale  bool
	// load is nil until the node has been published.
	load *load
}

// load changes whenever Nova frees an allocation on a node.
type load struct {
	vcpus, memoryMB, diskGB int64
	instances               int
}

// readPlacement is for when there is an older reading to go on with. It keeps a failure for the list of problems.
func (m *Mirror) readPlacement(ctx context.Context, all bool) {
	if err := m.catalog.Read(ctx, all); ctx.Err() == nil {
		m.placementErr.Store(&err)
	}
}

// supplies returns those of a reading's nodes, by uuid. It makes one anew only if its tree
// has just been read, since a supply holds the difference between a tree and the row of the same time.
func (m *Mirror) supplies(ctx context.Context, cloud *database.Cloud) (map[string]*supply, error) {
	nodes := nodesOf(cloud)
	if err := m.meetNewNodes(ctx, nodes); err != nil {
		return nil, err
	}
	supplies := map[string]*supply{}
	var stale []database.Node
	for _, node := range nodes {
		known := m.nodes[node.UUID]
		known.host = node.Report.Host
		supplies[node.UUID] = known.supply
		if known.stale {
			stale = append(stale, node)
		}
	}
	var claims []messages.ClaimRow
	if m.Sweep != nil && len(stale) > 0 {
		var err error
		claims, err = m.claims(ctx)
		if err != nil {
			return nil, err
		}
	}
	var published map[messages.NodeName]Node
	if view := m.View(); view != nil {
		published = view.Nodes
	}
	for uuid, made := range newSupplies(m.catalog, stale, pendingByNode(cloud, claims), published, m.Sweep != nil) {
		supplies[uuid] = made
		m.nodes[uuid].supply = made
		m.nodes[uuid].stale = false
	}
	return supplies, nil
}

// meetNewNodes reads Placement at once if it has not been asked since a node appeared.
func (m *Mirror) meetNewNodes(ctx context.Context, nodes []database.Node) error {
	fresh := slices.DeleteFunc(slices.Clone(nodes), func(n database.Node) bool { return m.nodes[n.UUID] != nil })
	if m.placementErr.Load() == nil {
		if err := m.catalog.Read(ctx, true); err != nil {
			return err
		}
		m.placementErr.Store(new(error))
		m.catalog.TakeNews() // every supply is about to be made
	} else if len(fresh) > 0 {
		patient, cancel := context.WithTimeout(ctx, placementPatience)
		defer cancel()
		m.readPlacement(patient, false)
	}
	for _, node := range fresh {
		m.nodes[node.UUID] = &knownNode{stale: true}
	}
	return nil
}

// watchLoads has the tree of each node read again whose load has changed, since a freed allocation changes no generation.
// After a full reading, it forgets the nodes that are gone.
func (m *Mirror) watchLoads(r reading, joined *joiner) {
	listed := map[messages.NodeName]int{}
	for _, report := range joined.fleet.Reports {
		listed[messages.NodeName{Host: report.Host, Node: report.Node}] = len(report.Instances)
	}
	present := map[string]bool{}
	for _, node := range nodesOf(r.cloud) {
		present[node.UUID] = true
		known, row := m.nodes[node.UUID], node.Report
		now := load{vcpus: row.VCPUsUsed, memoryMB: row.MemoryMBUsed, diskGB: row.LocalGBUsed, instances: listed[nameOfNode(node)]}
		if known.load != nil && *known.load != now {
			m.catalog.Doubt(node.UUID)
		}
		known.load = &now
	}
	if r.hosts == nil {
		maps.DeleteFunc(m.nodes, func(uuid string, _ *knownNode) bool { return !present[uuid] })
	}
}
