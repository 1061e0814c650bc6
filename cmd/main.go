// Package cmd is the novasched command. A program that registers filters or
// weighers of its own calls Main to get the whole of it.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/commands"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// Main runs the command line and exits: 0 when done, 1 when the work failed or
// was refused, 2 on bad usage or configuration.
func Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "novasched",
		Short: "Nova's filter scheduler as a NATS worker",
		Example: `  novasched demo
  novasched serve --config /etc/nova/nova.conf
  novasched schedule --vcpus 2 --ram 4096 --explain`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(commands.All()...)
	return root
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot()
	if slices.Equal(args, []string{"--version"}) {
		args = []string{"version"}
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	started := false
	noteStart(root, &started)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, terminal.ErrReported) {
		_, _ = fmt.Fprintln(root.ErrOrStderr(), "novasched:", view.SafeLines(err.Error()))
	}
	if !started {
		_, _ = fmt.Fprintf(root.ErrOrStderr(), "Try '%s --help'.\n", command.CommandPath())
	}
	if !started || config.IsMistake(err) || errors.Is(err, fleet.ErrSettings) {
		return 2
	}
	return 1
}

// noteStart tells the errors of cobra's own checks, which are all bad usage,
// from those of a command. It also makes an unknown subcommand an error.
func noteStart(command *cobra.Command, started *bool) {
	if work := command.RunE; work != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			*started = true
			return work(command, args)
		}
	} else if command.HasParent() && command.HasSubCommands() {
		command.Args = cobra.NoArgs
		command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	}
	for _, child := range command.Commands() {
		noteStart(child, started)
	}
}
