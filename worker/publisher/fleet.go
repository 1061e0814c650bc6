package publisher

import (
	"context"
	"fmt"
	"time"

	"github.com/novasched/novasched/messages"
)

// Fleet is what a deployment should hold, as the messages that tell it so.
// Each message is valid, and each list is in order of name.
type Fleet struct {
	Reports    []messages.NodeReport
	Services   []messages.UpdateService
	Aggregates []messages.Aggregate
	// Up lists the hosts to send heartbeats for.
	Up []string
	// Instances are in order of id. They may share their flavors' maps, their images and their groups.
	Instances []messages.InstanceDescription

	// Notes say what was guessed, left out or inconsistent. They are for people, and are not published.
	Notes []string
	// NovaRelease is the major version of Nova that the fleet runs, or 0 if its source does not tell. It is not published either.
	NovaRelease int
}

// Publish sends a fleet, and deletes nothing. After an error it is safe to publish the fleet again.
//
// Aggregates and services go first, and a failure ends the call. So a host never
// takes instances before the deployment knows what confines it.
func (p *Publisher) Publish(ctx context.Context, fleet *Fleet) (warnings []string, err error) {
	return p.publish(ctx, fleet, nil)
}

// publish sends the reports and heartbeats of some hosts, or of all if only is nil.
func (p *Publisher) publish(ctx context.Context, fleet *Fleet, only map[string]bool) (warnings []string, err error) {
	for _, aggregate := range fleet.Aggregates {
		if err := p.client.UpdateAggregates(ctx, aggregate); err != nil {
			return nil, fmt.Errorf("aggregate %q: %w", aggregate.Name, err)
		}
	}
	if err := Each(ctx, fleet.Services, p.client.UpdateService); err != nil {
		return nil, fmt.Errorf("services: %w", err)
	}
	p.setAll(fleet)
	if err := p.send(ctx, time.Now(), only); err != nil {
		return nil, fmt.Errorf("reports and heartbeats: %w", err)
	}
	if len(fleet.Instances) == 0 {
		return nil, nil
	}
	unknown, err := p.client.DescribeInstances(ctx, fleet.Instances...)
	if err != nil {
		return nil, fmt.Errorf("instances: %w", err)
	}
	if len(unknown) > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the %d instances are not described, since no node lists them; the first is %s",
			len(unknown), len(fleet.Instances), unknown[0]))
	}
	return warnings, nil
}

func (p *Publisher) setAll(fleet *Fleet) {
	up := map[string]bool{}
	for _, host := range fleet.Up {
		up[host] = true
	}
	for _, report := range fleet.Reports {
		p.Set(report)
		if !up[report.Host] {
			p.SetUp(report.Host, false)
		}
	}
	for host := range up {
		p.SetUp(host, true)
	}
}
