package inventory

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/publisher"
)

// reportInterval keeps the nodes well within the default node_expiry.
const reportInterval = time.Hour

func (c *importCommand) send(command *cobra.Command, fleet *importer.Fleet) error {
	conn, err := c.nats.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx := command.Context()
	scheduler := client.New(conn, client.WithPrefix(c.nats.Prefix()), client.WithWarnings(func(text string) { terminal.Warn(command, text) }))
	events, err := eventsTo(ctx, conn, c.nats.Prefix(), fleet)
	if err != nil {
		return err
	}
	nodes := publisher.New(scheduler, publisher.Options{Events: events, ReportEvery: reportInterval, Trouble: func(err error) {
		if err != nil {
			terminal.Warn(command, err.Error())
		}
	}})
	var warnings []string
	err = publish(ctx, scheduler, nodes, fleet)
	if err == nil {
		warnings, err = Describe(ctx, scheduler, fleet)
	}
	if err != nil {
		return fmt.Errorf("the fleet is not all published, and it is safe to import it again: %w", err)
	}
	for _, warning := range warnings {
		terminal.Warn(command, warning)
	}
	fmt.Fprintf(command.ErrOrStderr(), "\nPublished to %s.", c.nats.Servers())
	switch {
	case len(fleet.Reports) == 0:
		fmt.Fprintln(command.ErrOrStderr())
	case c.stay:
		fmt.Fprintln(command.ErrOrStderr(), " Sending heartbeats until interrupted.")
		nodes.Run(ctx)
	default:
		fmt.Fprintln(command.ErrOrStderr(), " Without heartbeats the hosts go down after service_down_time; --stay keeps sending them.")
	}
	return nil
}

// Publish sends a fleet once, without its instances' descriptions, which Describe sends.
func Publish(ctx context.Context, scheduler *client.Client, fleet *importer.Fleet) error {
	return publish(ctx, scheduler, publisher.New(scheduler, publisher.Options{}), fleet)
}

// publish sends what confines a host before what lets it take instances.
func publish(ctx context.Context, scheduler *client.Client, nodes *publisher.Publisher, fleet *importer.Fleet) error {
	for _, aggregate := range fleet.Aggregates {
		if err := scheduler.UpdateAggregates(ctx, aggregate); err != nil {
			return fmt.Errorf("aggregate %q: %w", aggregate.Name, err)
		}
	}
	if err := publisher.Each(ctx, fleet.Services, scheduler.UpdateService); err != nil {
		return fmt.Errorf("services: %w", err)
	}
	for _, report := range fleet.Reports {
		nodes.Set(report)
	}
	for _, host := range fleet.Up {
		nodes.SetUp(host, true)
	}
	if err := nodes.Send(ctx, time.Now()); err != nil {
		return fmt.Errorf("reports and heartbeats: %w", err)
	}
	return nil
}

// Describe sends the descriptions of a fleet's instances, whose nodes must have been published.
// A deployment that cannot store descriptions yet is a warning, since the rest of the fleet is of use to it.
func Describe(ctx context.Context, scheduler *client.Client, fleet *importer.Fleet) (warnings []string, err error) {
	unknown, err := scheduler.DescribeInstances(ctx, fleet.Instances...)
	if err != nil {
		if storesDescriptions(ctx, scheduler) || errors.Is(err, context.Canceled) {
			return nil, fmt.Errorf("instances: %w", err)
		}
		return []string{fmt.Sprintf("the instances are not described, which needs a worker in stored format 2 (novasched journal upgrade): %v", err)}, nil
	}
	if len(unknown) > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the %d instances are not described, since no node lists them; the first is %s",
			len(unknown), len(fleet.Instances), unknown[0]))
	}
	return warnings, nil
}

// storesDescriptions takes no answer for a no, since workers that know only format 1 do not serve the question.
func storesDescriptions(ctx context.Context, scheduler *client.Client) bool {
	status, err := scheduler.JournalStatus(ctx)
	return err == nil && status.Format >= 2
}
