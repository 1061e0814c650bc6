//go:build openstack

package openstack

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// These tests change Nova's databases by SQL, as only that can give a row a wrong time or remove it without a trace.
// They use hosts of their own, which no compute service looks after.

// countedDatabases counts the full readings.
type countedDatabases struct {
	*database.Nova
	full int
}

func (d *countedDatabases) Read(ctx context.Context) (*database.Cloud, error) {
	d.full++
	return d.Nova.Read(ctx)
}

// follower is a mirror of the lab, with a deployment of its own.
type follower struct {
	*mirror.Mirror
	databases *countedDatabases
}

func (c cloud) newFollower() follower {
	conf, err := config.ReadNova([]string{c.Conf}, nil)
	c.expect("the configuration", err, nil)
	nova, err := database.Open(conf, nil)
	c.expect("the databases", err, nil)
	c.Cleanup(nova.Close)
	session, err := keystone.FromSection(conf, "placement")
	c.expect("the account", err, nil)
	f := follower{databases: &countedDatabases{Nova: nova}}
	f.Mirror = mirror.New(mirror.Options{
		Cloud:  mirror.Cloud{Databases: f.databases, Placement: placement.New(session), DownTime: time.Minute, KnowsHint: func(string) bool { return true }},
		Client: client.New(harness.Connect(c.T, harness.Serve(c.T).URL)), Log: slog.New(slog.DiscardHandler),
	})
	c.expect("the first reading", f.CatchUp(c.Context(), time.Now()), nil)
	return f
}

