package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/novaconf"
	"github.com/novasched/novasched/worker/openstack/objects"
)

// cell0 holds the instances that found no host, and no hosts.
const cell0 = "00000000-0000-0000-0000-000000000000"

// Cloud is one reading of all the databases. Nothing in it may be changed.
type Cloud struct {
	// At is the API database's time as the reading began, so that several readers agree on which reading is newer.
	At time.Time
	// Fingerprint is what Nova.Fingerprint gives for the state that was read.
	Fingerprint string
	// Release is Nova's major version, or 0 if nothing tells it yet.
	Release    int
	Cells      []Cell
	Aggregates []messages.Aggregate
	// Mapped holds the hosts that Nova has discovered. It cannot build on any other.
	Mapped map[string]bool
	// Groups holds each instance's server group, without the members.
	Groups map[string]*messages.InstanceGroup
}

// Cell is a cell of Nova's, with its hosts and instances.
type Cell struct {
	UUID, Name string
	Disabled   bool
	// Away says why the cell could not be read. The lists are then those of the last reading that worked, if any.
	Away       error
	Nodes      []Node
	Services   map[string]Service
	Instances  []Instance
	Migrations []Migration
}

func (c Cell) String() string { return "the cell " + cmp.Or(c.Name, c.UUID) }

// cell is a Cell with what is kept from one reading to the next.
type cell struct {
	Cell
	db          *sql.DB
	connection  string
	fingerprint string
	// serviceVersion is the highest of the cell's services.
	serviceVersion int64
	// parsed holds the node that each row made, since most rows do not change between readings.
	parsed map[nodeRow]Node
}

// Read reads the whole cloud. A cell that does not answer is marked as away, and is no error.
func (n *Nova) Read(ctx context.Context) (*Cloud, error) {
	cloud := &Cloud{Mapped: map[string]bool{}, Groups: map[string]*messages.InstanceGroup{}}
	var signs releaseSigns
	if err := n.snapshot(ctx, n.api, cloud.readCells, cloud.readAggregates, cloud.readGroups, signs.readAPI); err != nil {
		return nil, blame("the API database", err)
	}
	before, cells := n.knownCells(), map[string]*cell{}
	for _, c := range cloud.Cells {
		next, err := n.connect(ctx, c, before[c.UUID])
		if err != nil {
			return nil, err
		}
		cells[c.UUID] = next
	}
	var reading sync.WaitGroup
	for _, c := range cells {
		reading.Go(func() { n.readCell(ctx, c) })
	}
	reading.Wait()
	n.mu.Lock()
	n.cells = cells
	n.mu.Unlock()
	for uuid, old := range before {
		if cells[uuid] == nil || cells[uuid].db != old.db {
			_ = old.db.Close()
		}
	}
	for i, c := range cloud.Cells {
		cloud.Cells[i] = cells[c.UUID].Cell
		cloud.Fingerprint += " " + cells[c.UUID].fingerprint
		if err := cells[c.UUID].Away; errors.Is(err, ErrVersion) {
			return nil, err
		}
	}
	signs.serviceVersion = n.serviceVersion()
	cloud.Release = signs.release()
	return cloud, ctx.Err()
}

// connect returns a cell that is ready to be read. It keeps what it can of the last one, which may be nil.
func (n *Nova) connect(ctx context.Context, c Cell, last *cell) (*cell, error) {
	connection, err := n.mapped(ctx, c, "cell_databases", "database_connection", novaconf.Section(n.conf, "database")("connection"))
	if err != nil {
		return nil, err
	}
	next := new(cell)
	if last != nil {
		*next = *last
	}
	next.UUID = c.UUID
	next.Name = c.Name
	next.Disabled = c.Disabled
	if next.db == nil || next.connection != connection {
		next.db, err = open(connection)
		if err != nil {
			return nil, config.Mistakef("the database of %s: %w", c, err)
		}
		next.connection = connection
	}
	return next, nil
}

func (n *Nova) readCell(ctx context.Context, c *cell) {
	fresh := *c
	err := n.snapshot(ctx, c.db, fresh.readServices, fresh.readNodes, fresh.readInstances, fresh.readMigrations)
	if err == nil {
		*c = fresh
	} else {
		c.fingerprint = "away"
	}
	c.Away = blame("the database of "+c.String(), err)
}

// These sums change when an operator changes which hosts may take what. They are cheap enough to ask before every decision.
const (
	apiFingerprint = `SELECT CONCAT_WS('/',
		(SELECT COALESCE(SUM(CRC32(CONCAT_WS(' ', aggregate_id, host))), 0) FROM aggregate_hosts),
		(SELECT COALESCE(SUM(CRC32(CONCAT_WS(' ', aggregate_id, m.key, value))), 0) FROM aggregate_metadata m),
		(SELECT COALESCE(SUM(CRC32(CONCAT_WS(' ', uuid, disabled))), 0) FROM cell_mappings))`
	cellFingerprint = `SELECT COALESCE(SUM(CRC32(CONCAT_WS(' ', host, disabled, forced_down))), 0)
		FROM services WHERE deleted = 0 AND (disabled OR forced_down)`
)

