package commands

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/router"
)

type routeFlags struct {
	cells    []string
	timeout  time.Duration
	http     string
	settings flags.Settings
	log      flags.Log
	nats     flags.Connection
}

func routeCommand() *cobra.Command {
	var f routeFlags
	command := &cobra.Command{
		Use:   "route",
		Short: "Serve several cells as one scheduler",
		Long: `Serve the scheduler's subjects for several cells, until SIGTERM or Ctrl-C. A cell is a deployment with its
own subject prefix, workers and nodes, and holds whole availability zones.

A request goes to the cell that it names, else to its zone's, else to that of default_schedule_zone,
which is the only setting that the router uses. Listings are merged, and changes reach the cell that
has the host or the instance. Server groups, moves and request ids hold across cells. Run several routers,
all with the same flags.`,
		Example: `  novasched serve --nats nats://n1:4222 --subject-prefix cell1
  novasched serve --nats nats://n1:4222 --subject-prefix cell2
  novasched route --nats nats://n1:4222 --cell cell1=east,north --cell cell2=west --set DEFAULT.default_schedule_zone=east`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	set := command.Flags()
	set.SortFlags = false
	set.StringArrayVar(&f.cells, "cell", nil, "a cell's subject prefix and its zones, as `PREFIX=ZONE,ZONE`; once for each cell")
	f.settings.Bind(command)
	set.DurationVar(&f.timeout, "timeout", 2*time.Second, "how long to wait for a cell; keep it below the callers' own time-out")
	set.StringVar(&f.http, "http", "", "serve /metrics, /healthz and /readyz on this `HOST:PORT`")
	f.log.Bind(command)
	f.nats.Bind(command)
	return command
}

func (f *routeFlags) run(command *cobra.Command) error {
	if f.timeout <= 0 {
		return terminal.Usagef("--timeout must be above 0")
	}
	if err := checkHTTPAddress(f.http); err != nil {
		return err
	}
	log, err := f.log.Logger(command.ErrOrStderr())
	if err != nil {
		return err
	}
	f.settings.Logger = log
	loaded, err := f.settings.Load(command)
	if err != nil {
		return err
	}
	var cells []messages.Cell
	for _, text := range f.cells {
		name, zones, _ := strings.Cut(text, "=")
		cells = append(cells, messages.Cell{Name: name, Zones: fleet.Values(zones)})
	}
	return router.Run(command.Context(), router.Options{
		Prefix:      f.nats.Prefix(),
		Cells:       cells,
		DefaultZone: loaded.ScheduleZone(),
		Timeout:     f.timeout,
		Domain:      f.nats.Domain(),
		HTTP:        f.http,
		Connect:     f.nats.Connect,
		Log:         log,
	})
}
