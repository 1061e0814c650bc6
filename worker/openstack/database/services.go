package database

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Service is a host's nova-compute service.
type Service struct {
	Disabled, ForcedDown bool
	DisabledReason       string
	// Silent says that it has not reported for longer than service_down_time.
	Silent bool
}

// isSilent is the SQL for Service.Silent.
func isSilent(downTime time.Duration) string {
	return fmt.Sprintf("COALESCE(ABS(TIMESTAMPDIFF(SECOND, COALESCE(last_seen_up, created_at), UTC_TIMESTAMP())) > %g, TRUE)", downTime.Seconds())
}

// notAScheduler leaves out a scheduler's row, since a bridge takes its version from the others.
const notAScheduler = "deleted = 0 AND `binary` <> 'nova-scheduler'"

// followServices reads the services that have changed. A heartbeat is a change only if it ends a silence.
func (c *cell) followServices(ctx context.Context, db querier, downTime time.Duration, changes *Changes) error {
	services := table{
		name: "services", key: "host", where: notAScheduler + " AND host IS NOT NULL",
		columns: "disabled, forced_down, disabled_reason, version, " + isSilent(downTime),
	}
	hosts, err := services.changed(ctx, db, &c.serviceSums)
	if err != nil || len(hosts) == 0 {
		return err
	}
	changes.Hosts = append(changes.Hosts, hosts...)
	changes.services = true
	found, err := readServices(ctx, db, downTime, hosts)
	if err != nil {
		return err
	}
	all := make(map[string]Service, len(c.Services))
	maps.Copy(all, c.Services)
	for _, host := range hosts {
		delete(all, host)
	}
	maps.Copy(all, found)
	c.Services = all
	return each(ctx, db, "SELECT COALESCE(MAX(version), 0) FROM services WHERE "+notAScheduler, nil, []any{&c.serviceVersion}, func() {})
}

func readServices(ctx context.Context, db querier, downTime time.Duration, hosts []string) (map[string]Service, error) {
	var host string
	var s Service
	found := map[string]Service{}
	return found, eachOf(ctx, db, `SELECT host, COALESCE(disabled, 0), COALESCE(forced_down, 0), COALESCE(disabled_reason, ''), `+isSilent(downTime)+`
		FROM services s WHERE deleted = 0 AND s.binary = 'nova-compute' AND host IN (?)`,
		hosts, []any{&host, &s.Disabled, &s.ForcedDown, &s.DisabledReason, &s.Silent}, func() { found[host] = s })
}

// hasSameServices says whether the services of those hosts that are the cell's are as they were last read.
func (c *cell) hasSameServices(ctx context.Context, downTime time.Duration, hosts []string) bool {
	known := map[string]Service{}
	for _, host := range hosts {
		if s, isOwn := c.Services[host]; isOwn {
			known[host] = s
		}
	}
	found, err := readServices(ctx, c.db, downTime, slices.Collect(maps.Keys(known)))
	return err == nil && maps.Equal(known, found)
}
