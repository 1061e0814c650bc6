package commands

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
)

const module = "github.com/novasched/novasched"

// version is set by docs/deploy/dist.sh, through the linker.
var version string

// build is what version prints.
type build struct {
	Version    string `json:"version"`
	NATSServer string `json:"nats_server"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
}

func thisBuild() build {
	b := build{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if b.Version == "" {
		b.Version = versionOf(module)
	}
	b.NATSServer = versionOf("github.com/nats-io/nats-server/v2")
	return b
}

// versionOf looks among the dependencies too, where novasched is in a program with plug-ins of its own.
func versionOf(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == path && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "v0.0.0-devel"
}

func versionCommand() *cobra.Command {
	var format terminal.Format
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  novasched version\n  novasched version --format json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			b := thisBuild()
			if format.JSON {
				return terminal.WriteJSON(command.OutOrStdout(), b)
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), "novasched %s (nats-server %s, %s, %s)\n", b.Version, b.NATSServer, b.Go, b.Platform)
			return err
		},
	}
	format.Bind(command)
	return command
}
