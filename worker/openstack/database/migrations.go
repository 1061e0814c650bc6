package database

import (
	"context"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
)

// HoldingStatuses are those of a migration that may hold an allocation at both of its ends.
// A resize or a cold migration is finished, and not yet confirmed, until somebody confirms it.
var HoldingStatuses = []string{
	"accepted", "queued", "preparing", "running", "pre-migrating", "migrating", "post-migrating", "finished", "confirming", "reverting",
}

// Migration is a move that is under way or awaits its confirmation.
type Migration struct {
	UUID, Instance string
	// Target is empty until the scheduler has chosen one.
	Source, Target messages.NodeName
	// VCPUs and MemoryMB are the size that the instance has now.
	VCPUs, MemoryMB int64
}

// readMigrations begins with the instances that are unsettled, since the table keeps every migration that there ever was.
func (c *cell) readMigrations(ctx context.Context, db querier, changes *Changes) error {
	var unsettled []string
	for id, i := range c.watched {
		if i.unsettled {
			unsettled = append(unsettled, id)
		}
	}
	var m Migration
	var found []Migration
	err := eachOf(ctx, db, `SELECT m.uuid, i.uuid, COALESCE(source_compute, ''), COALESCE(source_node, ''), COALESCE(dest_compute, ''), COALESCE(dest_node, ''),
		COALESCE(i.vcpus, 0), COALESCE(i.memory_mb, 0) FROM instances i JOIN migrations m ON m.instance_uuid = i.uuid AND m.deleted = 0
		WHERE i.uuid IN (?) AND i.host IS NOT NULL AND NOT COALESCE(i.hidden, 0) AND i.vm_state NOT IN ('deleted', 'shelved_offloaded')
		AND m.uuid IS NOT NULL AND m.status IN ('`+strings.Join(HoldingStatuses, "', '")+`')`,
		unsettled, []any{&m.UUID, &m.Instance, &m.Source.Host, &m.Source.Node, &m.Target.Host, &m.Target.Node, &m.VCPUs, &m.MemoryMB},
		func() { found = append(found, m) })
	slices.SortFunc(found, func(a, b Migration) int { return strings.Compare(a.UUID, b.UUID) })
	for _, m := range inOnlyOne(c.Migrations, found) {
		changes.Hosts = append(changes.Hosts, m.Source.Host, m.Target.Host)
	}
	c.Migrations = found
	return err
}
