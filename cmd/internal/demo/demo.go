// Package demo holds the command that runs a whole deployment, with a simulated fleet, in one process.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/demo/simulated"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/embedded"
	"github.com/novasched/novasched/worker/web/console"
)

const freePort = "127.0.0.1:0"

type demo struct {
	stay   bool
	listen string
	// console is its URL, with --stay.
	console string
}

// Commands returns this package's subcommands.
func Commands() []*cobra.Command { return []*cobra.Command{demoCommand()} }

func demoCommand() *cobra.Command {
	var d demo
	command := &cobra.Command{
		Use:   "demo",
		Short: "Place instances on a simulated fleet",
		Long: `Start a NATS server, a worker and a simulated fleet in this process, and place
some instances. It needs no setup, and leaves nothing behind.`,
		Example: `  novasched demo
  novasched demo --stay`,
		Args: cobra.NoArgs,
		RunE: d.run,
	}
	command.Flags().BoolVar(&d.stay, "stay", false, "keep running, with a web console, for the other commands to try")
	command.Flags().StringVar(&d.listen, "listen", "", "a loopback `HOST:PORT` (default: with --stay, 127.0.0.1:4222 if that is free; else any free port)")
	return command
}

func (d *demo) run(command *cobra.Command, _ []string) error {
	// Neither a closed pipe nor a closed terminal may end the process before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGHUP)
	defer stop()
	if err := d.deploy(ctx, command); !errors.Is(err, context.Canceled) && !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}

func (d *demo) deploy(ctx context.Context, command *cobra.Command) (err error) {
	data, err := os.MkdirTemp("", "novasched-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(data)) }()

	logger := slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	listen := d.address(strings.TrimPrefix(nats.DefaultURL, "nats://"))
	server, err := embedded.Start(embedded.Options{Listen: listen, DataDir: data, Logger: logger})
	if config.IsMistake(err) {
		return terminal.Usagef("--listen %s: the demo needs a loopback HOST:PORT, such as 127.0.0.1:4333", d.listen)
	} else if err != nil {
		return err
	}
	defer server.Stop()

	w, err := worker.Start(worker.Options{URL: server.URL(), NATS: server.ClientOptions(), Logger: logger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Stop()) }()
	if err := w.WaitReady(ctx); err != nil {
		return err
	}
	conn, err := nats.Connect(server.URL(), server.ClientOptions()...)
	if err != nil {
		return err
	}
	defer conn.Close()
	if d.stay {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		d.console, err = serveConsole(ctx, server, w)
		if err != nil {
			return err
		}
	}
	return d.play(ctx, command.OutOrStdout(), client.New(conn), server.URL())
}

// serveConsole serves until ctx ends, at the usual address if that is free, and returns its URL.
func serveConsole(ctx context.Context, server *embedded.Server, w *worker.Worker) (string, error) {
	listener, err := net.Listen("tcp", console.UsualAddress)
	if err != nil {
		listener, err = net.Listen("tcp", freePort)
		if err != nil {
			return "", err
		}
	}
	connect := func(...nats.Option) (*nats.Conn, error) { return nats.Connect(server.URL(), server.ClientOptions()...) }
	// On loopback the console is never off.
	source := console.Follow(ctx, console.Deployment{Prefix: w.Prefix(), Connect: connect})
	handler, _ := console.Access{}.Guard(console.New(source), "", listener.Addr())
	go console.Serve(ctx, listener, handler) //nolint:errcheck // the rest of the demo works without it
	return console.URL(listener.Addr()), nil
}

// address prefers the usual one, where the other commands look by default.
func (d *demo) address(usual string) string {
	if d.listen != "" || !d.stay {
		return cmp.Or(d.listen, freePort)
	}
	if probe, err := net.Listen("tcp", usual); err == nil && probe.Close() == nil {
		return usual
	}
	return freePort
}

func (d *demo) play(ctx context.Context, out io.Writer, c *client.Client, url string) error {
	fleet, err := simulated.Start(ctx, c)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Started a NATS server, a worker, and %d simulated nodes in 3 zones.\n", fleet.Size())
	for _, s := range scenes {
		if err := s.play(ctx, out, c); err != nil {
			return err
		}
	}
	if !d.stay {
		_, err := fmt.Fprintln(out, "\nRun 'novasched demo --stay' to keep this fleet and try commands yourself.")
		return err
	}
	fmt.Fprintf(out, "\nServing at %s until Ctrl-C.\nThe console is at %s\nNodes confirm their claims after %v. In another terminal, try:\n\n",
		url, d.console, simulated.BootTime)
	if url != nats.DefaultURL {
		fmt.Fprintf(out, "  export NATS_URL=%s\n", url)
	}
	for _, line := range suggestions {
		fmt.Fprintln(out, "  novasched", line)
	}
	return fleet.Run(ctx)
}
