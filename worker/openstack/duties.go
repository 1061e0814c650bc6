package openstack

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/novasched/novasched/worker/config"
)

// host is the name under which nova-scheduler would run here.
func (c *Cloud) host() string {
	own, _ := os.Hostname()
	return cmp.Or(c.section("DEFAULT")("host"), own)
}

// reportService keeps this host's nova-scheduler up in the list of compute services, for as long as calls are taken.
func (s *StandIn) reportService(ctx context.Context, log *slog.Logger) {
	defaults := s.cloud.section("DEFAULT")
	host := s.cloud.host()
	interval := defaults.Seconds("report_interval", 10*time.Second)
	var last time.Time
	duty := duty{log: log, what: "keep a nova-scheduler service up in compute service list", remedy: "INSERT and UPDATE on services"}
	every(ctx, min(interval, time.Second), func() bool {
		if s.broker.Ready() != nil || time.Since(last) < interval {
			return true
		}
		last = time.Now()
		return duty.goesOn(ctx, s.cloud.databases.ReportScheduler(ctx, host))
	})
}

// discoverHosts maps new compute hosts to their cells, if Nova's configuration leaves that to the scheduler.
func (s *StandIn) discoverHosts(ctx context.Context, log *slog.Logger) {
	interval := s.cloud.section("scheduler").Seconds("discover_hosts_in_cells_interval", 0)
	if interval == 0 {
		return
	}
	duty := duty{log: log, what: "discover hosts, so run nova-manage cell_v2 discover_hosts", remedy: "INSERT on host_mappings and UPDATE on compute_nodes"}
	every(ctx, interval, func() bool {
		hosts, err := s.cloud.databases.DiscoverHosts(ctx)
		for _, host := range hosts {
			log.Info("discovered a host", "host", host)
		}
		return duty.goesOn(ctx, err)
	})
}

// duty is work that a bridge can do without. It logs each cause of a failure once.
type duty struct {
	log          *slog.Logger
	what, remedy string
	lastCause    string
}

// goesOn is false after an error that only the operator can mend.
func (d *duty) goesOn(ctx context.Context, err error) bool {
	switch {
	case err == nil || ctx.Err() != nil:
		d.lastCause = ""
	case config.IsMistake(err):
		d.log.Warn("this bridge cannot "+d.what, "needs", d.remedy, "cause", err)
		return false
	case err.Error() != d.lastCause:
		d.lastCause = err.Error()
		d.log.Warn("for now, this bridge cannot "+d.what, "cause", err)
	}
	return true
}
