package database

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/novasched/novasched/messages"
)

// Changes says what must be read again. Its lists may repeat a name, and may hold the empty one.
type Changes struct {
	// All says that a cell has come, gone or changed. It takes a Read then.
	All bool
	// Hosts are those whose service, mapping, nodes, instances or migrations have changed.
	Hosts []string
	// Instances and Groups hold uuids. Only the caller knows where an instance, or a group's members, used to be.
	Instances, Groups []string
	// Aggregates holds them all if any may have changed, and is nil otherwise.
	Aggregates *[]messages.Aggregate

	services bool
}

// outline is what is kept of the cloud from one reading to the next. It never changes once it has been stored.
type outline struct {
	// version is as in Cloud.
	version int
	signs   releaseSigns
	// cells are in order of uuid.
	cells []*cell

	rulesSum, membersSum string
	aggregates           []messages.Aggregate
	aggregateUUIDs       map[string]string
	// aggregatesOf holds the ids of each host's aggregates.
	aggregatesOf map[string][]int64
	mapped       map[string]bool
	groupSums    checksums
}

// cell returns nil for a cell that is not known.
func (o *outline) cell(uuid string) *cell {
	for _, c := range o.cells {
		if c.UUID == uuid {
			return c
		}
	}
	return nil
}

// forgotten returns an outline that has only the connections of this one.
func (o *outline) forgotten() *outline {
	next := &outline{version: o.version}
	for _, c := range o.cells {
		next.cells = append(next.cells, c.forgotten())
	}
	return next
}

func (o *outline) serviceVersion() (newest int64) {
	for _, c := range o.cells {
		newest = max(newest, c.serviceVersion)
	}
	return newest
}

func (o *outline) release() int {
	signs := o.signs
	signs.serviceVersion = o.serviceVersion()
	return signs.release()
}

// Changes finds what has changed since the last call of Changes or Read. A cell that does not answer is no error.
func (n *Nova) Changes(ctx context.Context) (Changes, error) { return n.look(ctx, n.outline.Load()) }

// look stores the outline that follows another, and says how the two differ.
func (n *Nova) look(ctx context.Context, last *outline) (changes Changes, err error) {
	next := *last
	var listed []Cell
	err = n.snapshot(ctx, n.api, next.signs.readAPI, func(ctx context.Context, db querier) (err error) {
		listed, err = next.followAPI(ctx, db, &changes)
		return err
	})
	if err != nil {
		return changes, blame("the API database", err)
	}
	next.cells = nil
	defer func() { closeUnused(slices.Concat(last.cells, next.cells), n.knownCells()) }()
	for _, c := range listed {
		connected, err := n.connect(ctx, c, last.cell(c.UUID))
		if err != nil {
			return changes, err
		}
		next.cells = append(next.cells, connected)
	}
	inCells := make([]Changes, len(next.cells))
	var looking sync.WaitGroup
	for i, c := range next.cells {
		looking.Go(func() { next.cells[i] = n.followCell(ctx, *c, &inCells[i]) })
	}
	looking.Wait()
	if ctx.Err() != nil {
		return changes, ctx.Err()
	}
	for _, inCell := range inCells {
		changes.Hosts = append(changes.Hosts, inCell.Hosts...)
		changes.Instances = append(changes.Instances, inCell.Instances...)
		if inCell.services {
			next.version++
		}
	}
	changes.All = !slices.EqualFunc(last.cells, next.cells, func(a, b *cell) bool {
		return a.db == b.db && a.Name == b.Name && a.Disabled == b.Disabled && (a.Away == nil) == (b.Away == nil)
	})
	n.outline.Store(&next)
	return changes, next.unknownVersion()
}

// closeUnused ends the connections of some cells, but for those that are in use.
func closeUnused(cells, inUse []*cell) {
	for _, c := range cells {
		if !slices.ContainsFunc(inUse, func(used *cell) bool { return used.db == c.db }) {
			_ = c.db.Close()
		}
	}
}

var groupTable = table{name: "instance_groups", key: "uuid", columns: "id", where: "TRUE"}

// followAPI also lists the cells.
func (o *outline) followAPI(ctx context.Context, db querier, changes *Changes) (cells []Cell, err error) {
	if err := o.followAggregates(ctx, db, changes); err != nil {
		return nil, err
	}
	changes.Groups, err = groupTable.changed(ctx, db, &o.groupSums)
	if err != nil {
		return nil, err
	}
	var c Cell
	err = each(ctx, db, "SELECT uuid, COALESCE(name, ''), COALESCE(disabled, 0) FROM cell_mappings WHERE uuid <> ? ORDER BY uuid",
		[]any{cell0}, []any{&c.UUID, &c.Name, &c.Disabled}, func() { cells = append(cells, c) })
	return cells, err
}

// followCell returns the cell as it is now.
func (n *Nova) followCell(ctx context.Context, c cell, changes *Changes) *cell {
	c.Away = nil
	err := n.snapshot(ctx, c.db, func(ctx context.Context, db querier) error {
		if err := c.followServices(ctx, db, n.downTime, changes); err != nil {
			return err
		}
		hosts, err := nodeTable.changed(ctx, db, &c.nodeSums)
		if err != nil {
			return err
		}
		changes.Hosts = append(changes.Hosts, hosts...)
		// Nova takes every host to be down if its clocks differ by more than the down time.
		if err := c.followInstances(ctx, db, max(time.Minute, n.downTime), changes); err != nil {
			return err
		}
		return c.readMigrations(ctx, db, changes)
	})
	if err != nil {
		return c.away(err)
	}
	return &c
}

// Unchanged says whether a reading of some Version still holds for some hosts: their services and aggregates are
// the same, and so are the cells and all aggregates' metadata. It is false if a database does not answer.
// Its queries do not grow with the number of the cloud's hosts, so it can be asked in every decision.
func (n *Nova) Unchanged(ctx context.Context, version int, hosts []string) bool {
	o := n.outline.Load()
	if o.version != version || !o.hasSameAggregates(ctx, n.api, hosts) {
		return false
	}
	return !slices.ContainsFunc(o.cells, func(c *cell) bool { return !c.hasSameServices(ctx, n.downTime, hosts) })
}
