package commands

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view"
)

type explainFlags struct {
	source flags.Source
	format terminal.Format
	host   string
	limit  int
}

// explained is the command's result, as --format json prints it.
type explained struct {
	RequestID   string               `json:"request_id"`
	Time        time.Time            `json:"time"`
	Request     *messages.Request    `json:"request"`
	Selections  []messages.Selection `json:"selections,omitempty"`
	Error       *messages.Error      `json:"error,omitempty"`
	Explanation *fleet.Explanation   `json:"explanation,omitempty"`
	// DecidedBy is the weigher that gave the first host most over the second.
	DecidedBy string `json:"decided_by,omitempty"`
	// Recorded is what happened, if the rest is by other settings.
	Recorded *messages.Reply `json:"recorded,omitempty"`
	// Earlier names the last few other requests for the same instance.
	Earlier []string `json:"earlier_requests,omitempty"`
}

func explainCommand() *cobra.Command {
	var f explainFlags
	command := &cobra.Command{
		Use:   "explain ID",
		Short: "Say why a request or an instance got its host, or none",
		Long: `Decide a past request again, on the state that its worker saw, and show the hosts that each
filter left, the ranking with each weigher's share, and which weigher decided.
ID is a request's or an instance's. Of several requests for it, the last is explained.`,
		Example: `  novasched explain vm-17
  novasched explain req-42 --recording night.jsonl.gz --host compute-3`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return f.run(command, args[0]) },
	}
	command.Flags().StringVar(&f.host, "host", "", "also list every filter that this `host` fails")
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
	options.Instance, options.Host = id, f.host
	options.Explain = func(a *fleet.Answer) bool { return a.Concerns(id) }
	// Most questions are about the last minutes, which are quick to read.
	e, err := f.find(command, bar, time.Now().Add(-10*time.Minute), options)
	if err == nil && f.source.Path == "" && (e == nil || e.Explanation == nil || e.Explanation.Caveat != "") {
		e, err = f.find(command, bar, time.Time{}, options)
	}
	switch {
	case err != nil:
		return err
	case e == nil && f.source.Path != "":
		return fmt.Errorf("%s has no request or instance %q", f.source.Path, id)
	case e == nil:
		return fmt.Errorf("the journal has no request or instance %q; it keeps [novasched] replay_window, and no dry run or invalid request", id)
	case f.format.JSON:
		err = terminal.WriteJSON(command.OutOrStdout(), e)
	default:
		err = f.write(command.OutOrStdout(), e)
	}
	if x := e.Explanation; err == nil && x != nil && x.Err != nil {
		return fmt.Errorf("the decision cannot be reproduced: %w", x.Err)
	} else if err == nil && x != nil && f.host != "" && x.HostNodes == 0 {
		return fmt.Errorf("the fleet had no host %q at that time", f.host)
	}
	return err
}

// find returns the last decision in any journal.
func (f *explainFlags) find(command *cobra.Command, bar *terminal.Progress, since time.Time, options replay.Options) (last *explained, err error) {
	err = f.source.Each(command, since, options, func(player *replay.Player) error {
		e, err := lastIn(command, bar, player, options)
		if e != nil && (last == nil || e.Time.After(last.Time)) {
			last = e
		}
		return err
	})
	return last, err
}

func lastIn(command *cobra.Command, bar *terminal.Progress, player *replay.Player, options replay.Options) (e *explained, err error) {
	var earlier []string
	err = play(command.Context(), bar, player, func(a *fleet.Answer) error {
		// A repeat or an invalid request has no explanation, and must not hide a decision.
		if !options.Explain(a) || a.Explanation == nil && e != nil && e.Explanation != nil {
			return nil
		}
		if e != nil && e.RequestID != a.Reply.RequestID {
			earlier = append(earlier[max(0, len(earlier)-9):], e.RequestID)
		}
		e = &explained{
			RequestID: a.Reply.RequestID, Time: a.Time, Request: a.Request,
			Selections: a.Reply.Selections, Error: a.Reply.Error, Explanation: a.Explanation, Earlier: earlier,
		}
		if player.IsWhatIf() {
			e.Recorded = a.Recorded
		}
		if a.Explanation != nil {
			e.DecidedBy = decidingWeigher(a.Explanation.Ranking)
		}
		return nil
	})
	return e, err
}

