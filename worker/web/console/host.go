package console

import (
	"context"
	"fmt"
	"maps"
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
	Name   string
	Status view.Status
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
	view.Node
	Traits []string
}

// Headroom lists the node's first classes.
func (n hostNode) Headroom() stockList { return firstStocks(n.Stocks) }

type hostInstance struct {
	messages.InstanceRow
	Size, Status, Hardware string
}

func gatherHost(_ context.Context, r *replica, query url.Values) (any, error) {
	page := new(hostPage)
	var err error
	r.View(func(f *fleet.Fleet) { err = page.read(f, field(query, "name")) })
	if err != nil {
		return nil, notFound{err}
	}
	page.Events = r.recent.find(maxHostEvents, func(e *messages.Event) bool { return e.Host == page.Name })
	return page, nil
}

// read shows the whole of a host, even if the name is that of one of its nodes.
func (page *hostPage) read(f *fleet.Fleet, name string) error {
	named := f.NodesNamed(name)
	if len(named) == 0 {
		return whyNoHost(f.State(), name)
	}
	page.Name = named[0].Host()
	nodes, meter := f.State().NodesOf(page.Name), f.Meter()
	for _, h := range firstRows(nodes, &page.Cut) {
		row := meter.Row(h)
		node := hostNode{Traits: h.Report().Traits}
		node.Read(&row, maps.All(view.Resources(&row)))
		page.Nodes = append(page.Nodes, node)
	}
	page.Row = meter.Row(nodes[0])
	page.Status = view.StatusOf(&page.Row)
	page.Aggregates = firstRows(nodes[0].Aggregates(), &page.Cut)
	page.Heartbeat = "It has sent no heartbeat."
	if silence, heard := nodes[0].SinceHeartbeat(); heard {
		page.Heartbeat = "Its last heartbeat came at " + f.State().Time().Add(-silence).Format(time.DateTime) + " UTC."
	}
	rows := f.State().Instances(messages.InstancesQuery{Host: page.Name}, maxRows+1)
	// Settings that need a missing plug-in leave the rows unmarked. The view Fleet says so.
	_ = f.MarkViolations(rows)
	for _, row := range firstRows(rows, &page.Cut) {
		instance := hostInstance{InstanceRow: row, Status: view.InstanceStatus(&row), Hardware: view.Hardware(row.NUMA, row.PCI)}
		if row.Flavor != nil {
			instance.Size = view.Size(&messages.Request{Flavor: *row.Flavor})
		}
		page.Instances = append(page.Instances, instance)
	}
	return nil
}

func whyNoHost(m *state.HostStateMap, name string) error {
	for _, host := range m.Unreported() {
		if host.Host == name {
			return fmt.Errorf("the host %q has sent no valid report yet; the last was dropped: %s", name, host.LastReportError)
		}
	}
	return fmt.Errorf("no node of the host %q has reported", name)
}

func firstRows[T any](all []T, cut *bool) []T {
	*cut = *cut || len(all) > maxRows
	return all[:min(len(all), maxRows)]
}
