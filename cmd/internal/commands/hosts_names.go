package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// lookUp returns a directory, without aggregates, in which to find the names. It
// spares a large fleet the whole listing when it is given just one host's exact name.
func lookUp(ctx context.Context, c *client.Client, names []string) (d *fleet.Directory, err error) {
	d = new(fleet.Directory)
	if len(names) == 1 && messages.CheckHost(names[0]) == nil {
		d.Nodes, err = flags.Collect(c.Hosts(ctx, messages.Query{Host: names[0], Detail: true}))
		if err != nil || len(d.Nodes) > 0 {
			return d, err
		}
	}
	d.Nodes, err = flags.Collect(c.Hosts(ctx, messages.Query{Host: "", Detail: true}))
	return d, err
}

// hostsNamed returns the hosts that names stand for, sorted and distinct. A host may be named before
// its first report, but a typing error is likelier, so that gets a warning.
func hostsNamed(command *cobra.Command, c *client.Client, r *flags.Remote, names []string) (hosts []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	d, err := lookUp(command.Context(), c, names)
	if err != nil {
		return nil, err
	}
	found, unknown := d.Find(names)
	for _, name := range unknown {
		if err := messages.CheckHost(name); err != nil {
			return nil, terminal.Usagef("host: %w", err)
		} else if strings.Contains(name, "/") || slices.ContainsFunc(d.Nodes, func(row messages.HostRow) bool { return row.Node == name }) {
			return nil, d.Unknown(name)
		}
	}
	warnOfUnknown(command, r, d, unknown)
	nodes, named := map[string]int{}, map[string]int{}
	for _, row := range d.Nodes {
		nodes[row.Host]++
	}
	for _, name := range found {
		hosts = append(hosts, name.Host)
		if name.Node != "" {
			named[name.Host]++
		}
	}
	hosts = slices.Compact(slices.Sorted(slices.Values(append(hosts, unknown...))))
	for _, host := range hosts {
		if n := named[host]; n > 0 && n < nodes[host] {
			r.Warn(command, fmt.Sprintf("this applies to the whole host %s, which has %s", host, view.Count(nodes[host], "node")))
		}
	}
	return hosts, nil
}

func warnOfUnknown(command *cobra.Command, r *flags.Remote, d *fleet.Directory, unknown []string) {
	const most = 5
	spelled, others := map[string]string{}, 0
	for _, row := range d.Nodes {
		spelled[strings.ToLower(row.Host)] = row.Host
	}
	for _, name := range unknown {
		if host := spelled[strings.ToLower(name)]; host != "" {
			// These are a worker's words for a member of an aggregate, so that the warning is printed once.
			r.Warn(command, fmt.Sprintf("%q is no host, but %q is; names of hosts must match in case", name, host))
		} else if others++; others <= most {
			r.Warn(command, "so far, "+d.Unknown(name).Error())
		}
	}
	if others > most {
		r.Warn(command, fmt.Sprintf("so far, %d more of the names are no host's", others-most))
	}
}

// listed words a few hosts by name, and more of them by number.
func listed(hosts []string) string {
	const most = 8
	shown := hosts[:min(len(hosts), most)]
	return strings.Join(shown, ", ") + view.Also(len(hosts)-len(shown), "more")
}
