package admin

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

// Order names the column that nodes are sorted by, with - in front to reverse it. It is a flag's value.
type Order string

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

// OrderNames lists the columns.
func OrderNames() string { return strings.Join(slices.Sorted(maps.Keys(measures)), ", ") }

// Set reads a column's name.
func (o *Order) Set(value string) error {
	value = strings.ToLower(value)
	if measures[strings.TrimPrefix(value, "-")] == nil {
		return errors.New("must be one of " + OrderNames())
	}
	*o = Order(value)
	return nil
}

func (o *Order) String() string { return string(*o) }

// Type names the value in a command's help.
func (*Order) Type() string { return "column" }

func (o *Order) sort(rows []messages.HostRow) {
	name, reversed := strings.CutPrefix(string(*o), "-")
	if measure := measures[name]; measure != nil {
		slices.SortStableFunc(rows, func(a, b messages.HostRow) int { return cmp.Compare(measure(&b), measure(&a)) })
	}
	if reversed {
		slices.Reverse(rows)
	}
}
