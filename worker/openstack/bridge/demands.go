package bridge

import (
	"sync"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/spec"
)

// Demands says what requests take of a node, just as a worker with the same
// settings counts it. It is safe for concurrent use.
type Demands struct {
	// EnabledFilters are the settings' enabled_filters, or the default ones.
	EnabledFilters []string

	mu    sync.Mutex
	specs *spec.Builder
}

// NewDemands reads the settings.
func NewDemands(settings plugin.Settings) (*Demands, error) {
	specs, err := spec.New(settings)
	return &Demands{EnabledFilters: settings.List(options.EnabledFilters), specs: specs}, err
}

// Of returns the amounts that one instance takes, by resource class. An error makes the request invalid.
func (d *Demands) Of(request *messages.Request) (map[string]int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	built, err := d.specs.Build(request)
	if err != nil {
		return nil, err
	}
	amounts := map[string]int64{}
	for _, amount := range built.Demand {
		amounts[amount.Class] = amount.N
	}
	return amounts, nil
}
