package service

import (
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/internal/options"
)

// CurrentSettings are those of the last Reload, or else those of the start.
func (s *Service) CurrentSettings() plugin.Settings { return *s.settings.Load() }

// Reload has every request that comes from now on decided by these settings, which must be
// valid. They must agree with those of the start in the options of options.Fixed.
func (s *Service) Reload(settings plugin.Settings) { s.settings.Store(&settings) }

// adoptSettings runs before each step of the core, and does nothing unless there has been a Reload.
func (ss *session) adoptSettings() error {
	wanted := ss.settings.Load()
	if wanted == ss.adopted {
		return nil
	}
	done, err := ss.core.Reconfigure(*wanted)
	if !done || err != nil {
		return err
	}
	ss.adopted = wanted
	ss.publisher.tracker.SetDownTime(wanted.DownTime())
	clear(ss.watch.warnedOf)
	if expiry := wanted.Seconds(options.NodeExpiry); expiry != ss.watch.nodeExpiry {
		ss.watch.nodeExpiry = expiry
		ss.watch.giveNodesTime(time.Now())
	}
	return nil
}