// decidingWeigher is "" for a tie or a lone host.
func decidingWeigher(ranking []messages.RankedHost) string {
	if len(ranking) < 2 || ranking[0].Weight <= ranking[1].Weight {
		return ""
	}
	lead := func(name string) float64 { return ranking[0].Weighers[name] - ranking[1].Weighers[name] }
	names := slices.Concat(slices.Sorted(maps.Keys(ranking[0].Weighers)), slices.Sorted(maps.Keys(ranking[1].Weighers)))
	return slices.MaxFunc(names, func(a, b string) int { return cmp.Compare(lead(a), lead(b)) })
}

func (f *explainFlags) write(out io.Writer, e *explained) error {
	fmt.Fprintf(out, "%s\n\n", view.Safe(fmt.Sprintf("Request %s at %s: %s", e.RequestID, view.Stamp(e.Time), view.Size(e.Request))))
	reply, x := messages.Reply{Selections: e.Selections, Error: e.Error}, e.Explanation
	if x == nil || x.Err != nil {
		return terminal.WriteReply(out, reply)
	}
	reply.Explanation = &x.Explanation
	if err := terminal.WriteExplained(out, reply, f.limit); err != nil {
		return err
	}
	if notes := e.notes(); len(notes) > 0 {
		fmt.Fprintf(out, "\n%s\n", view.SafeLines(strings.Join(notes, "\n")))
	}
	if len(x.HostFailures) > 0 {
		fmt.Fprintf(out, "\nEvery filter that %s fails:\n%s", view.Safe(f.host), terminal.Rejections(x.HostFailures))
	} else if x.HostNodes > 0 {
		fmt.Fprintf(out, "\n%s passes every filter%s.\n", view.Safe(f.host), Standing(x.Ranking, f.host))
	}
	return nil
}

// Standing continues a sentence about a host that passes every filter.
func Standing(ranking []messages.RankedHost, host string) string {
	if i := slices.IndexFunc(ranking, func(h messages.RankedHost) bool { return h.Host == host }); i >= 0 {
		return fmt.Sprintf(", and ranks %d with weight %.3f", i+1, ranking[i].Weight)
	}
	return fmt.Sprintf(", but is not among the best %d", len(ranking))
}

// margin keeps the digits of a close decision.
func margin(weight float64) string {
	if weight < 0.01 {
		return fmt.Sprintf("%.2g", weight)
	}
	return fmt.Sprintf("%.3f", weight)
}

func (e *explained) notes() (notes []string) {
	ranking := e.Explanation.Ranking
	name := func(i int) string { return view.NodeName(ranking[i].Host, ranking[i].Node) }
	switch {
	case len(ranking) == 1:
		notes = append(notes, fmt.Sprintf("Only %s was left, so no weigher had a say.", name(0)))
	case e.DecidedBy != "":
		notes = append(notes, fmt.Sprintf("%s decided between first and second: it gave %s %s more than %s, which is %s behind in all.",
			e.DecidedBy, name(0), margin(ranking[0].Weighers[e.DecidedBy]-ranking[1].Weighers[e.DecidedBy]), name(1), margin(ranking[0].Weight-ranking[1].Weight)))
	case len(ranking) > 1:
		notes = append(notes, fmt.Sprintf("%s and %s weigh the same, so no weigher decided between them.", name(0), name(1)))
	}
	about := max(0, slices.IndexFunc(e.Selections, func(s messages.Selection) bool { return s.InstanceUUID == e.Explanation.Later }))
	if len(e.Selections) > 0 && len(ranking) > 0 {
		got := view.NodeName(e.Selections[about].Host, e.Selections[about].Node)
		if taken := e.Explanation.Taken; taken > 0 {
			notes = append(notes, fmt.Sprintf("It got %s because the %s above it no longer held when the claim was stored: another request or a change came first.",
				got, view.Count(taken, "host")))
		} else if got != name(0) {
			notes = append(notes, fmt.Sprintf("It got %s by the random choice among the best hosts.", got))
		}
	}
	if len(e.Selections) > 1 {
		notes = append(notes, fmt.Sprintf("The filters and the ranking are those of %s, instance %d of %d.", e.Selections[about].InstanceUUID, about+1, len(e.Selections)))
	}
	if e.Recorded != nil {
		notes = append(notes, "This is by the settings that you gave. What happened: "+view.Verdict(e.Recorded)+".")
	}
	if e.Explanation.Caveat != "" {
		notes = append(notes, e.Explanation.Caveat)
	}
	if len(e.Earlier) > 0 {
		notes = append(notes, "Earlier requests for this instance: "+strings.Join(e.Earlier, ", "))
	}
	return notes
}
