package commands

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/admin"
	"github.com/novasched/novasched/worker/fleet"
)

func reservationCommand() *cobra.Command {
	return terminal.Group("reservation", "Hold room for a project, or for the loss of a host",
		reservationCreateCommand(), reservationListCommand(), reservationDeleteCommand())
}

type reserveFlags struct {
	flags.Remote
	request flags.Request
	reserve messages.Reserve
	until   string
}

func reservationCreateCommand() *cobra.Command {
	var f reserveFlags
	command := &cobra.Command{
		Use:   "create NAME",
		Short: "Hold room from now on",
		Long: `Hold room for --count instances of a --project, where the filters would place them: for all, or for
none. Only that project's requests of the same size may take it. A refusal says how many would fit, and exits 1.

With --failover, new instances are admitted only while the loss of any one host, or any one
of --zone, is survived. Only moves off a host that is down or disabled may take that room.`,
		Example: `  novasched reservation create sale --project shop --count 10 --vcpus 8 --ram 32G --disk 80 --zone west
  novasched reservation create west-n1 --failover --zone west`,
		Args: terminal.Takes(1, 1),
		RunE: f.run,
	}
	command.Flags().Int64Var(&f.reserve.Count, "count", 0, "`number` of instances to hold room for")
	command.Flags().BoolVar(&f.reserve.Failover, "failover", false, "hold room for the loss of a host, and not for a project")
	command.Flags().StringVar(&f.until, "until", "", "end at this `time` (RFC 3339), or as this date begins in UTC (default: never)")
	f.request.BindReservation(command)
	f.Bind(command)
	return command
}

func (f *reserveFlags) run(command *cobra.Command, args []string) error {
	f.reserve.Name = args[0]
	if err := f.complete(command); err != nil {
		return err
	}
	return f.Call(command, func(ctx context.Context, c *client.Client) error {
		row, err := c.Reserve(ctx, f.reserve)
		out := command.OutOrStdout()
		refusal, coded := errors.AsType[*messages.Error](err)
		switch {
		case coded && f.JSON:
			return errors.Join(err, terminal.WriteJSON(out, map[string]any{"error": refusal}))
		case err != nil:
			return err
		case f.JSON:
			return terminal.WriteJSON(out, messages.ReserveReply{Reservation: row, Warnings: f.Warnings()})
		}
		return terminal.WriteReservations(out, []messages.ReservationRow{row}, false)
	})
}

// complete puts what the other flags say into the reservation.
func (f *reserveFlags) complete(command *cobra.Command) error {
	if command.Flags().Changed("until") {
		until, err := time.Parse(time.DateOnly, f.until)
		if err != nil {
			until, err = time.Parse(time.RFC3339, f.until)
		}
		if err != nil {
			return terminal.Usagef("--until must be a date such as 2027-03-01, or a time such as 2027-03-01T18:00:00Z, not %q", f.until)
		}
		f.reserve.Until = &messages.Time{Time: until}
	}
	if f.reserve.Failover {
		zone, only := f.request.OnlyZone()
		if !only || command.Flags().Changed("count") {
			return terminal.Usagef("--failover takes only --zone and --until: how much it holds follows from the fleet")
		}
		f.reserve.AvailabilityZone = zone
		return nil
	}
	if f.reserve.Count < 1 {
		return terminal.Usagef("give --count, at least 1, with --project and a size; or give --failover")
	}
	request, err := f.request.Request(command)
	if err != nil {
		return err
	}
	if request.ProjectID == "" {
		return terminal.Usagef("give --project, whose requests may take the room")
	}
	f.reserve.Request = *request
	return nil
}

func reservationListCommand() *cobra.Command {
	var r flags.Remote
	source := flags.Source{NATS: &r.Server}
	command := &cobra.Command{
		Use:   "list [NAME]",
		Short: "Show the reservations, and how they stand",
		Long: `Show each reservation and the room that it holds; with NAME, on which nodes too. One that is
SHORT cannot keep its promise at present. Instances are "left out" of a failover reservation if a
filter would keep them off its room, as a trait or a server group may.`,
		Example: `  novasched reservation list
  novasched reservation list launch --format json`,
		Args: terminal.Takes(0, 1),
	}
	source.Bind(command)
	r.Bind(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		name := terminal.Optional(args, 0)
		rows, err := flags.List(command, &source, &r,
			func(ctx context.Context, a admin.Admin) ([]messages.ReservationRow, error) {
				return a.Reservations(ctx, name)
			},
			func(f *fleet.Fleet) ([]messages.ReservationRow, error) { return admin.ReservationsOf(f, name) })
		switch {
		case err != nil:
			return err
		case r.JSON:
			return terminal.WriteJSON(command.OutOrStdout(), messages.ReservationsReply{Reservations: rows})
		}
		return terminal.WriteReservations(command.OutOrStdout(), rows, name != "")
	}
	return command
}

func reservationDeleteCommand() *cobra.Command {
	var r flags.Remote
	command := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Give a reservation's room back; instances that took some of it stay",
		Example: "  novasched reservation delete launch",
		Args:    terminal.Takes(1, 1),
	}
	r.Bind(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return r.Admin(command, func(ctx context.Context, a admin.Admin) error {
			if err := a.DeleteReservation(ctx, args[0]); err != nil {
				return err
			}
			if r.JSON {
				return terminal.WriteJSON(command.OutOrStdout(), messages.UnreserveReply{Deleted: true})
			}
			return r.Changed(command, "Reservation %s is deleted.", args[0])
		})
	}
	return command
}
