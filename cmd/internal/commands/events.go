package commands

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/admin"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/refusals"
	"github.com/novasched/novasched/worker/view"
)

type eventsFlags struct {
	nats   flags.Connection
	format terminal.Format
	filter admin.EventFilter
	after  uint64
	since  string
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
reads the journal, as an operator may, and so misses nothing.

With --since it lists the refusals of up to 30 days, with their reasons, and ends.`,
		Example: `  novasched events
  novasched events host_down host_up --format json
  novasched events --after 41200 --follow=false
  novasched events refused --since 7d --project shop`,
		RunE: f.run,
	}
	command.Flags().SortFlags = false
	command.Flags().StringVar(&f.filter.Host, "host", "", "only the events of this `host`")
	command.Flags().StringVar(&f.filter.Project, "project", "", "only the placements and refusals of this project's `id`")
	command.Flags().Uint64Var(&f.after, "after", 0, "begin after this `sequence` of the journal; 0 gives all that it holds")
	command.Flags().BoolVar(&f.follow, "follow", true, "with --after, go on at the journal's end")
	command.Flags().StringVar(&f.since, "since", "", "list the refusals since this long ago (90m, 7d), or since this `time` (RFC 3339)")
	command.MarkFlagsMutuallyExclusive("since", "after")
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
	if command.Flags().Changed("since") {
		return f.listRefusals(command)
	}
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

func (f *eventsFlags) listRefusals(command *cobra.Command) error {
	if !slices.Equal(f.filter.Kinds, []string{string(messages.EventRefused)}) {
		return terminal.Usagef("--since lists only refusals: run novasched events refused --since, or read other kinds with --after")
	}
	since, err := parseSince(f.since)
	if err != nil {
		return err
	}
	listed := false
	list := func(e messages.Event) error {
		listed = listed || f.filter.Picks(&e)
		return f.print(command, e)
	}
	err = f.nats.WithJournal(func(j fleet.Journal) error {
		j.Warn = func(text string) { terminal.Warn(command, text) }
		return j.Each(command.Context(), nil, func(one fleet.Journal) error {
			store, err := refusals.Open(one.Conn, one.Prefix, one.Domain)
			if err != nil {
				return err
			}
			return store.Each(command.Context(), since, list)
		})
	})
	if err == nil && !listed && f.filter.Project != "" {
		terminal.Warn(command, fmt.Sprintf("no refusal is of the project %q; --project takes its id, which in OpenStack is not its name", f.filter.Project))
	}
	return err
}

// print writes one line, if the event is wanted.
func (f *eventsFlags) print(command *cobra.Command, e messages.Event) error {
	if !f.filter.Picks(&e) {
		return nil
	}
	if f.format.JSON {
		return json.NewEncoder(command.OutOrStdout()).Encode(e)
	}
	line := fmt.Sprintf("%s  %6d  %-9s  %s", view.Stamp(e.Time), e.Seq, e.Kind, view.Event(&e))
	if command.Flags().Changed("since") {
		line = fmt.Sprintf("%s  %s: %s", view.Stamp(e.Time), view.Event(&e), e.Reason)
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), view.Safe(line))
	return err
}
