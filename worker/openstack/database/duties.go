package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/novaconf"
)

// This file has the only statements that change a database. They do what nova-scheduler does beside scheduling.
// An account that may not run one gets a config.Mistakef.

// ReportScheduler marks the nova-scheduler service of a host as up, and registers it first if Nova does not know it.
// Only one goroutine may call it.
func (n *Nova) ReportScheduler(ctx context.Context, host string) error {
	if n.own == nil {
		connection := novaconf.Section(n.conf, "database")("connection")
		if connection == "" {
			return config.Mistakef("[database] connection is not set")
		}
		db, err := open(connection)
		if err != nil {
			return config.Mistakef("[database] connection: %w", err)
		}
		n.own = db
	}
	// The row gets the version of the cloud's other services. Beside a newer one, nova-scheduler would refuse to start.
	version := n.outline.Load().serviceVersion()
	found, err := change(ctx, n.own, `UPDATE services s SET report_count = report_count + 1, updated_at = UTC_TIMESTAMP(), last_seen_up = UTC_TIMESTAMP(),
		version = GREATEST(version, ?) WHERE deleted = 0 AND host = ? AND s.binary = 'nova-scheduler'`, version, host)
	if err == nil && !found {
		_, err = change(ctx, n.own, "INSERT INTO services (created_at, deleted, uuid, host, `binary`, topic, report_count, disabled, forced_down, version, last_seen_up) "+
			"VALUES (UTC_TIMESTAMP(), 0, UUID(), ?, 'nova-scheduler', 'scheduler', 0, 0, 0, ?, UTC_TIMESTAMP())", host, version)
	}
	return blame("the database of [database] connection", err)
}

// change runs a statement, and says whether it changed any row. A row that another scheduler has just inserted is no error.
func change(ctx context.Context, db *sql.DB, statement string, args ...any) (bool, error) {
	result, err := db.ExecContext(ctx, statement, args...)
	if hasNumber(err, duplicateKey) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// DiscoverHosts maps each new compute host to its cell, as nova-manage cell_v2 discover_hosts does, and returns those hosts.
func (n *Nova) DiscoverHosts(ctx context.Context) (mapped []string, err error) {
	// No cell has an empty uuid. This only finds out whether the account may map a host, long before there is one.
	if _, err := n.mapHost(ctx, "", ""); err != nil {
		return nil, blame("the API database", err)
	}
	for _, c := range n.knownCells() {
		hosts, cellErr := n.discoverIn(ctx, c)
		mapped = append(mapped, hosts...)
		err = errors.Join(err, blame("discovering in "+c.String(), cellErr))
	}
	return mapped, err
}

// mapHost says whether the host was new. One that is mapped already, to whichever cell, stays as it is.
func (n *Nova) mapHost(ctx context.Context, host, cellUUID string) (bool, error) {
	return change(ctx, n.api, `INSERT INTO host_mappings (created_at, cell_id, host) SELECT UTC_TIMESTAMP(), id, ? FROM cell_mappings
		WHERE uuid = ? AND NOT EXISTS (SELECT 1 FROM host_mappings WHERE host = ?)`, host, cellUUID, host)
}

func (n *Nova) discoverIn(ctx context.Context, c *cell) (mapped []string, err error) {
	var host string
	var hosts []string
	err = each(ctx, c.db, "SELECT DISTINCT host FROM compute_nodes WHERE deleted = 0 AND mapped < 1 AND host IS NOT NULL",
		nil, []any{&host}, func() { hosts = append(hosts, host) })
	if err != nil {
		return nil, err
	}
	for _, host := range hosts {
		isNew, err := n.mapHost(ctx, host, c.UUID)
		if isNew {
			mapped = append(mapped, host)
			_, err = change(ctx, c.db, "UPDATE compute_nodes SET mapped = 1 WHERE deleted = 0 AND host = ?", host)
		}
		if err != nil {
			return mapped, fmt.Errorf("the host %s: %w", host, err)
		}
	}
	return mapped, nil
}
