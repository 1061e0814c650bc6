package mirror

import (
	"cmp"
	"context"
	"fmt"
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
	// From this release on, Nova demands traits that the scheduler demands only if its settings name the release.
	if cloud.Release >= 30 {
		fleet.Notes = append(fleet.Notes, fmt.Sprintf("the cloud runs Nova %[1]d, and a fleet's file cannot say so; use it with --set nova_release=%[1]d", cloud.Release))
	}
	slices.SortFunc(fleet.Instances, func(a, b messages.InstanceDescription) int { return cmp.Compare(a.InstanceUUID, b.InstanceUUID) })
	return fleet, nil
}
