package commands

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view/decisions"
)

type explainFlags struct {
	source flags.Source
	format terminal.Format
	host   string
	limit  int
}

func explainCommand() *cobra.Command {
	var f explainFlags
	command := &cobra.Command{
		Use:   "explain ID",
		Short: "Say why a request or an instance got its host, or none",
		Long: `Decide a past request again, on the state that its worker saw, and show the hosts that each
filter left, the ranking with each weigher's share, and which weigher decided.
ID is a request's, an instance's or Nova's req-… id, or an instance's name. Of several
requests for it, the last is explained. Of a refusal that has left the journal, the
reason is still known for 30 days.`,
		Example: `  novasched explain vm-17
  novasched explain req-42 --recording night.jsonl.gz --host compute-3`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return f.run(command, args[0]) },
	}
	command.Flags().StringVar(&f.host, "host", "", "also list every filter that this `host`, or host/node, fails")
	command.Flags().IntVar(&f.limit, "limit", 10, "the most `hosts` in each list, up to 100")
	f.format.Bind(command)
	f.source.Bind(command)
	f.source.BindRecording(command)
	return command
}

func (f *explainFlags) run(command *cobra.Command, id string) error {
	if f.limit < 1 {
		return terminal.Usagef("--limit must be at least 1, not %d", f.limit)
	}
	bar := terminal.NewProgress(command)
	options, err := flags.ReplayOptions(command, &f.source.Settings, bar)
	if err != nil {
		return err
	}
	found, err := f.find(command, decisions.Question{ID: id, Host: f.host}, options)
	bar.Clear()
	switch {
	case err != nil:
		return err
	case found == nil && f.source.Path != "":
		return fmt.Errorf("%s has no request or instance %q", f.source.Path, id)
	case found == nil:
		return fmt.Errorf("the journal has no request or instance %q; it keeps [novasched] replay_window, and no dry run, "+
			"invalid request or name of a deleted instance", id)
	}
	terminal.Warn(command, found.Warnings...)
	if f.format.JSON {
		err = terminal.WriteJSON(command.OutOrStdout(), found)
	} else {
		err = terminal.WriteDecision(command.OutOrStdout(), found, f.host, f.limit)
	}
	if err != nil {
		return err
	}
	return found.Err(f.host)
}

func (f *explainFlags) find(command *cobra.Command, question decisions.Question, options replay.Options) (*decisions.Decision, error) {
	history := func(since time.Time, options replay.Options, use func(*replay.Player) error) error {
		return f.source.Each(command, since, options, use)
	}
	if f.source.Path != "" {
		return question.Find(command.Context(), history, time.Time{}, options)
	}
	var found *decisions.Decision
	err := f.source.NATS.WithJournal(func(deployment fleet.Journal) (err error) {
		found, err = question.FindInDeployment(command.Context(), deployment, history, options)
		return err
	})
	return found, err
}
