package terminal

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/worker/view"
)

// Group returns a command that only holds others.
func Group(name, short string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short}
	command.AddCommand(children...)
	return command
}

// Takes is cobra.RangeArgs with an error that names the arguments.
func Takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", command.UseLine())
		}
		return nil
	}
}

// Optional returns argument i, or "" if it was left out.
func Optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// Warn prints warnings on standard error.
func Warn(command *cobra.Command, texts ...string) {
	for _, text := range texts {
		fmt.Fprintln(command.ErrOrStderr(), "warning:", view.Safe(text))
	}
}
