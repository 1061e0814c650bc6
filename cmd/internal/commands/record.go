package commands

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/replay"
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
	conn, err := f.nats.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	bar := terminal.NewProgress(command)
	out := &output{path: f.out, stdout: command.OutOrStdout()}
	recorded, err := replay.Journal{
		Conn: conn, Prefix: f.nats.Prefix(), Domain: f.nats.Domain(), Since: since, Follow: f.follow, Warn: bar.Warn, Progress: bar.Set,
	}.Record(command.Context(), out)
	bar.Clear()
	err = cmp.Or(err, out.Close())
	if err != nil && out.Writer != nil {
		return fmt.Errorf("%s is incomplete: %w", f.out, err)
	} else if err != nil {
		return flags.AdviseOfCells(command.Context(), conn, f.nats.Prefix(), err)
	}
	fmt.Fprintf(command.ErrOrStderr(), "Recorded %s and %s, from %s to %s.\n",
		view.Count(recorded.Requests, "request"), view.Count(recorded.Reports, "report"), view.Stamp(recorded.From), view.Stamp(recorded.To))
	return nil
}

// output creates its file at the first write, so that a journal that cannot be read costs no older recording.
type output struct {
	io.Writer
	path   string
	stdout io.Writer
	file   *os.File
	zipper *gzip.Writer
}

func (o *output) Write(data []byte) (n int, err error) {
	switch {
	case o.Writer != nil:
	case o.path == "-":
		o.Writer = o.stdout
	default:
		// A recording names every host, project and instance.
		o.file, err = os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return 0, err
		}
		o.Writer = o.file
		if strings.HasSuffix(strings.ToLower(o.path), ".gz") {
			o.zipper = gzip.NewWriter(o.file)
			o.Writer = o.zipper
		}
	}
	return o.Writer.Write(data)
}

// Flush makes all that was written readable.
func (o *output) Flush() error {
	if o.zipper == nil {
		return nil
	}
	return o.zipper.Flush()
}

func (o *output) Close() (err error) {
	if o.zipper != nil {
		err = o.zipper.Close()
	}
	if o.file != nil {
		err = cmp.Or(err, o.file.Close())
	}
	return err
}