// Fingerprint differs from the last reading's if an aggregate, a cell or a
// service has been changed since, or if a database has stopped answering.
func (n *Nova) Fingerprint(ctx context.Context) string {
	cells := n.knownCells()
	parts := make([]string, 1+len(cells))
	ask := func(db *sql.DB, query string, part *string) {
		if each(ctx, db, query, nil, []any{part}, func() {}) != nil {
			*part = "unknown"
		}
	}
	var asking sync.WaitGroup
	for i, uuid := range slices.Sorted(maps.Keys(cells)) {
		parts[1+i] = "away"
		if cells[uuid].Away == nil {
			asking.Go(func() { ask(cells[uuid].db, cellFingerprint, &parts[1+i]) })
		}
	}
	ask(n.api, apiFingerprint, &parts[0])
	asking.Wait()
	return strings.Join(parts, " ")
}

func (cloud *Cloud) readCells(ctx context.Context, db querier) error {
	var c Cell
	var host string
	err := each(ctx, db, apiFingerprint+", UTC_TIMESTAMP(6)", nil, []any{&cloud.Fingerprint, &cloud.At}, func() {})
	if err != nil {
		return err
	}
	err = each(ctx, db, "SELECT uuid, COALESCE(name, ''), COALESCE(disabled, 0) FROM cell_mappings WHERE uuid <> ? ORDER BY uuid",
		[]any{cell0}, []any{&c.UUID, &c.Name, &c.Disabled}, func() { cloud.Cells = append(cloud.Cells, c) })
	if err != nil {
		return err
	}
	return each(ctx, db, "SELECT host FROM host_mappings", nil, []any{&host}, func() { cloud.Mapped[host] = true })
}

func (cloud *Cloud) readAggregates(ctx context.Context, db querier) error {
	var id int64
	var key, value string
	byID := map[int64]*messages.Aggregate{}
	err := each(ctx, db, "SELECT id, COALESCE(name, uuid) FROM aggregates", nil, []any{&id, &value}, func() {
		byID[id] = &messages.Aggregate{Name: value, Hosts: []string{}, Metadata: map[string]string{}}
	})
	if err != nil {
		return err
	}
	err = each(ctx, db, "SELECT aggregate_id, host FROM aggregate_hosts", nil, []any{&id, &value}, func() {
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
		cloud.Aggregates = append(cloud.Aggregates, *a)
	}
	slices.SortFunc(cloud.Aggregates, func(a, b messages.Aggregate) int { return strings.Compare(a.Name, b.Name) })
	return err
}

func (cloud *Cloud) readGroups(ctx context.Context, db querier) error {
	var instance, uuid, policy, rules string
	groups := map[string]*messages.InstanceGroup{}
	return each(ctx, db, `SELECT m.instance_uuid, g.uuid, p.policy, COALESCE(p.rules, '') FROM instance_group_member m
		JOIN instance_groups g ON g.id = m.group_id JOIN instance_group_policy p ON p.group_id = g.id`,
		nil, []any{&instance, &uuid, &policy, &rules}, func() {
			if groups[uuid] == nil {
				var rule map[string]any
				_ = objects.Read(rules, &rule) // a group whose rules cannot be read has the default
				groups[uuid] = objects.NewGroup(uuid, messages.Policy(policy), fmt.Sprint(rule["max_server_per_host"]))
			}
			cloud.Groups[instance] = groups[uuid]
		})
}

// Flavor is a flavor in the shape of the compute API's answers.
type Flavor struct {
	ID         string            `json:"id"`
	Name       string            `json:"name"`
	VCPUs      int64             `json:"vcpus"`
	RAM        int64             `json:"ram"`
	Disk       int64             `json:"disk"`
	Ephemeral  int64             `json:"OS-FLV-EXT-DATA:ephemeral"`
	Swap       int64             `json:"swap"`
	ExtraSpecs map[string]string `json:"extra_specs"`
}

// Flavors reads all flavors, in order of name.
func (n *Nova) Flavors(ctx context.Context) (flavors []Flavor, err error) {
	var f Flavor
	var key, value string
	err = each(ctx, n.api, `SELECT flavorid, name, vcpus, memory_mb, COALESCE(root_gb, 0), COALESCE(ephemeral_gb, 0), swap,
		COALESCE(s.key, ''), COALESCE(s.value, '') FROM flavors f LEFT JOIN flavor_extra_specs s ON s.flavor_id = f.id ORDER BY name`,
		nil, []any{&f.ID, &f.Name, &f.VCPUs, &f.RAM, &f.Disk, &f.Ephemeral, &f.Swap, &key, &value}, func() {
			if len(flavors) == 0 || flavors[len(flavors)-1].ID != f.ID {
				f.ExtraSpecs = map[string]string{}
				flavors = append(flavors, f)
			}
			if key != "" {
				f.ExtraSpecs[key] = value
			}
		})
	return flavors, blame("the API database", err)
}
