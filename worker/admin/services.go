package admin

import (
	"context"
	"errors"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/publisher"
)

// HostsMeant returns the named hosts and the members of the aggregates, sorted. There is at least one.
func (a Admin) HostsMeant(ctx context.Context, names, aggregates []string) ([]string, error) {
	hosts, err := a.hostsNamed(ctx, names)
	if err != nil {
		return nil, err
	}
	d := new(fleet.Directory)
	if len(aggregates) > 0 {
		d.Aggregates, err = a.Aggregates(ctx)
		if err != nil {
			return nil, err
		}
	}
	for _, name := range aggregates {
		aggregate, err := d.Aggregate(name)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, aggregate.Hosts...)
	}
	if len(hosts) == 0 {
		return nil, errors.New("that names no host, so nothing was changed")
	}
	return distinct(hosts), nil
}

// UpdateServices sends one change for each host. After an error, some of the hosts may have it.
func (a Admin) UpdateServices(ctx context.Context, hosts []string, update messages.UpdateService) error {
	return publisher.Each(ctx, hosts, func(ctx context.Context, host string) error {
		own := update
		own.Host = host
		return a.Client.UpdateService(ctx, own)
	})
}

// FindNodeToDelete looks up a host or a node by one name, or by the host's name and then the node's.
func (a Admin) FindNodeToDelete(ctx context.Context, names []string) (messages.DeleteNode, error) {
	d, err := a.lookUp(ctx, names[:1])
	if err != nil {
		return messages.DeleteNode{}, err
	}
	found, unknown := d.Find(names[:1])
	if len(found) != 1 || len(unknown) > 0 {
		// Deleting a host that has sent only bad reports clears its error.
		if unreported, _ := a.Client.UnreportedHosts(ctx, names[0]); len(unreported) > 0 && len(names) == 1 && names[0] != "" {
			return messages.DeleteNode{Host: names[0]}, nil
		}
		return messages.DeleteNode{}, d.Unknown(names[0])
	}
	target := messages.DeleteNode{Host: found[0].Host, Node: found[0].Node}
	if len(names) == 1 {
		return target, nil
	}
	var nodes []string
	for _, row := range d.Nodes {
		if row.Host == target.Host {
			nodes = append(nodes, row.Node)
		}
	}
	target.Node = names[1]
	if !slices.Contains(nodes, target.Node) {
		return messages.DeleteNode{}, fleet.Unknown("node of "+target.Host, target.Node, nodes)
	}
	return target, nil
}
