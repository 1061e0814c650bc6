package commands

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/novasched/novasched/cmd/internal/terminal"
)

// repeats holds every value that was given for the flags which keep only their last.
type repeats map[string]*noted

type noted struct {
	pflag.Value
	values []string
}

func (n *noted) Set(text string) error {
	if !slices.Contains(n.values, text) {
		n.values = append(n.values, text)
	}
	return n.Value.Set(text)
}

// GetSlice shows every value to code that looks for a list flag.
func (n *noted) GetSlice() []string { return n.values }

// noteRepeats watches the flags that the command has so far.
func noteRepeats(command *cobra.Command) repeats {
	all := repeats{}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if slices.Contains([]string{"string", "int64", "MB", "GB"}, flag.Value.Type()) {
			all[flag.Name] = &noted{Value: flag.Value}
			flag.Value = all[flag.Name]
		}
	})
	return all
}

func (r repeats) of(name string) []string { return slices.Clone(r[name].values) }

// refuseBut fails if any other flag has several values, of which all but one would go unanswered.
func (r repeats) refuseBut(allowed ...string) error {
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if values := r[name].values; len(values) > 1 && !slices.Contains(allowed, name) {
			return terminal.Usagef("--%s is given as %s, but one count takes one value", name, strings.Join(values, " and as "))
		}
	}
	return nil
}