// picture is all that a follower and its deployment hold of the test's hosts, a line for each thing.
func (c cloud) picture(f follower) string {
	var lines []string
	add := func(thing any, err error) {
		c.expect("listing", err, nil)
		if line, _ := json.Marshal(thing); strings.Contains(string(line), "shade-") {
			lines = append(lines, string(line))
		}
	}
	for row, err := range f.Client.Hosts(c.Context(), messages.Query{Detail: true}) {
		row.Up = false // a deployment learns of a silence only when the heartbeats have lapsed
		add(row, err)
	}
	for row, err := range f.Client.Instances(c.Context(), messages.InstancesQuery{}) {
		// The report of a busy instance does not replace what was described before.
		if row.State == messages.StateBusy {
			add([]any{row.InstanceUUID, row.Host, row.State}, err)
		} else {
			add(row, err)
		}
	}
	for aggregate, err := range f.Client.Aggregates(c.Context(), messages.AggregatesQuery{}) {
		add(aggregate, err)
	}
	for _, node := range f.View().Nodes {
		add([]any{node.Target, node.Service, len(node.Tree)}, nil)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// addShade makes a host in the first cell.
func (c cloud) addShade(host string) (provider string) {
	provider = c.provider(host, "", "MEMORY_MB", 4096, "CUSTOM_SHADE")
	c.sql(fmt.Sprintf(`INSERT INTO nova.services (deleted, uuid, host, `+"`binary`"+`, topic, report_count, disabled, forced_down, version, last_seen_up)
		SELECT 0, UUID(), '%[1]s', 'nova-compute', 'compute', 0, 0, 0, MAX(version), UTC_TIMESTAMP() FROM nova.services;
		INSERT INTO nova.compute_nodes (deleted, uuid, host, hypervisor_hostname, hypervisor_type, hypervisor_version, cpu_info, vcpus, memory_mb, local_gb,
		vcpus_used, memory_mb_used, local_gb_used, free_disk_gb, ram_allocation_ratio, mapped, updated_at)
		VALUES (0, '%[2]s', '%[1]s', '%[1]s', 'fake', 1, '', 4, 4096, 10, 0, 0, 0, 10, 1, 1, '2020-01-01');
		INSERT INTO nova_api.host_mappings (cell_id, host) SELECT id, '%[1]s' FROM nova_api.cell_mappings WHERE name = 'cell1'`, host, provider))
	return provider
}

// newInstance is the SQL that puts an instance on shade-1, as if it had been made some seconds ago.
func newInstance(id string, age int) string {
	call, _ := NewCall(1)
	flavor, _ := json.Marshal(JSON{"cur": call.Spec()["flavor"]})
	return fmt.Sprintf(`INSERT INTO nova.instances (deleted, uuid, display_name, host, node, vm_state, vcpus, memory_mb, created_at)
		VALUES (0, '%[1]s', 'shade-vm', 'shade-1', 'shade-1', 'active', 1, 512, UTC_TIMESTAMP() - INTERVAL %[2]d SECOND);
		INSERT INTO nova.instance_extra (deleted, instance_uuid, flavor) VALUES (0, '%[1]s', '%[3]s');`, id, age, flavor)
}

const removeShades = `DELETE FROM nova.migrations WHERE source_compute LIKE 'shade-%';
	DELETE FROM nova.instance_extra WHERE instance_uuid LIKE 'shade-%'; DELETE FROM nova.instances WHERE uuid LIKE 'shade-%';
	DELETE FROM nova.compute_nodes WHERE host LIKE 'shade-%'; DELETE FROM nova.services WHERE host LIKE 'shade-%';
	DELETE FROM nova_api.host_mappings WHERE host LIKE 'shade-%'; UPDATE nova_api.cell_mappings SET disabled = 0;` + removeAggregate + removeGroup

const (
	removeAggregate = `DELETE FROM nova_api.aggregate_hosts WHERE aggregate_id = 9000; DELETE FROM nova_api.aggregate_metadata WHERE aggregate_id = 9000;
		DELETE FROM nova_api.aggregates WHERE id = 9000;`
	removeGroup = `DELETE FROM nova_api.instance_group_member WHERE group_id = 9000; DELETE FROM nova_api.instance_group_policy WHERE group_id = 9000;
		DELETE FROM nova_api.instance_groups WHERE id = 9000;`
)

// change is one kind of change to the databases.
type change struct {
	name, sql string
	// rulesOut says that the change may keep an instance off shade-1, and full that it takes a full reading.
	rulesOut, full bool
}

func changes() []change {
	update := func(id, set string) string {
		return fmt.Sprintf("UPDATE nova.instances SET %s WHERE uuid = '%s';", set, id)
	}
	remove := func(id string) string {
		return fmt.Sprintf("DELETE FROM nova.instance_extra WHERE instance_uuid = '%[1]s'; DELETE FROM nova.instances WHERE uuid = '%[1]s';", id)
	}
	const now, service = ", updated_at = UTC_TIMESTAMP()", "UPDATE nova.services SET "
	return []change{
		{name: "an instance is made", sql: newInstance("shade-a", 0)},
		{name: "it is stopped", sql: update("shade-a", "vm_state = 'stopped'"+now)},
		{name: "it is renamed within the same second", sql: update("shade-a", "display_name = 'shade-renamed'")},
		{name: "a slow clock or a late commit", sql: update("shade-old", "vm_state = 'paused', updated_at = UTC_TIMESTAMP() - INTERVAL 40 SECOND")},
		{name: "a fast clock", sql: update("shade-old", "vm_state = 'active', updated_at = UTC_TIMESTAMP() + INTERVAL 1 HOUR")},
		{name: "a right clock after the fast one", sql: update("shade-old", "task_state = 'migrating'"+now)},
		{name: "a migration begins", sql: `INSERT INTO nova.migrations (deleted, uuid, instance_uuid, status, source_compute, source_node, dest_compute, dest_node)
			VALUES (0, 'shade-move', 'shade-old', 'running', 'shade-1', 'shade-1', 'shade-2', 'shade-2')`},
		{name: "the instance moves", sql: update("shade-old", "host = 'shade-2', node = 'shade-2', task_state = NULL, vm_state = 'resized'"+now)},
		{name: "the migration ends", sql: "UPDATE nova.migrations SET status = 'confirmed' WHERE uuid = 'shade-move'"},
		{name: "the instance settles", sql: update("shade-old", "vm_state = 'active'"+now)},
		{name: "an instance that was long at rest moves", sql: update("shade-still", "host = 'shade-2', node = 'shade-2'"+now)},
		{name: "it is hidden", sql: update("shade-still", "hidden = 1"+now)},
		{name: "a deletion after a long task leaves no time", sql: update("shade-busy", "deleted = id, deleted_at = UTC_TIMESTAMP()")},
		{name: "an instance is archived", sql: remove("shade-a")},
		{name: "only its node tells of a deletion", sql: remove("shade-silent") + "UPDATE nova.compute_nodes SET stats = '{}' WHERE host = 'shade-1'"},
		{name: "a group is deleted", sql: removeGroup},
		{name: "a node changes at the same updated_at", sql: "UPDATE nova.compute_nodes SET cpu_allocation_ratio = 3 WHERE host = 'shade-1'"},
		{name: "a service is disabled", sql: service + "disabled = 1 WHERE host = 'shade-1'", rulesOut: true},
		{name: "two services swap", sql: service + "disabled = NOT disabled WHERE host LIKE 'shade-%'", rulesOut: true},
		{name: "another host is forced down", sql: service + "forced_down = 1 WHERE host = 'shade-2'"},
		{name: "a service falls silent", sql: service + "last_seen_up = '2020-01-01' WHERE host = 'shade-1'", rulesOut: true},
		{name: "it is back", sql: "", rulesOut: true},
		{name: "an aggregate is made", sql: `INSERT INTO nova_api.aggregates (id, uuid, name) VALUES (9000, UUID(), 'shade-zone');
			INSERT INTO nova_api.aggregate_hosts (aggregate_id, host) VALUES (9000, 'shade-2')`},
		{name: "it becomes a zone", sql: "INSERT INTO nova_api.aggregate_metadata VALUES (NULL, NULL, NULL, 9000, 'availability_zone', 'dusk')", rulesOut: true},
		{name: "its host is replaced", sql: "UPDATE nova_api.aggregate_hosts SET host = 'shade-1' WHERE aggregate_id = 9000", rulesOut: true},
		{name: "it is deleted", sql: removeAggregate, rulesOut: true},
		{name: "a cell is disabled", sql: "UPDATE nova_api.cell_mappings SET disabled = 1 WHERE name = 'cell1'; " +
			service + "disabled = 0 WHERE host = 'shade-2'", rulesOut: true, full: true},
		{name: "a host loses its mapping", sql: "DELETE FROM nova_api.host_mappings WHERE host = 'shade-2'", full: true},
		{name: "it is mapped again", sql: "INSERT INTO nova_api.host_mappings (cell_id, host) SELECT id, 'shade-2' FROM nova_api.cell_mappings WHERE name = 'cell1'"},
		{name: "a node is deleted", sql: "UPDATE nova.compute_nodes SET deleted = id WHERE host = 'shade-2'", full: true},
	}
}

// followsChanges holds a mirror that reads only what has changed to a new one, after each kind of change.
func followsChanges(c cloud) {
	const day, heartbeats = 86400, "UPDATE nova.services SET last_seen_up = UTC_TIMESTAMP() WHERE host LIKE 'shade-%';"
	c.Cleanup(func() { c.sql(removeShades) })
	provider := c.addShade("shade-1")
	c.addShade("shade-2")
	for _, id := range []string{"shade-old", "shade-still", "shade-busy", "shade-silent", "shade-member"} {
		c.sql(newInstance(id, day))
	}
	c.sql(`UPDATE nova.instances SET task_state = 'deleting' WHERE uuid = 'shade-busy';
		INSERT INTO nova_api.instance_groups (id, uuid) VALUES (9000, UUID());
		INSERT INTO nova_api.instance_group_policy (group_id, policy) VALUES (9000, 'affinity');
		INSERT INTO nova_api.instance_group_member (group_id, instance_uuid) VALUES (9000, 'shade-member')`)
	f := c.newFollower()
	last := c.picture(f)
	step := func(name string, full bool, change func()) {
		before := f.databases.full
		change()
		c.expect(name+": catching up", f.CatchUp(c.Context(), time.Now()), nil)
		c.run(name, func(c cloud) {
			got := c.picture(f)
			c.expect("the picture", "\n"+got, "\n"+c.picture(c.newFollower()))
			c.expect("whether it has changed, and took a full reading", []bool{got != last, f.databases.full > before}, []bool{true, full})
			last = got
		})
	}
	for _, change := range changes() {
		step(change.name, change.full, func() {
			c.sql(heartbeats + change.sql)
			c.expect(change.name+": whether shade-1 may still be chosen", f.StillHolds(c.Context(), f.View(), []string{"shade-1"}), !change.rulesOut)
		})
	}
	step("a host is added", false, func() { c.addShade("shade-3") })

	consumer := "/allocations/" + NewUUID()
	c.Cleanup(func() { c.api(Placement, "DELETE", consumer, nil) })
	readPlacement := func() { c.expect("reading Placement", f.ReadPlacement(c.Context(), false), nil) }
	step("an allocation is made", false, func() {
		c.api(Placement, "PUT", consumer, JSON{
			"allocations": JSON{provider: JSON{"resources": JSON{"MEMORY_MB": 512}}}, "project_id": "other", "user_id": "other", "consumer_generation": nil,
		})
		readPlacement()
	})
	step("it is freed with its instance", false, func() {
		c.api(Placement, "DELETE", consumer, nil)
		c.sql(heartbeats + "UPDATE nova.instances SET vm_state = 'deleted', updated_at = UTC_TIMESTAMP() WHERE uuid = 'shade-member'")
		c.expect("catching up", f.CatchUp(c.Context(), time.Now()), nil)
		readPlacement()
	})
}
