package database

import (
	"context"
	"database/sql"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/objects"
)

// Instance is an instance that has a host. Whatever changes its description also changes one of these fields.
type Instance struct {
	UUID, Name, Host, Node string
	VCPUs, MemoryMB        int64
	// Busy says that Nova has a task under way for it.
	Busy bool
	// VMState is Nova's own word, such as active or resized.
	VMState string

	flavorID int64
	imageID  string
}

// readInstances leaves out the hidden copy that a move between cells makes.
func (c *Cell) readInstances(ctx context.Context, db querier, hosts selection) error {
	var i Instance
	return hosts.each(ctx, db, `SELECT uuid, COALESCE(display_name, ''), host, COALESCE(node, host), COALESCE(vcpus, 0), COALESCE(memory_mb, 0),
		task_state IS NOT NULL OR vm_state = 'building', vm_state, COALESCE(instance_type_id, 0), COALESCE(image_ref, '') FROM instances
		WHERE deleted = 0 AND host IS NOT NULL AND NOT COALESCE(hidden, 0) AND vm_state NOT IN ('deleted', 'shelved_offloaded')`,
		"host", []any{&i.UUID, &i.Name, &i.Host, &i.Node, &i.VCPUs, &i.MemoryMB, &i.Busy, &i.VMState, &i.flavorID, &i.imageID},
		func() { c.Instances = append(c.Instances, i) })
}

// Names gives the names of instances that are being built, or that a cell has. It leaves out those that it cannot find.
func (n *Nova) Names(ctx context.Context, ids []string) map[string]string {
	var id, text string
	names := map[string]string{}
	_ = eachOf(ctx, n.api, "SELECT instance_uuid, COALESCE(instance, '') FROM build_requests WHERE instance_uuid IN (?)", ids, []any{&id, &text}, func() {
		names[id] = objects.InstanceName(text)
	})
	for _, c := range n.knownCells() {
		if c.Away == nil && len(names) < len(ids) {
			_ = eachOf(ctx, c.db, "SELECT uuid, COALESCE(display_name, '') FROM instances WHERE uuid IN (?)", ids, []any{&id, &text}, func() { names[id] = text })
		}
	}
	return names
}

// Describe reads what placed some instances of a cell, and what they hold of their nodes' hardware.
// The descriptions have no names and no groups. It leaves out an instance whose records it cannot read.
func (n *Nova) Describe(ctx context.Context, cellUUID string, ids []string) (map[string]*messages.InstanceDescription, error) {
	c := n.outline.Load().cell(cellUUID)
	var id, text, numa string
	specs, described := map[string]string{}, map[string]*messages.InstanceDescription{}
	err := eachOf(ctx, n.api, "SELECT instance_uuid, spec FROM request_specs WHERE instance_uuid IN (?)", ids, []any{&id, &text}, func() { specs[id] = text })
	if err != nil {
		return nil, blame("the API database", err)
	}
	err = eachOf(ctx, c.db, `SELECT instance_uuid, flavor, COALESCE(numa_topology, '') FROM instance_extra
		WHERE deleted = 0 AND flavor IS NOT NULL AND instance_uuid IN (?)`, ids, []any{&id, &text, &numa}, func() {
		if d, err := objects.Describe(specs[id], text); err == nil {
			d.InstanceUUID = id
			d.NUMA, _ = objects.InstanceNUMA(numa) // without it, a plan only counts the instance's amounts
			described[id] = d
		}
	})
	if err == nil {
		err = c.addDevices(ctx, ids, described)
	}
	return described, blame("the database of "+c.String(), err)
}

// addDevices adds to descriptions the PCI devices that their instances hold.
func (c *cell) addDevices(ctx context.Context, ids []string, described map[string]*messages.InstanceDescription) error {
	var id string
	var device messages.PCIClaim
	var deviceCell sql.NullInt64
	return eachOf(ctx, c.db, `SELECT d.instance_uuid, vendor_id, product_id, dev_type, numa_node, COUNT(*) FROM pci_devices d
		JOIN instances i ON i.uuid = d.instance_uuid JOIN compute_nodes n ON n.id = d.compute_node_id AND n.host = i.host
		WHERE d.deleted = 0 AND d.status = 'allocated' AND d.instance_uuid IN (?) GROUP BY 1, 2, 3, 4, 5`,
		ids, []any{&id, &device.VendorID, &device.ProductID, &device.DevType, &deviceCell, &device.Count}, func() {
			device.NUMANode = nil
			if deviceCell.Valid {
				device.NUMANode = new(deviceCell.Int64)
			}
			if d := described[id]; d != nil {
				d.PCI = append(d.PCI, device)
			}
		})
}

// Fate is what has become of an instance.
type Fate struct {
	// Known is false if Nova has no record of the instance.
	Known bool
	// Busy says that Nova may still be placing or moving it, or that its cell cannot be asked.
	Busy bool
	// Host and Node are empty if it has been deleted, or is on no host.
	Host, Node string
}

// Fates asks what has become of some instances. The queries follow an instance's
// way from the API database into its cell, so one that is on that way is never missed.
func (n *Nova) Fates(ctx context.Context, ids []string) (map[string]Fate, error) {
	var id, cellUUID string
	fates, byCell := map[string]Fate{}, map[string][]string{}
	err := eachOf(ctx, n.api, "SELECT instance_uuid FROM build_requests WHERE instance_uuid IN (?)", ids, []any{&id}, func() {
		fates[id] = Fate{Known: true, Busy: true}
	})
	if err != nil {
		return nil, blame("the API database", err)
	}
	err = eachOf(ctx, n.api, `SELECT instance_uuid, COALESCE(c.uuid, '') FROM instance_mappings m LEFT JOIN cell_mappings c ON c.id = m.cell_id
		WHERE instance_uuid IN (?)`, ids, []any{&id, &cellUUID}, func() {
		if !fates[id].Busy {
			fates[id] = Fate{Known: true}
			byCell[cellUUID] = append(byCell[cellUUID], id)
		}
	})
	if err != nil {
		return nil, blame("the API database", err)
	}
	delete(byCell, "")
	delete(byCell, cell0)
	for uuid, ids := range byCell {
		if c := n.outline.Load().cell(uuid); c == nil || c.Away != nil || c.readFates(ctx, ids, fates) != nil {
			for _, id := range ids {
				fates[id] = Fate{Known: true, Busy: true}
			}
		}
	}
	return fates, nil
}

// readFates also looks at migrations, because an evacuation ends its task a moment before the
// instance gets its new host. A migration that nothing has touched for a day is taken to be dead.
func (c *cell) readFates(ctx context.Context, ids []string, fates map[string]Fate) error {
	var id string
	f := Fate{Known: true}
	return eachOf(ctx, c.db, `SELECT uuid, COALESCE(host, ''), COALESCE(node, ''), task_state IS NOT NULL OR vm_state = 'building' OR EXISTS (
			SELECT 1 FROM migrations m WHERE m.instance_uuid = i.uuid AND m.deleted = 0
			AND m.status IN ('queued', 'preparing', 'running', 'pre-migrating', 'migrating', 'post-migrating')
			AND COALESCE(m.updated_at, m.created_at) > UTC_TIMESTAMP() - INTERVAL 1 DAY)
		FROM instances i WHERE deleted = 0 AND uuid IN (?)`, ids, []any{&id, &f.Host, &f.Node, &f.Busy}, func() { fates[id] = f })
}
