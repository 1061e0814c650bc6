package console

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/fleet"
)

// UsualAddress is where the console listens unless it is told otherwise.
const UsualAddress = "127.0.0.1:8642"

// Connect opens a connection to NATS, which the console closes.
type Connect func(...nats.Option) (*nats.Conn, error)

// Handler returns the console of a worker in this process, and gets a connection from connect when it needs one. The server was asked
// to listen at one address, and is bound to another. If the console must stay off there, the error says why, and so does the handler.
func (a *Access) Handler(ctx context.Context, w *worker.Worker, domain string, connect Connect, asked string, bound net.Addr) (http.Handler, error) {
	live := &follower{ctx: ctx, journal: fleet.Journal{Prefix: w.Prefix(), Domain: domain}, dial: connect, requests: w.Requests}
	handler, err := a.guard(newConsole(live), asked, bound)
	if err != nil {
		handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "Off: "+err.Error()+".", http.StatusForbidden)
		})
	}
	return handler, err
}

// Serve serves a console until ctx ends.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// URL is where a browser on this machine finds a console.
func URL(bound net.Addr) string {
	if address, ok := bound.(*net.TCPAddr); ok && address.IP.IsUnspecified() {
		return fmt.Sprintf("http://localhost:%d/", address.Port)
	}
	return "http://" + bound.String() + "/"
}

type consoleFlags struct {
	address string
	access  Access
	source  flags.Source
}

// Commands returns this package's subcommands.
func Commands() []*cobra.Command {
	var f consoleFlags
	command := &cobra.Command{
		Use:   "console",
		Short: "Show a deployment or a file in the browser",
		Long: `Serve the read-only web console until Ctrl-C: the fleet, its decisions and why
they were made, dry runs, capacity and plans. It reads the journal, and needs no worker.`,
		Example: `  novasched console
  novasched console --nats tls://n1:4222 --creds operator.creds
  novasched console --fleet night.jsonl.gz --http 127.0.0.1:8000`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	command.Flags().StringVar(&f.address, "http", UsualAddress, "listen on this `HOST:PORT`")
	f.access.Bind(command)
	f.source.Bind(command)
	return []*cobra.Command{command}
}

func (f *consoleFlags) run(command *cobra.Command, _ []string) error {
	if _, _, err := net.SplitHostPort(f.address); err != nil {
		return terminal.Usagef("--http: must be HOST:PORT, not %q", f.address)
	}
	listener, err := net.Listen("tcp", f.address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --http", err)
	}
	defer func() { _ = listener.Close() }()
	views := http.NewServeMux()
	handler, err := f.access.guard(views, f.address, listener.Addr())
	if err != nil {
		return terminal.Usagef("%w", err)
	}
	s, err := f.open(command)
	if err != nil {
		return err
	}
	views.Handle("/", newConsole(s))
	fmt.Fprintf(command.OutOrStdout(), "The console is at %s until Ctrl-C.\n", URL(listener.Addr()))
	return Serve(command.Context(), listener, handler)
}

// open finds a bad file, address or password before anybody opens a browser.
func (f *consoleFlags) open(command *cobra.Command) (source, error) {
	bar := terminal.NewProgress(command)
	defer bar.Clear()
	options, err := f.source.PlayOptions(command, bar)
	if err != nil {
		return nil, err
	}
	if path := f.source.Path; path != "" {
		if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
			return nil, terminal.Usagef("--fleet needs a plain file, since the console reads it again for each explanation")
		}
		return loadFile(command.Context(), path, options)
	}
	options.Warn, options.Progress = nil, nil
	journal := fleet.Journal{Prefix: f.source.NATS.Prefix(), Domain: f.source.NATS.Domain()}
	live := &follower{ctx: command.Context(), journal: journal, dial: f.source.NATS.Connect, options: options}
	if _, err := live.open(command.Context(), 10*time.Second); err != nil && !errors.Is(err, errLoading) {
		return nil, err
	}
	return live, nil
}
