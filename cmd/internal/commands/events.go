package commands

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

type eventsFlags struct {
	nats          flags.Connection
	format        terminal.Format
	kinds         []string
	host, project string
	after         uint64
	follow        bool
}

// eventsCommands returns this package's subcommands.
func eventsCommands() []*cobra.Command {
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
	command.Flags().StringVar(&f.host, "host", "", "only the events of this `host`")
	command.Flags().StringVar(&f.project, "project", "", "only the placements and refusals of this project's `id`")
	command.Flags().Uint64Var(&f.after, "after", 0, "begin after this `sequence` of the journal; 0 gives all that it holds")
	command.Flags().BoolVar(&f.follow, "follow", true, "with --after, go on at the journal's end")
	f.format.Bind(command)
	f.nats.Bind(command)
	return []*cobra.Command{command}
}

func (f *eventsFlags) run(command *cobra.Command, args []string) error {
	var known []string
	for _, kind := range messages.EventKinds() {
		known = append(known, string(kind))
	}
	f.kinds = strings.Fields(strings.ReplaceAll(strings.Join(args, " "), ",", " "))
	for _, kind := range f.kinds {
		if !slices.Contains(known, kind) {
			return terminal.Usagef("%w", fleet.Unknown("kind of event", kind, known))
		}
	}
	switch {
	case command.Flags().Changed("after"):
		return f.readJournal(command)
	case !f.follow:
		return terminal.Usagef("--follow=false needs --after, since NATS keeps no event")
	}
	return f.subscribe(command)
}

func (f *eventsFlags) readJournal(command *cobra.Command) error {
	conn, err := f.nats.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	journal := fleet.Journal{Conn: conn, Prefix: f.nats.Prefix(), Domain: f.nats.Domain(), Follow: f.follow, Warn: func(text string) { terminal.Warn(command, text) }}
	if err := journal.Events(command.Context(), f.after, func(e messages.Event) error { return f.print(command, e) }); err != nil {
		return journal.Advise(command.Context(), err)
	}
	return nil
}

func (f *eventsFlags) subscribe(command *cobra.Command) error {
	ctx, fail := context.WithCancelCause(command.Context())
	defer fail(nil)
	const mend = "; --after reads what was missed from the journal"
	conn, err := f.nats.Connect(nats.NoCallbacksAfterClientClose(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				fail(fmt.Errorf("%w; the events need the role events or operator", err))
			}
		}),
		nats.DisconnectErrHandler(func(*nats.Conn, error) {
			terminal.Warn(command, "NATS is away, and events are missed until it is back"+mend)
		}))
	if err != nil {
		return err
	}
	defer conn.Close()
	subject := f.nats.Prefix().Event("*")
	subscription, err := conn.SubscribeSync(subject)
	err = errors.Join(err, conn.Flush())
	if err != nil {
		return err
	}
	fmt.Fprintf(command.ErrOrStderr(), "Following %s until Ctrl-C.\n", subject)
	for {
		var e messages.Event
		switch msg, err := subscription.NextMsgWithContext(ctx); {
		case command.Context().Err() != nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, nats.ErrSlowConsumer):
			terminal.Warn(command, "events came faster than they were printed, and some are dropped"+mend)
		case err != nil:
			return err
		case json.Unmarshal(msg.Data, &e) != nil || e.Kind == "":
			terminal.Warn(command, "skipped a message on "+msg.Subject+" that is no event")
		default:
			if err := f.print(command, e); err != nil {
				return err
			}
		}
	}
}

// print writes one line, if the event is wanted.
func (f *eventsFlags) print(command *cobra.Command, e messages.Event) error {
	if len(f.kinds) > 0 && !slices.Contains(f.kinds, string(e.Kind)) || f.host != "" && f.host != e.Host || f.project != "" && f.project != e.ProjectID {
		return nil
	}
	if f.format.JSON {
		return json.NewEncoder(command.OutOrStdout()).Encode(e)
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), view.Safe(fmt.Sprintf("%s  %6d  %-9s  %s", view.Stamp(e.Time), e.Seq, e.Kind, view.Event(&e))))
	return err
}
