package commands

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/recording"
	"github.com/novasched/novasched/worker/view"
)

type recordFlags struct {
	nats       flags.Connection
	out, since string
	follow     bool
}

func recordCommand() *cobra.Command {
	var f recordFlags
	command := &cobra.Command{
		Use:   "record --out FILE",
		Short: "Copy the journal into one self-contained recording",
		Long: `Write what the journal holds now: the state at the start, then every report, heartbeat, change,
request and decision, as JSON lines. It only reads the journal, so no worker notices.`,
		Example: `  novasched record --out night.jsonl.gz --since 8h
  novasched record --nats nats://broker:4222 --out live.jsonl --since 0s --follow`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.out, "out", "o", "", "the `file` to write, gzipped if it ends in .gz; - for standard output")
	flags.StringVar(&f.since, "since", "", "start this long ago (90m, 1h, 2d), or at this time (RFC 3339); default: as early as the journal allows")
	flags.BoolVar(&f.follow, "follow", false, "go on recording until interrupted")
	f.nats.Bind(command)
	_ = command.MarkFlagRequired("out") // the flag exists
	return command
}

func parseSince(text string) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil || text == "" {
		return at, nil
	}
	ago, err := time.ParseDuration(text)
	if days, found := strings.CutSuffix(text, "d"); found {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		ago = time.Duration(n) * 24 * time.Hour
	}
	if err != nil || ago < 0 {
		return time.Time{}, terminal.Usagef("--since must be a duration such as 1h, or a time such as 2026-01-01T03:00:00Z, not %q", text)
	}
	return time.Now().Add(-ago), nil
}

func (f *recordFlags) run(command *cobra.Command) error {
	since, err := parseSince(f.since)
	if err != nil {
		return err
	}
	return f.nats.WithJournal(func(j fleet.Journal) error {
		j.Since, j.Follow = since, f.follow
		return f.record(command, j)
	})
}

func (f *recordFlags) record(command *cobra.Command, j fleet.Journal) error {
	bar := terminal.NewProgress(command)
	j.Warn, j.Progress = bar.Warn, bar.Set
	file := recording.Create(f.out, 0o600) // a recording names every host, project and instance
	var out io.Writer = file
	if f.out == "-" {
		out = command.OutOrStdout()
	}
	recorded, err := recording.Record(command.Context(), j, out)
	bar.Clear()
	err = errors.Join(err, file.Close())
	if err != nil && !recorded.From.IsZero() {
		return fmt.Errorf("%s is incomplete: %w", f.out, err)
	} else if err != nil {
		return j.Advise(command.Context(), err)
	}
	fmt.Fprintf(command.ErrOrStderr(), "Recorded %s and %s, from %s to %s.\n",
		view.Count(recorded.Requests, "request"), view.Count(recorded.Reports, "report"), view.Stamp(recorded.From), view.Stamp(recorded.To))
	return nil
}
