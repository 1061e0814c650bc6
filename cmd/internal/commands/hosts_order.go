package commands

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/view"
)

// order is the value of --sort.
type order string

// measures gives what each column is sorted by, from the greatest down. Nodes that tie stay in order of name.
var measures = map[string]func(*messages.HostRow) float64{
	"name":    func(*messages.HostRow) float64 { return 0 },
	"state":   func(row *messages.HostRow) float64 { return float64(view.StatusOf(row)) },
	"vcpus":   shareOf(state.VCPU),
	"pcpus":   shareOf(state.PCPU),
	"ram":     shareOf(state.MemoryMB),
	"disk":    shareOf(state.DiskGB),
	"vms":     func(row *messages.HostRow) float64 { return float64(row.NumInstances) },
	"pending": func(row *messages.HostRow) float64 { return float64(row.PendingClaims) },
}

func shareOf(class string) func(*messages.HostRow) float64 {
	return func(row *messages.HostRow) float64 { return view.Share(view.Resources(row)[class]) }
}

func orderNames() string { return strings.Join(slices.Sorted(maps.Keys(measures)), ", ") }

func (o *order) Set(value string) error {
	value = strings.ToLower(value)
	if measures[strings.TrimPrefix(value, "-")] == nil {
		return errors.New("must be one of " + orderNames())
	}
	*o = order(value)
	return nil
}

func (o *order) String() string { return string(*o) }
func (*order) Type() string     { return "column" }

func (o *order) sort(rows []messages.HostRow) {
	name, reversed := strings.CutPrefix(string(*o), "-")
	if measure := measures[name]; measure != nil {
		slices.SortStableFunc(rows, func(a, b messages.HostRow) int { return cmp.Compare(measure(&b), measure(&a)) })
	}
	if reversed {
		slices.Reverse(rows)
	}
}
