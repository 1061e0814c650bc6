package bridge

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/spec"
)

const (
	numaFilter = "NUMATopologyFilter"
	pciFilter  = "PciPassthroughFilter"
)

// rules is what the bridge needs to know of its worker's settings. It is safe for concurrent use.
type rules struct {
	settings plugin.Settings
	// since is when the bridge got them.
	since   time.Time
	enabled []string
	// hints holds those that an enabled filter or weigher reads.
	hints map[string]bool

	mu    sync.Mutex
	specs *spec.Builder
}

// Configure gives the bridge its worker's settings. Call it before the first job, and again whenever they change.
func (b *Bridge) Configure(settings plugin.Settings) error {
	specs, err := spec.New(settings)
	if err != nil {
		return err
	}
	catalog, err := options.NewCatalog(settings)
	if err != nil {
		return err
	}
	r := &rules{settings: settings, since: time.Now(), specs: specs, enabled: settings.List(options.EnabledFilters), hints: map[string]bool{}}
	var hints []string
	for _, f := range catalog.Filters {
		if r.enables(f.Name) || slices.ContainsFunc(f.Aliases, r.enables) {
			hints = append(hints, f.Hints...)
		}
	}
	weighers := settings.List(options.WeightClasses)
	for _, w := range catalog.Weighers {
		if slices.Contains(weighers, options.AllWeighers) || slices.Contains(weighers, w.Name) {
			hints = append(hints, w.Hints...)
		}
	}
	for _, hint := range hints {
		r.hints[hint] = true
	}
	b.rules.Store(r)
	return nil
}

func (r *rules) enables(filter string) bool { return slices.Contains(r.enabled, filter) }

// build says what a request takes of a node, just as the worker counts it, but without its requested resources.
func (r *rules) build(request messages.Request) (*plugin.RequestSpec, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	request.RequestedResources = nil
	built, err := r.specs.Build(&request)
	if err != nil {
		return nil, unsupported("%v", err)
	}
	return built, nil
}

func amountsOf(built *plugin.RequestSpec) map[string]int64 {
	amounts := map[string]int64{}
	for _, amount := range built.Demand {
		amounts[amount.Class] = amount.N
	}
	return amounts
}

// encryptionTraits lists the traits that name a model of memory encryption. From Nova 32 on, each
// model's slots are on a provider of their own, so Placement must be asked for the trait too.
func encryptionTraits(built *plugin.RequestSpec) []string {
	return slices.DeleteFunc(slices.Clone(built.RequiredTraits), func(trait string) bool {
		return !strings.HasPrefix(trait, "HW_CPU_X86_AMD_SEV") && trait != "HW_CPU_X86_INTEL_TDX"
	})
}
