package hosts

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/remote"
	"github.com/novasched/novasched/cmd/internal/render"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

type hosts struct {
	*remote.Flags
	host     string
	limit    int
	watch    bool
	interval time.Duration
}

// ListCommand returns the hosts command, which calls a worker as r says.
func ListCommand(r *remote.Flags) *cobra.Command {
	h := hosts{Flags: r}
	command := &cobra.Command{
		Use:   "hosts [HOST]",
		Short: "Show the nodes and their usage",
		Long: `Show each node's state and usage, with pending claims counted in.

"24/32×4" reads: 24 used, of 32 with an allocation ratio of 4. The bar is full
at 128. Hosts whose last event was dropped are listed below, with the cause.`,
		Example: `  novasched hosts
  novasched hosts --watch
  novasched hosts compute-7 --format json`,
		Args: cli.Takes(0, 1),
		RunE: h.run,
	}
	flags := command.Flags()
	flags.IntVar(&h.limit, "limit", 0, "show only the first `N` nodes")
	flags.BoolVar(&h.watch, "watch", false, "follow the fleet until interrupted")
	flags.DurationVar(&h.interval, "interval", 2*time.Second, "how often --watch looks")
	h.Bind(command)
	return command
}

func (h *hosts) run(command *cobra.Command, args []string) error {
	if h.limit < 0 || h.interval <= 0 {
		return cli.Usagef("--limit and --interval must be above 0")
	}
	h.host = cli.Optional(args, 0)
	out := command.OutOrStdout()
	return h.Call(command, func(ctx context.Context, c *client.Client) error {
		if h.watch {
			return h.follow(command, c)
		}
		fleet, err := listHosts(ctx, c, h.host)
		switch {
		case err != nil:
			return err
		case h.host != "" && len(fleet.Hosts)+len(fleet.Unreported) == 0:
			return unknownHost(ctx, c, h.host)
		}
		return h.write(out, fleet, h.limit)
	})
}

func (h *hosts) write(out io.Writer, fleet messages.HostsReply, limit int) error {
	if h.JSON {
		if limit > 0 {
			fleet.Hosts = fleet.Hosts[:min(limit, len(fleet.Hosts))]
		}
		return cli.WriteJSON(out, fleet)
	}
	if len(fleet.Hosts)+len(fleet.Unreported) == 0 {
		_, err := fmt.Fprintln(out, "No node has reported. Run 'novasched agent' on each, or load a fleet with 'novasched import'.")
		return err
	}
	return render.WriteHosts(out, fleet, limit)
}

func listHosts(ctx context.Context, c *client.Client, host string) (fleet messages.HostsReply, err error) {
	if fleet.Hosts, err = remote.Collect(c.Hosts(ctx, messages.Query{Host: host})); err == nil {
		fleet.Unreported, err = c.UnreportedHosts(ctx, host)
	}
	return fleet, err
}

// unknownHost is the error for a host without a node.
func unknownHost(ctx context.Context, c *client.Client, host string) error {
	var known []string
	for row, err := range c.Hosts(ctx, messages.Query{}) {
		if err != nil {
			return err
		}
		known = append(known, row.Host)
	}
	return cli.Unknown("host", host, known)
}
