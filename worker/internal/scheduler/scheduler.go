// Package scheduler turns one request into one decision: narrow, filter,
// weigh, choose, explain. It finds the best nodes through an index, and keeps
// the plain scan for explanations and as the index's twin in tests.
package scheduler

import (
	"errors"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/scheduler/index"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
	"github.com/novasched/novasched/worker/internal/spec"
)

// Scheduler decides on one host_state_map by one configuration. Like the map,
// it is not safe for concurrent use.
type Scheduler struct {
	fleet    *state.HostStateMap
	specs    *spec.Builder
	catalog  *catalog
	enabled  *chain
	weighers []*rules.Weigher
	index    *index.Index // nil: always scan
	names    names
	// Each request reuses these.
	prepared rules.Prepared
	attempt  attempt

	subsetSize    int
	shuffle       bool
	maxAlternates int
	claimTTL      time.Duration
	defaultZone   string
	downTime      time.Duration
	meter         *Meter
}

// New prepares the configured plug-ins. Several schedulers may share a map.
func New(settings plugin.Settings, fleet *state.HostStateMap) (*Scheduler, error) {
	const most = 1 << 24
	plugins, err := options.NewCatalog(settings)
	if err != nil {
		return nil, err
	}
	specs, specErr := spec.New(settings)
	scales, required, weigherErr := newWeighers(settings, plugins.Weighers)
	catalog := newCatalog(settings, plugins.Filters, required)
	enabled, filterErr := catalog.chain(settings.List(options.EnabledFilters))
	if err := errors.Join(specErr, weigherErr, filterErr); err != nil {
		return nil, err
	}
	for _, w := range scales {
		catalog.weigherHints = append(catalog.weigherHints, w.Hints...)
	}
	return &Scheduler{
		fleet: fleet, specs: specs, catalog: catalog, enabled: enabled, weighers: scales,
		index:         index.New(fleet, scales, settings.DownTime()),
		subsetSize:    int(min(max(1, settings.Int(options.HostSubsetSize)), most)),
		shuffle:       settings.Bool(options.ShuffleBest),
		maxAlternates: int(min(max(0, settings.Int(options.MaxAttempts)-1), most)),
		claimTTL:      settings.Seconds(options.ClaimTTL),
		defaultZone:   settings.DefaultZone(),
		downTime:      settings.DownTime(),
		meter:         NewMeter(settings),
	}, nil
}

// Close stops following the map.
func (s *Scheduler) Close() {
	if s.index != nil {
		s.index.Close()
		s.index = nil
	}
}
