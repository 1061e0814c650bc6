package commands

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/web/console"
)

type consoleFlags struct {
	address string
	access  flags.Console
	source  flags.Source
}

func consoleCommand() *cobra.Command {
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
	command.Flags().StringVar(&f.address, "http", console.UsualAddress, "listen on this `HOST:PORT`")
	f.access.Bind(command)
	f.source.Bind(command)
	return command
}

func (f *consoleFlags) run(command *cobra.Command, _ []string) error {
	listener, err := console.Listen(f.address)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	// The access is checked first, since the source may take long to open.
	views := http.NewServeMux()
	handler, err := f.access.Access().Guard(views, f.address, listener.Addr())
	if err != nil {
		return terminal.Usagef("%w", err)
	}
	source, err := f.open(command)
	if err != nil {
		return err
	}
	views.Handle("/", console.New(source))
	fmt.Fprintf(command.OutOrStdout(), "The console is at %s until Ctrl-C.\n", console.URL(listener.Addr()))
	return console.Serve(command.Context(), listener, handler)
}

// open finds a bad file, address or password before anybody opens a browser.
func (f *consoleFlags) open(command *cobra.Command) (console.Source, error) {
	bar := terminal.NewProgress(command)
	defer bar.Clear()
	options, err := f.source.PlayOptions(command, bar)
	if err != nil {
		return nil, err
	}
	if f.source.Path != "" {
		return console.Load(command.Context(), f.source.Path, options)
	}
	source := console.Follow(command.Context(), console.Deployment{
		Prefix:  f.source.NATS.Prefix(),
		Domain:  f.source.NATS.Domain(),
		Connect: f.source.NATS.Connect,
		Options: fleet.Options{Settings: options.Settings, Amend: options.Amend},
	})
	return source, console.Check(command.Context(), source)
}
