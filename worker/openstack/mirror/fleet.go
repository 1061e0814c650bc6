package mirror

import (
	"cmp"
	"context"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/placement"
	"github.com/novasched/novasched/worker/publisher"
)

// Fleet reads the cloud once, with the instances' descriptions. Every cell must answer.
func (c Cloud) Fleet(ctx context.Context) (*publisher.Fleet, error) {
	cloud, err := c.Databases.Read(ctx)
	if err != nil {
		return nil, err
	}
	for _, cell := range cloud.Cells {
		if cell.Away != nil {
			return nil, cell.Away
		}
	}
	catalog := placement.NewCatalog(c.Placement)
	if err := catalog.Read(ctx, true); err != nil {
		return nil, err
	}
	joined := c.join(cloud, zonesOf(cloud.Aggregates), newSupplies(catalog, nodesOf(cloud), nil, nil, false))
	fleet, view := joined.fleet, joined.view
	fleet.Aggregates = cloud.Aggregates
	fleet.NovaRelease = cloud.Release
	fleet.Notes = allNotes(joined.notes)
	for _, cell := range cloud.Cells {
		placed := slices.DeleteFunc(slices.Clone(cell.Instances), func(i database.Instance) bool {
			_, known := view.Nodes[messages.NodeName{Host: i.Host, Node: i.Node}]
			return !known
		})
		for some := range slices.Chunk(placed, describedAtOnce) {
			descriptions, err := c.descriptions(ctx, cloud, view, cell.UUID, some)
			if err != nil {
				return nil, err
			}
			fleet.Instances = append(fleet.Instances, descriptions...)
		}
	}
	slices.SortFunc(fleet.Instances, func(a, b messages.InstanceDescription) int { return cmp.Compare(a.InstanceUUID, b.InstanceUUID) })
	return fleet, nil
}
