package inventory

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/inventory/nova"
	"github.com/novasched/novasched/messages/client"
)

const (
	inFlight          = 64
	heartbeatInterval = 10 * time.Second
	// reportInterval keeps the nodes well within the default node_expiry.
	reportInterval = time.Hour
)

func (c *importCommand) send(command *cobra.Command, fleet *nova.Fleet) error {
	conn, err := c.nats.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, scheduler := command.Context(), client.New(conn, client.WithPrefix(c.nats.Prefix()))
	if err := Publish(ctx, scheduler, fleet); err != nil {
		return fmt.Errorf("the fleet is not all published, and it is safe to import it again: %w", err)
	}
	if !c.stay {
		fmt.Fprintf(command.ErrOrStderr(), "\nPublished to %s. Without heartbeats the hosts go down after service_down_time; "+
			"--stay keeps sending them.\n", c.nats.Servers())
		return nil
	}
	fmt.Fprintf(command.ErrOrStderr(), "\nPublished to %s. Sending heartbeats until interrupted.\n", c.nats.Servers())
	beats, reports := time.Tick(heartbeatInterval), time.Tick(reportInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-beats:
			err = each(ctx, fleet.Up, scheduler.Heartbeat)
		case <-reports:
			err = each(ctx, fleet.Reports, scheduler.Report)
		}
		if err != nil && ctx.Err() == nil {
			fmt.Fprintln(command.ErrOrStderr(), "warning:", cli.Safe(err.Error()))
		}
	}
}

// Publish sends what confines a host before what lets it take instances.
func Publish(ctx context.Context, scheduler *client.Client, fleet *nova.Fleet) error {
	for _, aggregate := range fleet.Aggregates {
		if err := scheduler.UpdateAggregates(ctx, aggregate); err != nil {
			return fmt.Errorf("aggregate %q: %w", aggregate.Name, err)
		}
	}
	if err := each(ctx, fleet.Services, scheduler.UpdateService); err != nil {
		return fmt.Errorf("services: %w", err)
	}
	if err := each(ctx, fleet.Reports, scheduler.Report); err != nil {
		return fmt.Errorf("reports: %w", err)
	}
	if err := each(ctx, fleet.Up, scheduler.Heartbeat); err != nil {
		return fmt.Errorf("heartbeats: %w", err)
	}
	return nil
}

// each sends in parallel, and stops at the first failure.
func each[T any](ctx context.Context, list []T, send func(context.Context, T) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for _, message := range list {
		if running.Err() == nil {
			group.Go(func() error { return send(running, message) })
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
