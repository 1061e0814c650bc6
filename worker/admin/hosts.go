package admin

import (
	"context"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
)

// HostsQuery says which nodes to list, and in which order.
type HostsQuery struct {
	Selection fleet.Selection
	Order     Order
	// Awaited makes an unknown name no error, since the host may be yet to report.
	Awaited bool
}

// Hosts lists a deployment's nodes, with their detail.
func (a Admin) Hosts(ctx context.Context, q HostsQuery) (messages.HostsReply, error) {
	names := q.Selection.Names
	d, err := a.lookUp(ctx, names)
	if err != nil {
		return messages.HostsReply{}, err
	}
	if len(q.Selection.Aggregates)+len(q.Selection.Zones) > 0 {
		d.Aggregates, err = a.Aggregates(ctx)
		if err != nil {
			return messages.HostsReply{}, err
		}
	}
	only := ""
	if len(names) == 1 && messages.CheckHost(names[0]) == nil {
		only = names[0]
	}
	unreported, err := a.Client.UnreportedHosts(ctx, only)
	if err != nil {
		return messages.HostsReply{}, err
	}
	return q.choose(d, unreported)
}

// HostsOf is Admin.Hosts for a fleet in memory.
func HostsOf(f *fleet.Fleet, q HostsQuery) (messages.HostsReply, error) {
	return q.choose(fleet.DirectoryOf(f), f.State().Unreported())
}

// choose selects and sorts. A host that has sent only bad reports can be selected by its name alone.
func (q HostsQuery) choose(d *fleet.Directory, unreported []messages.UnreportedHost) (messages.HostsReply, error) {
	selection := q.Selection
	if selection.Given() {
		unreported = slices.DeleteFunc(unreported, func(u messages.UnreportedHost) bool { return !slices.Contains(selection.Names, u.Host) })
	}
	listing := messages.HostsReply{Hosts: []messages.HostRow{}, Unreported: unreported}
	hasNoNodeYet := func(name string) bool {
		if slices.ContainsFunc(unreported, func(u messages.UnreportedHost) bool { return u.Host == name }) {
			return true
		}
		_, unknown := d.Find([]string{name})
		return q.Awaited && slices.Equal(unknown, []string{name})
	}
	selection.Names = slices.DeleteFunc(slices.Clone(selection.Names), hasNoNodeYet)
	if len(selection.Names) == 0 && len(q.Selection.Names) > 0 {
		return listing, nil
	}
	var err error
	listing.Hosts, err = selection.Nodes(d)
	q.Order.sort(listing.Hosts)
	return listing, err
}
