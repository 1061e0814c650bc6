// Package serve holds the commands serve and version.
package serve

import "github.com/spf13/cobra"

// Commands returns this package's subcommands.
func Commands() []*cobra.Command { return []*cobra.Command{serveCommand(), versionCommand()} }
