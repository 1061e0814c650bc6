package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/signal"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/worker/demo"
)

type demoFlags struct {
	options demo.Options
	access  flags.Console
}

func demoCommand() *cobra.Command {
	var f demoFlags
	command := &cobra.Command{
		Use:   "demo",
		Short: "Place and move instances on a simulated fleet",
		Long: `Start a NATS server, a worker and a simulated fleet in this process, place some
instances, reserve room, and drain a host. It needs no setup, and leaves nothing behind.`,
		Example: `  novasched demo
  novasched demo --stay
  novasched demo --http 127.0.0.1:8000`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	o := &f.options
	command.Flags().BoolVar(&o.Stay, "stay", false, "keep running, with a web console, for the other commands to try")
	command.Flags().StringVar(&o.Listen, "listen", "", "a loopback `HOST:PORT` for NATS (default: with --stay, 127.0.0.1:4222 if that is free; else any free port)")
	command.Flags().StringVar(&o.HTTP, "http", "", "serve the console on this `HOST:PORT`, and stay (default: 127.0.0.1:8642 if that is free; else any free port)")
	f.access.Bind(command)
	return command
}

func (f *demoFlags) run(command *cobra.Command, _ []string) error {
	// Neither a closed pipe nor a closed terminal may end the process before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGHUP)
	defer stop()
	f.options.Stay = f.options.Stay || f.options.HTTP != ""
	f.options.Access = f.access.Access()
	f.options.Logger = slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	// The scenes must reach the demo, and not the deployment that this shell is set up for.
	if err := flags.UnsetConnectionVariables(); err != nil {
		return err
	}
	running, err := demo.Start(ctx, f.options)
	if err != nil {
		return unlessInterrupted(ctx, err)
	}
	err = f.play(ctx, command.OutOrStdout(), running)
	return errors.Join(unlessInterrupted(ctx, err), running.Close())
}

// unlessInterrupted drops an error that only follows from Ctrl-C, or from a reader that has left.
func unlessInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.Is(err, syscall.EPIPE) {
		return nil //nolint:nilerr // being stopped is no failure
	}
	return err
}

func (f *demoFlags) play(ctx context.Context, out io.Writer, running *demo.Demo) error {
	fmt.Fprintf(out, "Started a NATS server, a worker, and %d simulated nodes in 3 zones.\n", running.Nodes)
	for _, s := range demoScenes {
		if err := s.play(ctx, out, running); err != nil {
			return err
		}
	}
	if !f.options.Stay {
		_, err := fmt.Fprintln(out, "\nRun 'novasched demo --stay' to keep this fleet and try commands yourself.")
		return err
	}
	fmt.Fprintf(out, "\nServing at %s until Ctrl-C.\nThe console is at %s\nNodes confirm their claims after %v. In another terminal, try:\n\n",
		running.URL, running.ConsoleURL, demo.BootTime)
	if running.URL != nats.DefaultURL {
		fmt.Fprintf(out, "  export NATS_URL=%s\n", running.URL)
	}
	for _, line := range demoSuggestions {
		fmt.Fprintln(out, "  novasched", line)
	}
	return running.Wait(ctx)
}
