package commands

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/admin"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

type eventsFlags struct {
	nats   flags.Connection
	format terminal.Format
	filter admin.EventFilter
	after  uint64
	follow bool
}

func eventsCommand() *cobra.Command {
	var f eventsFlags
	command := &cobra.Command{
		Use:   "events [KIND...]",
		Short: "Follow placements, refusals, the ends of claims, and hosts going down",
		Long: `Print the scheduler's events as they happen, until Ctrl-C. The kinds are placed,
refused, confirmed, released, expired, host_down and host_up.

Without --after it needs only the right to subscribe to them. With --after it
reads the journal, as an operator may, and so misses nothing.`,
		Example: `  novasched events
  novasched events host_down host_up --format json
  novasched events --after 41200 --follow=false`,
		RunE: f.run,
	}
	command.Flags().SortFlags = false
	command.Flags().StringVar(&f.filter.Host, "host", "", "only the events of this `host`")
	command.Flags().StringVar(&f.filter.Project, "project", "", "only the placements and refusals of this project's `id`")
	command.Flags().Uint64Var(&f.after, "after", 0, "begin after this `sequence` of the journal; 0 gives all that it holds")
	command.Flags().BoolVar(&f.follow, "follow", true, "with --after, go on at the journal's end")
	f.format.Bind(command)
	f.nats.Bind(command)
	return command
}

func (f *eventsFlags) run(command *cobra.Command, args []string) (err error) {
	f.filter.Kinds, err = admin.ParseEventKinds(args)
	if err != nil {
		return err
	}
	ctx := command.Context()
	warn := func(text string) { terminal.Warn(command, text) }
	tell := func(e messages.Event) error { return f.print(command, e) }
	if command.Flags().Changed("after") {
		return f.nats.WithJournal(func(j fleet.Journal) error {
			j.Follow, j.Warn = f.follow, warn
			if err := j.Events(ctx, f.after, tell); err != nil {
				return j.Advise(ctx, err)
			}
			return nil
		})
	}
	if !f.follow {
		return terminal.Usagef("--follow=false needs --after, since NATS keeps no event")
	}
	began := func(subject string) { fmt.Fprintf(command.ErrOrStderr(), "Following %s until Ctrl-C.\n", subject) }
	return admin.EventFollower{Connect: f.nats.Connect, Prefix: f.nats.Prefix(), Began: began, Warn: warn}.Follow(ctx, tell)
}

// print writes one line, if the event is wanted.
func (f *eventsFlags) print(command *cobra.Command, e messages.Event) error {
	if !f.filter.Picks(&e) {
		return nil
	}
	if f.format.JSON {
		return json.NewEncoder(command.OutOrStdout()).Encode(e)
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), view.Safe(fmt.Sprintf("%s  %6d  %-9s  %s", view.Stamp(e.Time), e.Seq, e.Kind, view.Event(&e))))
	return err
}
