package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/workload"
)

// namePrefix keeps simulated hosts and aggregates apart from a deployment's own.
const namePrefix = "novasched-bench-"

const (
	heartbeatPeriod = 10 * time.Second
	reportPeriod    = 60 * time.Second
	// idlePeriod keeps hosts up under the default service_down_time, and leaves a short run alone.
	idlePeriod = 30 * time.Second
)

// fleet is the simulated nodes.
type fleet struct {
	pipe
	client     *client.Client
	prefix     messages.Prefix
	progress   Progress
	hosts      []string
	reports    map[string]*messages.NodeReport
	aggregates []messages.Aggregate
}

func newFleet(conn *nats.Conn, prefix messages.Prefix, w workload.Workload, progress Progress) *fleet {
	f := &fleet{
		pipe: pipe{conn, 256}, prefix: prefix, progress: progress, reports: map[string]*messages.NodeReport{},
		client: client.New(conn, client.WithPrefix(prefix), client.WithAttempts(3), client.WithTimeout(patience/3)),
	}
	for n := range w.Hosts {
		host, report := namePrefix+w.Host(n), w.Report(n)
		report.Host, report.Node = host, host
		f.hosts, f.reports[host] = append(f.hosts, host), report
	}
	for _, aggregate := range w.Aggregates() {
		aggregate.Name = namePrefix + aggregate.Name
		for i, host := range aggregate.Hosts {
			aggregate.Hosts[i] = namePrefix + host
		}
		f.aggregates = append(f.aggregates, aggregate)
	}
	return f
}

// checkAlone fails if the deployment has a node that no run of this command made.
func (f *fleet) checkAlone(ctx context.Context) error {
	for row, err := range f.client.Hosts(ctx, messages.Query{}) {
		if err != nil {
			return err
		}
		if !strings.HasPrefix(row.Host, namePrefix) {
			return fmt.Errorf("this deployment has nodes of its own, such as %q. Real requests would land on simulated nodes, "+
				"and the load on real ones. Use a test deployment, or add --force", row.Host)
		}
	}
	return nil
}

// join replaces what an earlier run may have left.
func (f *fleet) join(ctx context.Context) error {
	if err := f.leave(ctx); err != nil {
		return err
	}
	for _, aggregate := range f.aggregates {
		if err := f.client.UpdateAggregates(ctx, aggregate); err != nil {
			return err
		}
	}
	f.progress.Begin("adding nodes", len(f.hosts))
	return f.each(ctx, len(f.hosts), func(n int) (string, any) {
		f.progress.Set(n)
		return f.report(f.hosts[n])
	})
}

// leave deletes every simulated node and aggregate.
func (f *fleet) leave(ctx context.Context) error {
	var hosts []string
	for row, err := range f.client.Hosts(ctx, messages.Query{}) {
		if err != nil {
			return err
		}
		if strings.HasPrefix(row.Host, namePrefix) {
			hosts = append(hosts, row.Host)
		}
	}
	for aggregate, err := range f.client.Aggregates(ctx, messages.AggregatesQuery{}) {
		if err == nil && strings.HasPrefix(aggregate.Name, namePrefix) {
			err = f.client.DeleteAggregate(ctx, aggregate.Name)
		}
		if err != nil {
			return err
		}
	}
	f.progress.Begin("removing nodes", len(hosts))
	return f.each(ctx, len(hosts), func(n int) (string, any) {
		f.progress.Set(n)
		return f.prefix.RPC(messages.MethodDeleteNode), &messages.DeleteNode{Host: hosts[n]}
	})
}

func (f *fleet) report(host string) (string, any) { return f.prefix.Report(host), f.reports[host] }

func (f *fleet) heartbeat(n int) (string, any) {
	return f.prefix.Heartbeat(f.hosts[n%len(f.hosts)]), nil
}

// running is the instances that nodes have yet to report, by host.
type running map[string][]*messages.Request

// confirm has nodes report new instances.
func (f *fleet) confirm(ctx context.Context, started running) error {
	hosts := slices.Sorted(maps.Keys(started))
	return f.each(ctx, len(hosts), func(n int) (string, any) {
		r := f.reports[hosts[n]]
		for _, request := range started[hosts[n]] {
			r.Instances = append(r.Instances, request.InstanceUUIDs...)
			r.VCPUsUsed += request.Flavor.VCPUs
			r.MemoryMBUsed += request.Flavor.MemoryMB
			r.LocalGBUsed += request.Flavor.RootGB
			*r.NumInstances++
		}
		return f.report(hosts[n])
	})
}

// while brings the hosts up, and runs speak until work is done. A failure of either ends the other.
func (f *fleet) while(ctx context.Context, speak, work func(context.Context) error) error {
	if err := f.each(ctx, len(f.hosts), f.heartbeat); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	spoken := make(chan error, 1)
	go func() {
		spoken <- speak(ctx)
		cancel()
	}()
	err := work(ctx)
	cancel()
	if cause := <-spoken; !errors.Is(cause, context.Canceled) {
		return cmp.Or(cause, err)
	}
	return err
}

func (f *fleet) idle(ctx context.Context) error {
	return every(ctx, idlePeriod, func() error { return f.each(ctx, len(f.hosts), f.heartbeat) })
}

// live spreads heartbeats and changed reports evenly over their periods.
func (f *fleet) live(ctx context.Context) error {
	began := time.Now()
	beats := 0
	reports := 0
	due := func(period time.Duration) int {
		return int(time.Since(began).Seconds() / period.Seconds() * float64(len(f.hosts)))
	}
	return every(ctx, 10*time.Millisecond, func() error {
		newBeats, newReports := due(heartbeatPeriod)-beats, due(reportPeriod)-reports
		return f.each(ctx, newBeats+newReports, func(n int) (string, any) {
			if n < newBeats {
				beats++
				return f.heartbeat(beats)
			}
			reports++
			host := f.hosts[reports%len(f.hosts)]
			f.reports[host].MemoryMBUsed ^= 512
			return f.report(host)
		})
	})
}

func every(ctx context.Context, period time.Duration, work func() error) error {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			if err := work(); err != nil {
				return err
			}
		}
	}
}
