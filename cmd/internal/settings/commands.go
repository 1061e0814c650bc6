// Package settings holds the flags that give a command its settings, and the config command.
package settings

import "github.com/spf13/cobra"

// Commands returns this package's subcommands.
func Commands() []*cobra.Command {
	command := &cobra.Command{Use: "config", Short: "Check the configuration", Example: checkExample}
	command.AddCommand(checkCommand())
	return []*cobra.Command{command}
}
