package commands

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/heap"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view/decisions"
	"github.com/novasched/novasched/worker/web/page"
)

type replayFlags struct {
	settings        flags.Settings
	format          terminal.Format
	verify, confirm bool
	until           string
	limit           int
	html            string

	publish, force bool
	speed          float64
	nats           flags.Connection
}

func replayCommand() *cobra.Command {
	var f replayFlags
	command := &cobra.Command{
		Use:   "replay FILE",
		Short: "Play a scenario or a recording: simulate, verify, or try other settings",
		Long: `Play a file of JSON lines, plain or gzipped (- for standard input).

A scenario holds reports and requests, which are decided in turn. A recording also
holds the decisions, and plays as it happened. Given settings, each of its requests is
decided anew on the state that really held, and the table lists what would have changed.
--config replaces the recorded settings; --set alone changes only the options that it names.`,
		Example: `  novasched replay scenario.jsonl --config nova.conf
  novasched replay month.jsonl --confirm-claims --set filter_scheduler.ram_weight_multiplier=-1
  novasched replay night.jsonl.gz --verify
  novasched replay night.jsonl.gz --set filter_scheduler.ram_weight_multiplier=-1
  novasched replay night.jsonl.gz --until 2026-01-01T03:00:00Z
  novasched replay night.jsonl.gz --html report.html
  novasched replay night.jsonl.gz --publish --nats nats://test:4222 --speed 10`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return f.run(command, args[0]) },
	}
	command.Flags().SortFlags = false
	f.settings.Bind(command)
	f.format.Bind(command)
	command.Flags().BoolVar(&f.verify, "verify", false, "decide each recorded request again, and fail at the first difference")
	flags.BindConfirm(command, &f.confirm)
	command.Flags().StringVar(&f.until, "until", "", "show the fleet at a time (RFC 3339), or just after a request or an instance: `TIME|ID`")
	command.Flags().IntVar(&f.limit, "limit", 200, "the most `rows` in a table; 0 for all")
	command.Flags().StringVar(&f.html, "html", "", "also write a self-contained page of charts and explained decisions to this `file`")
	command.Flags().BoolVar(&f.publish, "publish", false, "send the file's reports, heartbeats, changes and requests to a test deployment")
	command.Flags().Float64Var(&f.speed, "speed", 1, "with --publish, how many `times` faster than the file's clock; 0 for no pauses")
	command.Flags().BoolVar(&f.force, "force", false, "with --publish, go on though the deployment already holds state")
	f.nats.Bind(command)
	command.MarkFlagsMutuallyExclusive("verify", "until", "publish")
	command.MarkFlagsMutuallyExclusive("confirm-claims", "publish")
	command.MarkFlagsMutuallyExclusive("html", "publish")
	return command
}

func (f *replayFlags) check(command *cobra.Command) error {
	given := command.Flags().Changed
	switch {
	case f.limit < 0:
		return terminal.Usagef("--limit must be 0 or more, not %d", f.limit)
	case f.speed < 0 || math.IsNaN(f.speed):
		return terminal.Usagef("--speed must be 0 or more, not %v", f.speed)
	case given("until") && f.until == "":
		return terminal.Usagef("--until needs a time or an id")
	case given("html") && f.html == "":
		return terminal.Usagef("--html needs a file's name")
	case !f.publish && (given("speed") || given("force") || given("nats")):
		return terminal.Usagef("--nats, --speed and --force need --publish")
	case f.publish && !f.nats.Given():
		return terminal.Usagef("--publish needs --nats URL, the test deployment")
	case f.publish && (given("config") || given("set")):
		return terminal.Usagef("with --publish the deployment's workers decide, so give them the settings instead")
	}
	return nil
}

func (f *replayFlags) run(command *cobra.Command, path string) error {
	if err := f.check(command); err != nil {
		return err
	}
	heap.UseHugePages()
	bar := terminal.NewProgress(command)
	options, err := flags.ReplayOptions(command, &f.settings, bar)
	if err != nil {
		return err
	}
	options.Verify, options.Confirm = f.verify, f.confirm
	options.Until, _ = time.Parse(time.RFC3339, f.until) // anything else is an id
	player, report, err := f.open(path, options)
	if err != nil {
		return err
	}
	defer func() { _ = player.Close() }()

	out := bufio.NewWriterSize(command.OutOrStdout(), 64<<10)
	r := &run{replayFlags: f, command: command, player: player, report: report, bar: bar, out: out}
	switch {
	case f.publish:
		err = r.sendInputs()
	case f.until != "":
		err = r.showFleet(options.Until)
	case f.verify:
		err = r.showVerdict()
	case f.format.JSON:
		err = r.showReplies()
	case player.IsWhatIf():
		err = r.showChanges()
	default:
		err = r.showSummary()
	}
	err = cmp.Or(err, out.Flush())
	if err != nil {
		return err
	}
	decisions.WarnOfUnconfirmed(player, r.warn)
	if report == nil {
		return nil
	}
	return r.writePage(path)
}

// run is one replay of a file.
type run struct {
	*replayFlags
	command  *cobra.Command
	player   *replay.Player
	report   *page.Report // nil without --html
	bar      *terminal.Progress
	out      *bufio.Writer
	warnings decisions.Warnings
}

// errEnough ends play early, without an error.
var errEnough = errors.New("enough was played")

// play hands each answer to the report and to visit.
func (r *run) play(visit func(*fleet.Answer) error) error {
	defer r.bar.Clear()
	err := decisions.Each(r.command.Context(), r.player, func(a *fleet.Answer) error {
		if r.report != nil {
			r.report.Add(a)
		}
		for _, warning := range a.Reply.Warnings {
			r.warnOnce(warning, fmt.Sprintf("line %d: ", a.Line))
		}
		return visit(a)
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (r *run) warnOnce(warning, where string) {
	if text := r.warnings.Pick(warning, where); text != "" {
		r.warn(text)
	}
}

// warn puts a warning on the terminal and in the report.
func (r *run) warn(text string) {
	r.bar.Warn(text)
	if r.report != nil {
		r.report.Warn(text)
	}
}

func (r *run) showReplies() error {
	if terminal.IsTerminal(r.command.OutOrStdout()) {
		r.bar.Hide()
	}
	enc := json.NewEncoder(r.out)
	enc.SetEscapeHTML(false)
	return r.play(func(a *fleet.Answer) error { return enc.Encode(&a.Reply) })
}
