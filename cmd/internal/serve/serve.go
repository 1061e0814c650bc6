package serve

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/connect"
	"github.com/novasched/novasched/cmd/internal/settings"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker"
)

type serveFlags struct {
	settings settings.Flags
	nats     connect.Flags
	embedded embeddedFlags
	log      logFlags
	http     string
}

func serveCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a scheduler worker",
		Long: `Run a scheduler worker until SIGTERM or Ctrl-C, and then answer what is in flight.

The worker brings its own NATS server, unless --nats or NATS_URL names yours.
That server requires of its clients any --token, or --user and --password.
Any number of workers on one NATS server or cluster act as one scheduler.`,
		Example: `  novasched serve
  novasched serve --config /etc/nova/nova.conf --data /var/lib/novasched --http 127.0.0.1:9464
  novasched serve --listen 0.0.0.0:4222 --nats-config /etc/novasched/nats.conf
  novasched serve --nats tls://n1:4222,tls://n2:4222,tls://n3:4222 --creds worker.creds`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	command.Flags().SortFlags = false
	f.settings.Bind(command)
	f.embedded.bind(command)
	command.Flags().StringVar(&f.http, "http", "", "serve /metrics, /healthz and /readyz on this `HOST:PORT`")
	f.log.bind(command)
	f.nats.Bind(command)
	command.Flag("inbox-prefix").Hidden = true // a worker has inboxes of its own
	command.Flag("nats").Usage = "join the NATS servers at these `URL`s, separated by commas, instead of embedding one [$NATS_URL]"
	return command
}

func (f *serveFlags) run(command *cobra.Command) error {
	o, err := f.workerOptions(command)
	if err != nil {
		return err
	}
	ready := make(chan struct{})
	go paceHeap(command.Context(), ready)
	embed, err := wantsEmbedded(command, f.nats.Given())
	if err != nil {
		return err
	}
	if embed {
		server, err := f.embedded.start(o)
		if err != nil {
			return err
		}
		defer server.Stop()
		o.URL, o.NATS = server.URL(), append(o.NATS, server.ClientOptions()...)
	} else {
		o.Logger.Info("joining NATS", "servers", f.nats.Servers())
	}
	w, err := worker.Start(o)
	if err != nil {
		return cli.Usagef("%w", err)
	}
	go func() {
		_ = w.WaitReady(command.Context()) // work reports a failure
		close(ready)
	}()
	return connect.Advise(f.work(command.Context(), w, o.Logger))
}

// workerOptions finds the mistakes in flags and settings, before anything listens.
func (f *serveFlags) workerOptions(command *cobra.Command) (o worker.Options, err error) {
	o.URL, o.Version = f.nats.URL(), thisBuild().Version
	if o.Logger, err = f.log.logger(command.ErrOrStderr()); err != nil {
		return o, err
	}
	if err = checkHTTPAddress(f.http); err != nil {
		return o, err
	}
	if o.Settings, err = f.loadSettings(command, o.Logger); err != nil {
		return o, err
	}
	o.NATS, err = f.nats.Options()
	return o, err
}

// loadSettings logs the warnings, so that a JSON log holds nothing but JSON.
func (f *serveFlags) loadSettings(command *cobra.Command, log *slog.Logger) (plugin.Settings, error) {
	if command.Flag("subject-prefix").Changed {
		if err := command.Flags().Set("set", "novasched.subject_prefix="+string(f.nats.Prefix())); err != nil {
			return nil, err
		}
	}
	f.settings.Logger = log
	return f.settings.Load(command)
}

// work returns once the worker has failed, or has stopped because the context ended.
func (f *serveFlags) work(ctx context.Context, w *worker.Worker, log *slog.Logger) error {
	if f.http != "" {
		server, err := serveHTTP(f.http, w.Handler(), log)
		if err != nil {
			return errors.Join(err, w.Stop())
		}
		defer func() { _ = server.Close() }()
	}
	select {
	case <-ctx.Done():
		log.Info("stopping: answering what is in flight")
	case <-w.Done():
	}
	return w.Stop()
}
