package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
)

// Aggregates lists every aggregate.
func (a Admin) Aggregates(ctx context.Context) ([]messages.Aggregate, error) {
	return Collect(a.Client.Aggregates(ctx, messages.AggregatesQuery{}))
}

// SetAggregate creates an aggregate or replaces it whole, and returns what it sent.
// The given Hosts are names as fleet.Directory.Find takes them.
func (a Admin) SetAggregate(ctx context.Context, aggregate messages.Aggregate) (messages.Aggregate, error) {
	hosts, err := a.hostsNamed(ctx, aggregate.Hosts)
	if err != nil {
		return aggregate, err
	}
	aggregate.Hosts = hosts
	return aggregate, a.Client.UpdateAggregates(ctx, aggregate)
}

// AddToAggregate reads an aggregate, and writes it back with more hosts.
func (a Admin) AddToAggregate(ctx context.Context, name string, names []string) (messages.Aggregate, error) {
	aggregate, err := a.wholeAggregate(ctx, name)
	if err != nil {
		return aggregate, err
	}
	hosts, err := a.hostsNamed(ctx, names)
	if err != nil {
		return aggregate, err
	}
	aggregate.Hosts = distinct(append(hosts, aggregate.Hosts...))
	return aggregate, a.Client.UpdateAggregates(ctx, aggregate)
}

// RemoveFromAggregate reads an aggregate, and writes it back without some hosts.
func (a Admin) RemoveFromAggregate(ctx context.Context, name string, names []string) (messages.Aggregate, error) {
	aggregate, err := a.wholeAggregate(ctx, name)
	if err != nil {
		return aggregate, err
	}
	found, err := a.findMembers(ctx, aggregate, names)
	if err != nil {
		return aggregate, err
	}
	isMember, leaving := map[string]bool{}, map[string]bool{}
	for _, host := range aggregate.Hosts {
		isMember[host] = true
	}
	for _, one := range found {
		leaving[one.Host] = true
		if !isMember[one.Host] {
			a.Warnings.Add(fmt.Sprintf("%s was not in %s", one.Host, aggregate.Name))
		}
	}
	aggregate.Hosts = slices.DeleteFunc(aggregate.Hosts, func(host string) bool { return leaving[host] })
	return aggregate, a.Client.UpdateAggregates(ctx, aggregate)
}

// findMembers looks among the members first, so that one which is no host can be removed too.
func (a Admin) findMembers(ctx context.Context, aggregate messages.Aggregate, names []string) ([]messages.NodeName, error) {
	members := new(fleet.Directory)
	for _, host := range aggregate.Hosts {
		members.Nodes = append(members.Nodes, messages.HostRow{Host: host, Node: host})
	}
	found, others := members.Find(names)
	if len(others) == 0 {
		return found, nil
	}
	d, err := a.lookUp(ctx, others)
	if err != nil {
		return nil, err
	}
	more, unknown := d.Find(others)
	if len(unknown) > 0 {
		return nil, fleet.Unknown("member of "+aggregate.Name, unknown[0], aggregate.Hosts)
	}
	return append(found, more...), nil
}

// DeleteAggregate fails if there is no aggregate of the name.
func (a Admin) DeleteAggregate(ctx context.Context, name string) error {
	all, err := a.Aggregates(ctx)
	if err != nil {
		return err
	}
	if _, err := (&fleet.Directory{Aggregates: all}).Aggregate(name); err != nil {
		return err
	}
	return a.Client.DeleteAggregate(ctx, name)
}

// wholeAggregate returns an aggregate only if writing it back would lose nothing. Behind
// a router, a cell may be missing from the list, or may have other metadata under the name.
func (a Admin) wholeAggregate(ctx context.Context, name string) (messages.Aggregate, error) {
	all, err := a.Aggregates(ctx)
	switch at := slices.IndexFunc(all, func(one messages.Aggregate) bool { return one.Name == name }); {
	case err != nil:
	case len(a.Warnings.List()) > 0:
		err = errors.New("nothing was changed, because the list of aggregates may be incomplete; name a cell with --subject-prefix")
	case at >= 0 && at+1 < len(all) && all[at+1].Name == name:
		err = fmt.Errorf("nothing was changed, because %s has other metadata in each cell; name a cell with --subject-prefix", name)
	default:
		return (&fleet.Directory{Aggregates: all}).Aggregate(name)
	}
	return messages.Aggregate{}, err
}
