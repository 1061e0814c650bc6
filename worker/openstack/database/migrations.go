package database

import (
	"context"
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
}

// readMigrations begins with the instances that are busy, since the table keeps every migration that there ever was.
func (c *cell) readMigrations(ctx context.Context, db querier) error {
	var m Migration
	c.Migrations = nil
	return each(ctx, db, `SELECT m.uuid, i.uuid, COALESCE(source_compute, ''), COALESCE(source_node, ''), COALESCE(dest_compute, ''), COALESCE(dest_node, '')
		FROM instances i JOIN migrations m ON m.instance_uuid = i.uuid AND m.deleted = 0
		WHERE i.deleted = 0 AND (i.task_state IS NOT NULL OR i.vm_state = 'resized') AND m.uuid IS NOT NULL
		AND m.status IN ('`+strings.Join(HoldingStatuses, "', '")+`') ORDER BY m.uuid`,
		nil, []any{&m.UUID, &m.Instance, &m.Source.Host, &m.Source.Node, &m.Target.Host, &m.Target.Node},
		func() { c.Migrations = append(c.Migrations, m) })
}
