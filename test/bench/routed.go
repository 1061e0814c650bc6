package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker/workload"
)

const zones = 4

func zoneOf(n int) string { return fmt.Sprint("zone", n%zones) }

// routed compares one worker that holds four zones with four cells that hold one each.
func (b *bench) routed() {
	lone := b.busiestOfCells(1, 64)
	for _, inFlight := range []int{64 * zones, 64} {
		cell := b.busiestOfCells(zones, inFlight)
		b.row(text("a lone worker's CPU time for each placement with 64 in flight, against four cells through the router with %d for each", inFlight/zones),
			lone/cell, atLeast(3.5, "%.2f × the busiest cell's"), text("%.1f against %.1f µs", lone, cell))
	}
}

// busiestOfCells returns the most CPU time that any worker took, for each placement of all of them. One cell needs no router.
func (b *bench) busiestOfCells(cells, inFlight int) (micros float64) {
	server, w := harness.NATS(b, ""), workload.Workload{Hosts: b.natsHosts, Seed: 1}
	conn := harness.Connect(b, server.URL)
	defer conn.Close()
	var workers, routers []*harness.Process
	var routes []string
	for zone := range zones {
		prefix := messages.DefaultPrefix
		if cells > 1 {
			prefix = messages.Prefix(fmt.Sprint("cell", zone))
		}
		if zone < cells {
			workers = append(workers, harness.Join(b, server.URL, b.serveFlags("plain", "--subject-prefix", string(prefix))...))
		}
		routes = append(routes, "--cell", string(prefix)+"="+zoneOf(zone))
		b.addZone(client.New(conn, client.WithPrefix(prefix)), w, zone)
	}
	if cells > 1 {
		routers = append(routers, harness.Route(b, server.URL, routes...))
	}
	defer kill(append(append(routers, workers...), server)...)

	callers := client.New(conn)
	next := b.placeByZone(callers, w, inFlight, 0, b.loadTime/5) // fills the indexes
	busiest, run := watchBusiest(workers), phase{StartedAt: time.Now()}
	run.Succeeded = b.placeByZone(callers, w, inFlight, next, b.loadTime*4/5) - next
	run.Seconds = time.Since(run.StartedAt).Seconds()
	return busiest(run)
}

func (b *bench) addZone(cell *client.Client, w workload.Workload, zone int) {
	aggregate := messages.Aggregate{Name: zoneOf(zone), Metadata: map[string]string{"availability_zone": zoneOf(zone)}}
	var nodes errgroup.Group
	nodes.SetLimit(64)
	for n := zone; n < w.Hosts; n += zones {
		aggregate.Hosts = append(aggregate.Hosts, w.Host(n))
		nodes.Go(func() error { return cell.Report(b.Context(), *w.Report(n)) })
		nodes.Go(func() error { return cell.Heartbeat(b.Context(), w.Host(n)) })
	}
	b.check(nodes.Wait())
	b.check(cell.UpdateAggregates(b.Context(), aggregate))
}

// placeByZone sends the workload's requests from the first on, each for a zone, and returns the number of the next.
// Claims are released in lots, so that about as many are pending as there are hosts.
func (b *bench) placeByZone(callers *client.Client, w workload.Workload, inFlight, first int, duration time.Duration) int {
	calls, ctx := errgroup.WithContext(b.Context())
	calls.SetLimit(inFlight)
	lot, n := min(256, w.Hosts), first
	for end := time.Now().Add(duration); time.Now().Before(end) && ctx.Err() == nil; n++ {
		request := w.Request(n)
		request.AvailabilityZone = zoneOf(n)
		calls.Go(func() error {
			_, err := callers.Schedule(ctx, *request)
			return err
		})
		if old := n - w.Hosts - inFlight - lot; old >= 0 && old%lot == 0 {
			calls.Go(func() error { return release(ctx, callers, w, old, lot) })
		}
	}
	b.check(calls.Wait())
	return n
}

func release(ctx context.Context, callers *client.Client, w workload.Workload, first, count int) error {
	var lot messages.Release
	for n := range count {
		lot.InstanceUUIDs = append(lot.InstanceUUIDs, w.Instance(first+n))
	}
	_, err := callers.Release(ctx, lot)
	return err
}
