package database

import (
	"context"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
)

// The API database deletes rows outright, so only a checksum shows every change to these tables.
const (
	// rulesSum is of what may confine a request, whichever hosts it concerns. No table in it has a row for each host.
	rulesSum = `CONCAT_WS('/',
		(SELECT COALESCE(SUM(id * CRC32(CONCAT_WS(' ', aggregate_id, m.key, value))), 0) FROM aggregate_metadata m),
		(SELECT COALESCE(SUM(id * CRC32(CONCAT_WS(' ', uuid, disabled))), 0) FROM cell_mappings))`
	membersSum = `CONCAT_WS('/',
		(SELECT COALESCE(SUM(id * CRC32(CONCAT_WS(' ', uuid, name))), 0) FROM aggregates),
		(SELECT COALESCE(SUM(id * CRC32(CONCAT_WS(' ', aggregate_id, host))), 0) FROM aggregate_hosts),
		(SELECT COALESCE(SUM(id * CRC32(host)), 0) FROM host_mappings))`
)

// membership says that a host is in an aggregate.
type membership struct {
	host      string
	aggregate int64
}

// followAggregates reads all aggregates and mappings again if an operator has changed any of them.
func (o *outline) followAggregates(ctx context.Context, db querier, changes *Changes) error {
	rules, members := o.rulesSum, o.membersSum
	err := each(ctx, db, "SELECT "+rulesSum+", "+membersSum, nil, []any{&o.rulesSum, &o.membersSum}, func() {})
	if err != nil || o.rulesSum == rules && o.membersSum == members {
		return err
	}
	o.version++
	if err := o.readAggregates(ctx, db); err != nil {
		return err
	}
	changes.Aggregates = &o.aggregates
	var host string
	mapped := map[string]bool{}
	err = each(ctx, db, "SELECT host FROM host_mappings", nil, []any{&host}, func() { mapped[host] = true })
	changes.Hosts = append(changes.Hosts, differingKeys(o.mapped, mapped)...)
	o.mapped = mapped
	return err
}

func (o *outline) readAggregates(ctx context.Context, db querier) error {
	var id int64
	var key, value, uuid string
	o.aggregates = nil
	o.aggregateUUIDs = map[string]string{}
	o.aggregatesOf = map[string][]int64{}
	byID := map[int64]*messages.Aggregate{}
	err := each(ctx, db, "SELECT id, COALESCE(name, uuid), COALESCE(uuid, '') FROM aggregates", nil, []any{&id, &value, &uuid}, func() {
		o.aggregateUUIDs[value] = uuid
		byID[id] = &messages.Aggregate{Name: value, Hosts: []string{}, Metadata: map[string]string{}}
	})
	if err != nil {
		return err
	}
	err = each(ctx, db, "SELECT aggregate_id, host FROM aggregate_hosts", nil, []any{&id, &value}, func() {
		o.aggregatesOf[value] = append(o.aggregatesOf[value], id)
		if a := byID[id]; a != nil {
			a.Hosts = append(a.Hosts, value)
		}
	})
	if err != nil {
		return err
	}
	err = each(ctx, db, "SELECT aggregate_id, m.key, value FROM aggregate_metadata m", nil, []any{&id, &key, &value}, func() {
		if a := byID[id]; a != nil {
			a.Metadata[key] = value
		}
	})
	for _, a := range byID {
		slices.Sort(a.Hosts)
		o.aggregates = append(o.aggregates, *a)
	}
	slices.SortFunc(o.aggregates, func(a, b messages.Aggregate) int { return strings.Compare(a.Name, b.Name) })
	return err
}

// hasSameAggregates says whether the rules, and the aggregates that some hosts are in, are still those of the outline.
func (o *outline) hasSameAggregates(ctx context.Context, db querier, hosts []string) bool {
	var rules string
	if each(ctx, db, "SELECT "+rulesSum, nil, []any{&rules}, func() {}) != nil || rules != o.rulesSum {
		return false
	}
	var known, found []membership
	for _, host := range hosts {
		for _, aggregate := range o.aggregatesOf[host] {
			known = append(known, membership{host, aggregate})
		}
	}
	var m membership
	asked := setOf(hosts)
	err := eachOf(ctx, db, "SELECT host, aggregate_id FROM aggregate_hosts WHERE host IN (?)", hosts, []any{&m.host, &m.aggregate}, func() {
		// The database ignores the case of a name, and Nova's scheduler does not.
		if asked[m.host] {
			found = append(found, m)
		}
	})
	return err == nil && len(inOnlyOne(known, found)) == 0
}
