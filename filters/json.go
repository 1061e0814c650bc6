package filters

import (
	"fmt"

	"github.com/novasched/novasched/filters/internal/attribute"
	"github.com/novasched/novasched/filters/internal/query"
	"github.com/novasched/novasched/filters/plugin"
)

var jsonFilter = Filter{
	Name:  "JsonFilter",
	Hints: []string{"query"},
	New: func(s plugin.Settings) (Prepare, error) {
		attributes := attribute.NewTable(s.Ratios())
		return func(spec *plugin.RequestSpec) (Check, error) {
			text, err := singleHint(spec, "query")
			if text == "" {
				return Check{}, err
			}
			q, err := query.Compile(text, attributes, spec.Budget)
			if err != nil {
				return Check{}, fmt.Errorf("scheduler_hints.query: %w", err)
			}
			return Check{Reads: readsOf(q.Stability), Key: text, Passes: q.Holds, Reason: q.Explain}, nil
		}, nil
	},
}
