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
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/fleet"
)

type hosts struct {
	*flags.Remote
	source    flags.Source
	selection fleet.Selection
	order     order
	limit     int
	watch     bool
	interval  time.Duration
}

// ListCommand returns the hosts command, which calls a worker as r says.
func ListCommand(r *flags.Remote) *cobra.Command {
	h := hosts{Remote: r, source: flags.Source{NATS: &r.Server}}
	command := &cobra.Command{
		Use:   "hosts [HOST...]",
		Short: "Show the nodes and their usage",
		Long: `Show each node's state and usage, with pending claims counted in.

"24/32×4" reads: 24 used, of 32 with an allocation ratio of 4. The bar is full
at 128, where the filters stop. What a node reserves for itself is in neither figure.
Hosts whose last event was dropped are listed below, with the cause.`,
		Example: `  novasched hosts
  novasched hosts --zone east --sort ram --limit 20 --watch
  novasched hosts --fleet fleet.jsonl --aggregate gpu
  novasched hosts compute-7 --format json`,
		RunE: h.run,
	}
	flags.BindSelection(command, &h.selection)
	flags := command.Flags()
	flags.Var(&h.order, "sort", "put the fullest first, by "+orderNames()+"; with - in front, the emptiest")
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
	h.selection.Names = slices.DeleteFunc(args, func(name string) bool { return name == "" })
	onFile, err := h.source.OnFile(command)
	if err != nil {
		return err
	} else if onFile {
		return h.showFile(command)
	}
	return h.Call(command, func(ctx context.Context, c *client.Client) error {
		if h.watch {
			return h.follow(command, c)
		}
		listing, err := h.list(ctx, c)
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
	listing, err := h.choose(fleet.DirectoryOf(loaded), loaded.State().Unreported())
	if err != nil {
		return err
	}
	return h.write(command.OutOrStdout(), listing, h.limit)
}

func (h *hosts) list(ctx context.Context, c *client.Client) (messages.HostsReply, error) {
	d, err := lookUp(ctx, c, h.selection.Names)
	if err == nil && len(h.selection.Aggregates)+len(h.selection.Zones) > 0 {
		d.Aggregates, err = flags.Collect(c.Aggregates(ctx, messages.AggregatesQuery{}))
	}
	var unreported []messages.UnreportedHost
	if only := ""; err == nil {
		if len(h.selection.Names) == 1 && messages.CheckHost(h.selection.Names[0]) == nil {
			only = h.selection.Names[0]
		}
		unreported, err = c.UnreportedHosts(ctx, only)
	}
	if err != nil {
		return messages.HostsReply{}, err
	}
	return h.choose(d, unreported)
}

// choose selects and sorts. A host that has sent only bad reports can be selected by its name alone.
func (h *hosts) choose(d *fleet.Directory, unreported []messages.UnreportedHost) (listing messages.HostsReply, err error) {
	selection := h.selection
	if selection.Given() {
		unreported = slices.DeleteFunc(unreported, func(u messages.UnreportedHost) bool { return !slices.Contains(selection.Names, u.Host) })
	}
	listing = messages.HostsReply{Hosts: []messages.HostRow{}, Unreported: unreported}
	selection.Names = slices.DeleteFunc(slices.Clone(selection.Names), func(name string) bool {
		// A host that is watched may be yet to report.
		_, unknown := d.Find([]string{name})
		return h.watch && slices.Equal(unknown, []string{name}) ||
			slices.ContainsFunc(unreported, func(u messages.UnreportedHost) bool { return u.Host == name })
	})
	if len(selection.Names) > 0 || len(h.selection.Names) == 0 {
		listing.Hosts, err = selection.Nodes(d)
	}
	h.order.sort(listing.Hosts)
	return listing, err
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
	case h.selection.Given():
		_, err = fmt.Fprintln(out, "No node matches.")
	default:
		_, err = fmt.Fprintln(out, "No node has reported. Run 'novasched agent' on each, or load a fleet with 'novasched import'.")
	}
	return err
}
