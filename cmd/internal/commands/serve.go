package commands

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/web/console"
)

// WorkerFlags are those of serve. Another command that runs a worker binds them too.
type WorkerFlags struct {
	// Adjust, if set, may change the settings before the worker gets them, at the start and at each reload.
	Adjust func(plugin.Settings)
	// Ready, if set, must return nil too for /readyz to pass.
	Ready func() error

	settings flags.Settings
	nats     flags.Connection
	embedded embeddedFlags
	log      flags.Log
	http     string
	console  flags.Console
}

func serveCommand() *cobra.Command {
	var f WorkerFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a scheduler worker",
		Long: `Run a scheduler worker until SIGTERM or Ctrl-C, and then answer what is in flight.

The worker brings its own NATS server, unless --nats or NATS_URL names yours.
That server requires of its clients any --token, or --user and --password.
Without those it admits only this user and root. With --cluster, the same command
on three machines keeps three copies of the journal, and outlasts the loss of one.
Any number of workers on one NATS server or cluster act as one scheduler.
SIGHUP reads the settings again, and the users and certificates of --nats-config.`,
		Example: `  novasched serve
  novasched serve --config /etc/nova/nova.conf --data /var/lib/novasched --http 127.0.0.1:9464
  novasched serve --listen 0.0.0.0:4222 --nats-config /etc/novasched/nats.conf
  NOVASCHED_CLUSTER_TOKEN=... novasched serve --cluster ctl1:6222,ctl2:6222,ctl3:6222
  novasched serve --nats tls://n1:4222,tls://n2:4222,tls://n3:4222 --creds worker.creds`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.Run(command) },
	}
	f.Bind(command)
	return command
}

// Bind adds the flags to a command.
func (f *WorkerFlags) Bind(command *cobra.Command) {
	command.Flags().SortFlags = false
	f.settings.Bind(command)
	f.embedded.bind(command)
	command.Flags().StringVar(&f.http, "http", "", "serve the console, /metrics, /healthz and /readyz on this `HOST:PORT`")
	f.console.Bind(command)
	f.log.Bind(command)
	f.nats.Bind(command)
	command.Flag("allow-unauthenticated").Usage = "where no credentials are set, let everybody reach the embedded server, and every local user the console"
	command.Flag("inbox-prefix").Hidden = true // a worker has inboxes of its own
	command.Flag("nats").Usage = "join the NATS servers at these `URL`s, separated by commas, instead of embedding one [$NATS_URL]"
}

// Run serves until the command's context ends, or until the worker or a companion fails.
func (f *WorkerFlags) Run(command *cobra.Command, companions ...worker.Companion) error {
	o, err := f.workerOptions(command)
	if err != nil {
		return err
	}
	if o.Embedded == nil {
		o.Logger.Info("joining NATS", "servers", f.nats.Servers())
	}
	process := worker.Process{Options: o, HTTP: f.http, Console: f.consoleOf, Ready: f.Ready, Companions: companions}
	return flags.Advise(process.Run(command.Context()))
}

// workerOptions finds the mistakes in flags and settings, before anything listens.
func (f *WorkerFlags) workerOptions(command *cobra.Command) (o worker.Options, err error) {
	o.URL, o.Version = f.nats.URL(), thisBuild().Version
	o.Logger, err = f.log.Logger(command.ErrOrStderr())
	if err != nil {
		return o, err
	}
	if err := checkHTTPAddress(f.http); err != nil {
		return o, err
	}
	if err := f.prepareSettings(command, o.Logger); err != nil {
		return o, err
	}
	o.Settings, err = f.loadSettings(command)
	if err != nil {
		return o, err
	}
	o.Reread = func() (plugin.Settings, error) {
		if err := f.settings.Sources().CheckRereadable(); err != nil {
			return nil, err
		}
		return f.loadSettings(command)
	}
	o.NATS, err = f.nats.Options()
	if err != nil {
		return o, err
	}
	embed, err := wantsEmbedded(command, f.nats.Given())
	if embed {
		o.Embedded = &f.embedded.options
		o.Embedded.AllowUnauthenticated = f.console.Access().AllowUnauthenticated
	}
	return o, err
}

// checkHTTPAddress checks the value of an --http flag, which may be empty.
func checkHTTPAddress(address string) error {
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && address != "" {
		return terminal.Usagef("--http: must be HOST:PORT, with a port from 0 to 65535, not %q", address)
	}
	return nil
}

// consoleOf returns the console's handler. It follows the journal on a connection of its own, and only while it is open.
func (f *WorkerFlags) consoleOf(ctx context.Context, w *worker.Worker, bound net.Addr) http.Handler {
	source := console.Follow(ctx, console.Deployment{Prefix: w.Prefix(), Domain: w.Domain(), Connect: w.Connect, Requests: w.Requests})
	handler, err := f.console.Access().Guard(console.New(source), f.http, bound)
	if err != nil {
		w.Log().Info("the console is off", "cause", err)
		return console.Off(err)
	}
	w.Log().Info("serving the console", "url", console.URL(bound))
	return handler
}

// prepareSettings turns two flags into the options that they stand for, and has warnings logged, so that a JSON log holds nothing but JSON.
func (f *WorkerFlags) prepareSettings(command *cobra.Command, log *slog.Logger) error {
	for flag, option := range map[string]string{"subject-prefix": "subject_prefix", "js-domain": "jetstream_domain"} {
		if given := command.Flag(flag); given.Changed && given.Value.String() != "" {
			if err := command.Flags().Set("set", "novasched."+option+"="+given.Value.String()); err != nil {
				return err
			}
		}
	}
	f.settings.Logger = log
	return nil
}

func (f *WorkerFlags) loadSettings(command *cobra.Command) (plugin.Settings, error) {
	settings, err := f.settings.Load(command)
	if err == nil && f.Adjust != nil {
		f.Adjust(settings)
	}
	return settings, err
}
