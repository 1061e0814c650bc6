package service

import (
	"context"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/metrics"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// measurePatience is how long a scrape waits for the loop.
const measurePatience = time.Second

// checkedPerScrape is how many instances a scrape checks for being misplaced. No request is decided meanwhile.
const checkedPerScrape = 2000

// Measure reads the gauges. Those of the fleet are 0 while there is no state, and as they last were while the loop is stuck.
func (s *Service) Measure() metrics.Gauges {
	var g metrics.Gauges
	if ss := s.current.Load(); ss != nil {
		ctx, cancel := context.WithTimeout(ss.ctx, measurePatience)
		defer cancel()
		ss.inLoop(ctx, func() { ss.gauges.Store(new(ss.measure())) })
		if last := ss.gauges.Load(); last != nil && ss.ctx.Err() == nil {
			g = *last
		}
	}
	g.Ready, g.Queued = s.Ready() == nil, int(s.queued.Load())
	return g
}

// measure runs in the loop.
func (ss *session) measure() (g metrics.Gauges) {
	fleet := ss.core.Fleet()
	// An idle journal's clock stands still, but hosts go down all the same.
	downTime := ss.core.Settings.DownTime() - time.Since(ss.foldedAt)
	meter := scheduler.NewMeter(ss.core.Settings)
	// Each node of a storage pool shows the whole pool's disk, which must count once in a zone.
	type zonePool struct{ zone, pool string }
	counted := map[zonePool]bool{}
	for _, h := range fleet.Nodes() {
		inService := !h.Service().Disabled && h.Up(downTime)
		zone := meter.Zones(h)[0]
		for class, usage := range meter.Resources(h) {
			if !inService {
				// A zone whose hosts are all down shows 0, where a series that vanished would fire no alert.
				usage = messages.ResourceUsage{}
			}
			if pool := (zonePool{zone, h.Report().StoragePool}); inService && class == state.DiskGB && pool.pool != "" {
				if counted[pool] {
					continue
				}
				counted[pool] = true
			}
			g.AddStock(zone, class, usage)
		}
		switch {
		case h.Service().Disabled:
			g.HostsDisabled++
		case inService:
			g.HostsUp++
		default:
			g.HostsDown++
		}
	}
	g.Short = map[string]int64{}
	for _, reservation := range fleet.Reservations() {
		g.Short[reservation.Name] = reservation.Short()
	}
	misplaced := ss.misplaced.Advance(ss.core.Violations(), checkedPerScrape)
	g.InBrokenGroups, g.RuledOut = misplaced.Group, misplaced.Filter
	g.PendingClaims = fleet.PendingClaims()
	g.Seq = fleet.Seq()
	g.Lag = ss.feed.Wanted() - fleet.Seq()
	g.Decider = ss.core.Decider() == ss.core.ID
	return g
}
