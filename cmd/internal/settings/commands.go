// Package settings holds subcommands.
package settings

import "github.com/spf13/cobra"

// Commands returns this package's subcommands.
func Commands() []*cobra.Command { return nil }
