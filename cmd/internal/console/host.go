package console

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// The most that the page of a host lists.
const (
	maxRows       = 500
	maxHostEvents = 50
)

// hostPage is one host of the view Fleet.
type hostPage struct {
	Name, Status string
	// Row is its first node's, for what the nodes share.
	Row        messages.HostRow
	Heartbeat  string
	Nodes      []hostNode
	Instances  []hostInstance
	Aggregates []*messages.Aggregate
	Events     []*messages.Event
	// Cut says that a list has more than its page shows.
	Cut bool
}

type hostNode struct {
	messages.HostRow
	Stocks []*stock
	Traits []string
}

type hostInstance struct {
	messages.InstanceRow
	Size, Hardware string
}

func gatherHost(_ context.Context, r *replica, query url.Values) (any, error) {
	page := &hostPage{Name: field(query, "name")}
	r.View(page.read)
	if page.Nodes == nil {
		return nil, notFound{fmt.Errorf("no node of the host %q has reported", page.Name)}
	}
	page.Events = r.recent.find(maxHostEvents, func(e *messages.Event) bool { return e.Host == page.Name })
	return page, nil
}

func (page *hostPage) read(p *fleet.Fleet) {
	nodes, meter := p.State().NodesOf(page.Name), p.Meter()
	if len(nodes) == 0 {
		return
	}
	for _, h := range firstRows(nodes, &page.Cut) {
		page.Nodes = append(page.Nodes, describeNode(h, meter))
	}
	page.Row, page.Aggregates = page.Nodes[0].HostRow, firstRows(nodes[0].Aggregates(), &page.Cut)
	page.Status, page.Heartbeat = view.StatusOf(&page.Row).String(), "It has sent no heartbeat."
	if silence, heard := nodes[0].SinceHeartbeat(); heard {
		page.Heartbeat = "Its last heartbeat came at " + p.State().Time().Add(-silence).Format(time.DateTime) + " UTC."
	}
	for _, row := range firstRows(p.State().Instances(messages.InstancesQuery{Host: page.Name}, maxRows+1), &page.Cut) {
		instance := hostInstance{InstanceRow: row, Hardware: view.Hardware(row.NUMA, row.PCI)}
		if row.Flavor != nil {
			instance.Size = view.Size(&messages.Request{Flavor: *row.Flavor})
		}
		page.Instances = append(page.Instances, instance)
	}
}

func describeNode(h *state.HostState, meter interface {
	Row(*state.HostState) messages.HostRow
}) hostNode {
	node, stocks := hostNode{HostRow: meter.Row(h), Traits: h.Report().Traits}, map[string]*stock{}
	for class, usage := range node.Detail.Resources {
		stocks[class] = &stock{Class: class}
		stocks[class].add(usage)
	}
	node.Stocks = sortedStocks(stocks)
	return node
}

func firstRows[T any](all []T, cut *bool) []T {
	*cut = *cut || len(all) > maxRows
	return all[:min(len(all), maxRows)]
}
