package filters

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var resourceFilter = Filter{
	Name:   "ResourceFilter",
	Forced: true,
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		var needs []state.Need
		for _, a := range spec.Demand {
			if a.Class != state.VCPU && a.Class != state.MemoryMB && a.Class != state.DiskGB {
				needs = append(needs, state.Need{Limit: state.Limit{Class: a.Class}, Amount: a.N})
			}
		}
		if needs == nil {
			return Check{}, nil
		}
		return withinMaxUnit(needing(needs), largestPieces(spec, needs)), nil
	}),
}

// largestPieces gives, for each class, the most that must come from one device, unless that is 1.
// Each request group may be served by another device, and what no group asks for is one more piece.
func largestPieces(spec *plugin.RequestSpec, needs []state.Need) (pieces []state.Amount) {
	if !slices.ContainsFunc(needs, func(need state.Need) bool { return need.Amount > 1 }) {
		return nil
	}
	largest, grouped := map[string]int64{}, map[string]int64{}
	add := func(class string, n int64) {
		largest[class] = max(largest[class], n)
		grouped[class] += n
	}
	for key, value := range spec.Flavor.ExtraSpecs {
		if scope, class, _ := strings.Cut(key, ":"); strings.HasPrefix(scope, "resources") {
			n, _ := strconv.ParseFloat(strings.TrimSpace(value), 64) // the demand was read from it
			add(class, int64(n))
		}
	}
	for _, group := range spec.RequestedResources {
		for class, n := range group.Resources {
			add(class, n)
		}
	}
	for _, need := range needs {
		class := need.Limit.Class
		if piece := min(need.Amount, max(largest[class], need.Amount-grouped[class])); piece > 1 {
			pieces = append(pieces, state.Amount{Class: class, N: piece})
		}
	}
	return pieces
}

// withinMaxUnit adds to a check that no piece is larger than its class's max_unit.
func withinMaxUnit(check Check, pieces []state.Amount) Check {
	if pieces == nil {
		return check
	}
	tooLarge := func(h *state.HostState) int {
		return slices.IndexFunc(pieces, func(piece state.Amount) bool {
			most := h.Report().Resources[piece.Class].MaxUnit
			return most > 0 && piece.N > most
		})
	}
	var key []byte
	for _, piece := range pieces {
		key = appendKey(key, piece.Class, strconv.FormatInt(piece.N, 10))
	}
	lacksRoom := check.Reason
	check.Reads = ReadsIdentity
	check.Key = string(key)
	check.Cost = lookupSteps * int64(len(pieces))
	check.Passes = func(h *state.HostState) bool { return tooLarge(h) < 0 }
	check.Reason = func(h *state.HostState) string {
		at := tooLarge(h)
		if at < 0 {
			return lacksRoom(h)
		}
		piece := pieces[at]
		return fmt.Sprintf("needs %d %s from one device, and its largest has %d", piece.N, piece.Class, h.Report().Resources[piece.Class].MaxUnit)
	}
	return check
}
