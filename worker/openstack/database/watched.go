package database

import (
	"context"
	"maps"
	"time"
)

// unsettled is the SQL for an instance that is in the middle of a change, and so may migrate or be deleted.
const unsettled = "deleted = 0 AND (task_state IS NOT NULL OR vm_state IN ('building', 'resized'))"

// watchedInstance is enough of an instance's row to tell that it has changed.
type watchedInstance struct {
	host      string
	sum       int64
	unsettled bool
}

// followInstances finds the instances that have changed, by indexes alone: this table is too large to be summed.
//
// A timestamp has whole seconds, comes from the clock of one of Nova's hosts, and is taken before its row is committed.
// So the search reaches back by a margin, and a row that it finds again counts only if it differs.
//
// Deleting or archiving a row leaves no updated_at. But Nova gives an instance a task first, and an instance
// with a task is asked for by its uuid. Its node's usage changes too, and then all that host's instances are read.
func (c *cell) followInstances(ctx context.Context, db querier, margin time.Duration, changes *Changes) error {
	const query = "SELECT uuid, COALESCE(host, ''), COALESCE(" + unsettled + `, 0), CRC32(CONCAT_WS(' ', updated_at, deleted, hidden, host, node,
		vm_state, task_state, display_name, vcpus, memory_mb, instance_type_id, image_ref)) FROM instances WHERE `
	var now time.Time
	if err := each(ctx, db, "SELECT UTC_TIMESTAMP()", nil, []any{&now}, func() {}); err != nil {
		return err
	}
	since := now.Add(-margin)
	if !c.lookedAt.IsZero() && c.lookedAt.Before(now) {
		since = c.lookedAt.Add(-margin)
	}
	var id string
	var row watchedInstance
	into := []any{&id, &row.host, &row.unsettled, &row.sum}
	watched, found := map[string]watchedInstance{}, map[string]watchedInstance{}
	for _, recent := range []string{"updated_at >= ?", "deleted = 0 AND created_at >= ?"} {
		if err := each(ctx, db, query+recent, []any{since}, into, func() { watched[id] = row }); err != nil {
			return err
		}
	}
	older := selection{all: c.lookedAt.IsZero()}
	for id := range c.watched {
		if _, isRecent := watched[id]; !isRecent {
			older.keys = append(older.keys, id)
		}
	}
	condition := "TRUE"
	if older.all {
		condition = unsettled
	}
	err := older.each(ctx, db, query+condition, "uuid", into, func() {
		found[id] = row
		if row.unsettled {
			watched[id] = row
		}
	})
	if err != nil {
		return err
	}
	maps.Copy(found, watched)
	changes.addInstances(found, c.watched)
	changes.addInstances(c.watched, found)
	c.watched = watched
	c.lookedAt = now
	return nil
}

// addInstances adds each of some instances that is different, or missing, in other.
func (c *Changes) addInstances(some, other map[string]watchedInstance) {
	for id, row := range some {
		if row != other[id] {
			c.Instances = append(c.Instances, id)
			c.Hosts = append(c.Hosts, row.host)
		}
	}
}
