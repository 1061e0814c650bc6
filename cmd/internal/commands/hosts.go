package commands

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/admin"
)

type hosts struct {
	*flags.Remote
	source   flags.Source
	query    admin.HostsQuery
	limit    int
	watch    bool
	interval time.Duration
}

func hostsCommand() *cobra.Command {
	r := new(flags.Remote)
	h := hosts{Remote: r, source: flags.Source{NATS: &r.Server}}
	command := &cobra.Command{
		Use:   "hosts [HOST...]",
		Short: "Show the nodes and their usage",
		Long: `Show each node's state and usage, with pending claims counted in.

"24/32×4" reads: 24 used, of 32 with an allocation ratio of 4. The bar is full
at 128, where the filters stop. What a node reserves for itself is in neither figure.
HELD is room that reservations hold: it is shaded in the bars, and is not counted as used.
Hosts whose last event was dropped are listed below, with the cause.

A host must meet all of the names, --zone and --aggregate that are given. --watch outlasts
outages. Into a pipe, it prints the fleet whenever that has changed, in JSON as one line.`,
		Example: `  novasched hosts
  novasched hosts --zone east --sort ram --limit 20 --watch
  novasched hosts --fleet fleet.jsonl --aggregate gpu
  novasched hosts compute-7 --format json`,
		RunE: h.run,
	}
	flags.BindSelection(command, &h.query.Selection)
	flags := command.Flags()
	flags.Var(&h.query.Order, "sort", "put the fullest first, by "+admin.OrderNames()+"; with - in front, the emptiest")
	flags.IntVar(&h.limit, "limit", 0, "show only the first `N` nodes")
	flags.BoolVar(&h.watch, "watch", false, "follow the fleet until interrupted")
	flags.DurationVar(&h.interval, "interval", 2*time.Second, "how often --watch looks")
	h.source.Bind(command)
	h.Bind(command)
	command.MarkFlagsMutuallyExclusive("fleet", "watch")
	return command
}

func (h *hosts) run(command *cobra.Command, args []string) error {
	if h.limit < 0 || h.interval <= 0 {
		return terminal.Usagef("--limit and --interval must be above 0")
	}
	h.query.Selection.Names = slices.DeleteFunc(args, func(name string) bool { return name == "" })
	h.query.Awaited = h.watch
	onFile, err := h.source.OnFile(command)
	if err != nil {
		return err
	} else if onFile {
		return h.showFile(command)
	}
	return h.Admin(command, func(ctx context.Context, a admin.Admin) error {
		if h.watch {
			return h.follow(command, a)
		}
		listing, err := a.Hosts(ctx, h.query)
		if err != nil {
			return err
		}
		return h.write(command.OutOrStdout(), listing, h.limit)
	})
}

func (h *hosts) showFile(command *cobra.Command) error {
	loaded, err := h.source.Load(command)
	if err != nil {
		return err
	}
	listing, err := admin.HostsOf(loaded, h.query)
	if err != nil {
		return err
	}
	return h.write(command.OutOrStdout(), listing, h.limit)
}

func (h *hosts) write(out io.Writer, listing messages.HostsReply, limit int) (err error) {
	switch {
	case h.JSON:
		if limit > 0 {
			listing.Hosts = listing.Hosts[:min(limit, len(listing.Hosts))]
		}
		err = terminal.WriteJSON(out, listing)
	case len(listing.Hosts)+len(listing.Unreported) > 0:
		err = terminal.WriteHosts(out, listing, limit)
	case h.query.Selection.Given():
		_, err = fmt.Fprintln(out, "No node matches.")
	default:
		_, err = fmt.Fprintln(out, "No node has reported. Run 'novasched agent' on each, or load a fleet with 'novasched import'.")
	}
	return err
}
