package options

import (
	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/weighers"
	"github.com/novasched/novasched/worker/internal/expression"
)

// Catalog holds the plug-ins that one configuration can name: those that are
// compiled in, and then its own expressions. A replay holds several catalogs at once.
type Catalog struct {
	Filters  []filters.Filter
	Weighers []weighers.Weigher
}

// NewCatalog fails if an expression does not compile.
func NewCatalog(settings plugin.Settings) (Catalog, error) {
	ownFilters, ownWeighers, err := expression.Plugins(settings)
	return Catalog{Filters: append(filters.All(), ownFilters...), Weighers: append(weighers.All(), ownWeighers...)}, err
}

// OfExpressions lists the options of the filters and weighers that the settings define. Decisions depend on these too.
func OfExpressions(settings plugin.Settings) (all []plugin.Option) {
	for _, section := range expression.Sections(settings) {
		all = append(all, section.Options()...)
	}
	return all
}
