package filters

import (
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var traitsFilter = Filter{
	Name:   "TraitsFilter",
	Forced: true,
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		return withTraits(spec.RequiredTraits, spec.ForbiddenTraits), nil
	}),
}

func withTraits(required, forbidden []string) Check {
	if len(required)+len(forbidden) == 0 {
		return Check{}
	}
	return Check{
		Reads: ReadsKind,
		Key:   string(appendKey(appendKey(make([]byte, 0, 256), required...), forbidden...)),
		Cost:  lookupSteps * int64(len(required)+len(forbidden)),
		Passes: func(h *state.HostState) bool {
			lacks := func(trait string) bool { return !h.HasTrait(trait) }
			return !slices.ContainsFunc(required, lacks) && !slices.ContainsFunc(forbidden, h.HasTrait)
		},
		Reason: func(h *state.HostState) string {
			if lacking := slices.DeleteFunc(slices.Clone(required), h.HasTrait); len(lacking) > 0 {
				return "lacks the trait " + listed(lacking)
			}
			return "has the forbidden trait " + listed(slices.DeleteFunc(slices.Clone(forbidden), func(trait string) bool { return !h.HasTrait(trait) }))
		},
	}
}
