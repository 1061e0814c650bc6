// Package online holds the commands that call a running deployment, and the demo.
package online

import (
	"fmt"

	"github.com/spf13/cobra"
)

// Commands returns this package's subcommands.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		scheduleCommand(new(remote)), releaseCommand(), hostsCommand(new(remote)), claimsCommand(),
		aggregateCommand(), serviceCommand(), nodeCommand(), demoCommand(),
	}
}

func group(name, short string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short}
	command.AddCommand(children...)
	return command
}

// takes is cobra.RangeArgs with an error that names the arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", command.UseLine())
		}
		return nil
	}
}

// optional returns argument i, or "" if it was left out.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
