package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/novaconf"
	"github.com/novasched/novasched/worker/openstack/objects"
)

// cell0 holds the instances that found no host, and no hosts.
const cell0 = "00000000-0000-0000-0000-000000000000"

// Cloud is one reading of the databases. Nothing in it may be changed.
//
// A reading of some hosts has only their nodes, their instances and those instances' groups.
// All else is always that of the whole cloud, as the last call of Read or Changes found it.
type Cloud struct {
	// At is the API database's time as the reading began, so that several readers agree on which reading is newer.
	At time.Time
	// Version changes whenever a cell, an aggregate, a host's mapping or a service does.
	Version int
	// Release is Nova's major version, or 0 if nothing tells it yet.
	Release    int
	Cells      []Cell
	Aggregates []messages.Aggregate
	// AggregateUUIDs holds, by name, the uuid under which Placement knows each aggregate.
	AggregateUUIDs map[string]string
	// Mapped holds the hosts that Nova has discovered. It cannot build on any other.
	Mapped map[string]bool
	// Groups holds each instance's server group, without the members.
	Groups map[string]*messages.InstanceGroup
}

// Cell is a cell of Nova's, with its hosts and instances.
type Cell struct {
	UUID, Name string
	Disabled   bool
	// Away says why the cell could not be read. It then has no hosts or instances.
	Away       error
	Nodes      []Node
	Services   map[string]Service
	Instances  []Instance
	Migrations []Migration
}

func (c Cell) String() string { return "the cell " + cmp.Or(c.Name, c.UUID) }

// cell is a Cell without nodes and instances, and with what it takes to find out what has changed in it.
type cell struct {
	Cell
	db         *sql.DB
	connection string
	// serviceVersion is the highest of the cell's services.
	serviceVersion        int64
	serviceSums, nodeSums checksums
	// watched holds the instances that were changed lately or are in the middle of a change, by uuid.
	watched map[string]watchedInstance
	// lookedAt is the database's time at the last search for changes, or zero.
	lookedAt time.Time
}

// Read reads the whole cloud. A cell that does not answer is marked as away, and is no error.
func (n *Nova) Read(ctx context.Context) (*Cloud, error) {
	if _, err := n.look(ctx, n.outline.Load().forgotten()); err != nil {
		return nil, err
	}
	return n.read(ctx, selection{all: true})
}

// Release finds out Nova's major version. It is 0 if nothing tells it yet.
func (n *Nova) Release(ctx context.Context) (int, error) {
	_, err := n.Changes(ctx)
	return n.outline.Load().release(), err
}

// ReadHosts reads the nodes and the instances of some hosts, by indexes alone. It must follow a Read.
func (n *Nova) ReadHosts(ctx context.Context, hosts []string) (*Cloud, error) {
	return n.read(ctx, selection{keys: hosts})
}

func (n *Nova) read(ctx context.Context, hosts selection) (*Cloud, error) {
	last := n.outline.Load()
	cloud := &Cloud{
		Version: last.version, Release: last.release(), Aggregates: last.aggregates, AggregateUUIDs: last.aggregateUUIDs, Mapped: last.mapped,
		Cells: make([]Cell, len(last.cells)), Groups: map[string]*messages.InstanceGroup{},
	}
	if err := each(ctx, n.api, "SELECT UTC_TIMESTAMP(6)", nil, []any{&cloud.At}, func() {}); err != nil {
		return nil, blame("the API database", err)
	}
	next := *last
	next.cells = slices.Clone(last.cells)
	var reading sync.WaitGroup
	for i, c := range last.cells {
		reading.Go(func() {
			var err error
			cloud.Cells[i], err = n.readCell(ctx, c, hosts)
			if err != nil {
				next.cells[i] = c.away(err)
				cloud.Cells[i] = next.cells[i].Cell
			}
		})
	}
	reading.Wait()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err := next.unknownVersion(); err != nil {
		return nil, err
	}
	n.outline.Store(&next)
	return cloud, blame("the API database", cloud.readGroups(ctx, n.api, hosts.all))
}

func (n *Nova) readCell(ctx context.Context, c *cell, hosts selection) (Cell, error) {
	read := c.Cell
	answers := c.Away == nil
	if !answers || !hosts.all && len(hosts.keys) == 0 {
		return read, nil
	}
	err := n.snapshot(ctx, c.db, func(ctx context.Context, db querier) error {
		if err := read.readNodes(ctx, db, hosts); err != nil {
			return err
		}
		return read.readInstances(ctx, db, hosts)
	})
	return read, err
}

// away returns the cell as one that could not be read. Once it answers again, it is read from the start.
func (c *cell) away(cause error) *cell {
	next := c.forgotten()
	next.Away = blame("the database of "+c.String(), cause)
	return next
}

// forgotten returns the cell as if none of its hosts had ever been read.
func (c *cell) forgotten() *cell {
	return &cell{Cell: Cell{UUID: c.UUID, Name: c.Name, Disabled: c.Disabled}, db: c.db, connection: c.connection, serviceVersion: c.serviceVersion}
}

// unknownVersion returns the error of a cell whose schema is not known, if there is one.
func (o *outline) unknownVersion() error {
	for _, c := range o.cells {
		if errors.Is(c.Away, ErrVersion) {
			return c.Away
		}
	}
	return nil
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
		next = next.forgotten()
		next.db, err = open(connection)
		if err != nil {
			return nil, config.Mistakef("the database of %s: %w", c, err)
		}
		next.connection = connection
	}
	return next, nil
}

func (cloud *Cloud) readGroups(ctx context.Context, db querier, all bool) error {
	members := selection{all: all}
	if !all {
		for _, c := range cloud.Cells {
			for _, i := range c.Instances {
				members.keys = append(members.keys, i.UUID)
			}
		}
	}
	var instance, uuid, policy, rules string
	groups := map[string]*messages.InstanceGroup{}
	return members.each(ctx, db, `SELECT m.instance_uuid, g.uuid, p.policy, COALESCE(p.rules, '') FROM instance_group_member m
		JOIN instance_groups g ON g.id = m.group_id JOIN instance_group_policy p ON p.group_id = g.id WHERE TRUE`, "m.instance_uuid",
		[]any{&instance, &uuid, &policy, &rules}, func() {
			if groups[uuid] == nil {
				var rule map[string]any
				_ = objects.Read(rules, &rule) // a group whose rules cannot be read has the default
				groups[uuid] = objects.NewGroup(uuid, messages.Policy(policy), fmt.Sprint(rule["max_server_per_host"]))
			}
			cloud.Groups[instance] = groups[uuid]
		})
}
