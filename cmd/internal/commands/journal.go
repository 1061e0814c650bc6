package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/view"
)

type journalFlags struct {
	flags.Remote
	wait time.Duration
}

// status is one journal, as --format json prints it.
type journalStatus struct {
	Prefix messages.Prefix `json:"subject_prefix"`
	messages.JournalStatus
	Workers []workerRow `json:"workers"`

	client *client.Client
	// err says why the journal's format is not known.
	err error
}

type workerRow struct {
	ID       string `json:"id"`
	Hostname string `json:"hostname,omitempty"`
	Version  string `json:"version"`
	// Format is the newest that the worker reads.
	Format int `json:"format"`
	// answersStatus is false for the workers that know only format 1, which lack that RPC.
	answersStatus bool
}

// journalCommands returns this package's subcommands.
func journalCommands() []*cobra.Command {
	return []*cobra.Command{terminal.Group("journal", "Show and upgrade the stored format",
		complete(&cobra.Command{
			Use:     "status",
			Short:   "Show the journal's format, and the newest that each worker reads",
			Example: "  novasched journal status",
		}, false),
		complete(&cobra.Command{
			Use:   "upgrade",
			Short: "Move the journal to the newest format, for good",
			Long: `Move the journal to the newest stored format. It cannot be undone, and older releases cannot
read the journal afterwards, so the command refuses while an older worker serves. Placements go on meanwhile.`,
			Example: "  novasched journal upgrade",
		}, true))}
}

func complete(command *cobra.Command, upgrade bool) *cobra.Command {
	var f journalFlags
	command.Args = cobra.NoArgs
	command.Flags().DurationVar(&f.wait, "wait", time.Second, "how long to listen for workers")
	f.Bind(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if f.wait <= 0 {
			return terminal.Usagef("--wait must be above 0")
		}
		return f.Connected(command, func(ctx context.Context, conn *nats.Conn) error {
			journals, err := f.survey(command, conn)
			if err == nil && upgrade {
				err = upgradeAll(ctx, journals)
			}
			if err != nil {
				return err
			}
			return f.write(command.OutOrStdout(), journals)
		})
	}
	return command
}

// survey finds the deployment's journal or, behind a router, each cell's.
func (f *journalFlags) survey(command *cobra.Command, conn *nats.Conn) (journals []*journalStatus, err error) {
	ctx := command.Context()
	for _, cell := range flags.Cells(ctx, conn, f.Server.Prefix()).Cells {
		journals = append(journals, &journalStatus{Prefix: messages.Prefix(cell.Name)})
	}
	if journals == nil {
		journals = []*journalStatus{{Prefix: f.Server.Prefix()}}
	}
	serving, err := discover(ctx, conn, f.wait)
	if err != nil {
		return nil, err
	}
	for _, j := range journals {
		j.client, j.Workers = f.NewClient(conn, j.Prefix), []workerRow{}
		for _, ping := range serving {
			if m := ping.Metadata; m["subject_prefix"] == string(j.Prefix) {
				format, err := strconv.Atoi(m["format"])
				j.Workers = append(j.Workers, workerRow{
					ID: cmp.Or(m["worker"], ping.ID), Hostname: m["hostname"], Version: ping.Version, Format: max(1, format), answersStatus: err == nil,
				})
			}
		}
		slices.SortFunc(j.Workers, func(a, b workerRow) int {
			return cmp.Or(strings.Compare(a.Hostname, b.Hostname), strings.Compare(a.ID, b.ID))
		})
		j.readFormat(ctx)
	}
	return journals, nil
}

func (j *journalStatus) readFormat(ctx context.Context) {
	if len(j.Workers) > 0 && !slices.ContainsFunc(j.Workers, func(w workerRow) bool { return w.answersStatus }) {
		// Those workers would have stopped at a newer entry.
		j.Format, j.NewestFormat = 1, 1
		return
	}
	j.JournalStatus, j.err = j.client.JournalStatus(ctx)
	if j.err == nil && len(j.Workers) == 0 {
		j.err = errors.New("a worker answers, but none was discovered, so their formats are not known; " +
			"this user must be allowed to publish on $SRV.>, and --wait must outlast a round trip")
	}
	if j.err != nil {
		j.err = fmt.Errorf("%s: %w", j.Prefix, j.err)
	}
}

// obstacle says why the journal must not be upgraded now.
func (j *journalStatus) obstacle() error {
	// The worker that takes the RPC upgrades to the newest format that it knows, which may be newer than this program's.
	newest := state.NewestFormat
	for _, w := range j.Workers {
		newest = max(newest, w.Format)
	}
	var older []string
	for _, w := range j.Workers {
		if w.Format < newest {
			older = append(older, fmt.Sprintf("  worker %s on %s, version %s, reads only format %d", w.ID, cmp.Or(w.Hostname, "a machine that it does not name"), w.Version, w.Format))
		}
	}
	if j.err != nil || older == nil {
		return j.err
	}
	return fmt.Errorf("the journal of %s cannot go to format %d while an older worker serves:\n%s\nUpgrade or stop each, then try again. Nothing was changed",
		j.Prefix, newest, strings.Join(older, "\n"))
}

// upgradeAll begins only if no journal has an obstacle.
func upgradeAll(ctx context.Context, journals []*journalStatus) (err error) {
	for _, j := range journals {
		err = errors.Join(err, j.obstacle())
	}
	for _, j := range journals {
		if err == nil && j.Format < j.NewestFormat {
			j.JournalStatus, err = j.client.UpgradeJournal(ctx)
		}
	}
	return err
}

// write prints the journals that answered, and returns the errors of the others.
func (f *journalFlags) write(out io.Writer, journals []*journalStatus) (err error) {
	var texts []string
	for _, j := range journals {
		switch {
		case j.err != nil:
			err = errors.Join(err, j.err)
		case f.JSON:
			err = errors.Join(err, terminal.WriteJSON(out, j))
		default:
			texts = append(texts, j.words())
		}
	}
	_, unwritten := io.WriteString(out, strings.Join(texts, "\n"))
	return errors.Join(err, unwritten)
}

func (j *journalStatus) words() string {
	advice := ", the newest."
	switch {
	case j.Format >= max(j.NewestFormat, state.NewestFormat):
	case j.obstacle() != nil:
		advice = ". Replace the workers that read no newer one, then run 'novasched journal upgrade'."
	default:
		advice = fmt.Sprintf(". Every worker reads format %d: run 'novasched journal upgrade'.", j.NewestFormat)
	}
	t := terminal.NewTable("WORKER", "MACHINE", "VERSION", "READS FORMAT")
	for _, w := range j.Workers {
		t.Add(w.ID, w.Hostname, w.Version, w.Format)
	}
	return fmt.Sprintf("The journal of %s is in format %d%s\n\n%s", view.Safe(string(j.Prefix)), j.Format, advice, t)
}
