package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/roster"
	"github.com/novasched/novasched/worker/view"
)

type journalFlags struct {
	flags.Remote
	wait time.Duration
	// mustBeNewest fails the command unless every journal is in the newest format.
	mustBeNewest bool
}

func journalCommands() []*cobra.Command {
	status := &cobra.Command{
		Use:     "status",
		Short:   "Show the journal's format, and the newest that each worker reads",
		Example: "  novasched journal status",
	}
	upgrade := &cobra.Command{
		Use:   "upgrade",
		Short: "Make sure that the journal is in the newest format",
		Long: `Make sure that the journal is in the newest stored format. Workers upgrade it by themselves once the
last older worker has stopped, so the command fails while one still serves, and names it.`,
		Example: "  novasched journal upgrade",
	}
	new(journalFlags).bind(status)
	(&journalFlags{mustBeNewest: true}).bind(upgrade)
	return []*cobra.Command{terminal.Group("journal", "Show and upgrade the stored format", status, upgrade)}
}

func (f *journalFlags) bind(command *cobra.Command) {
	command.Args = cobra.NoArgs
	command.Flags().DurationVar(&f.wait, "wait", time.Second, "how long to listen for workers")
	f.Bind(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if f.wait <= 0 {
			return terminal.Usagef("--wait must be above 0")
		}
		return f.Connected(command, func(ctx context.Context, conn *nats.Conn) error { return f.run(ctx, command, conn) })
	}
}

func (f *journalFlags) run(ctx context.Context, command *cobra.Command, conn *nats.Conn) error {
	clientOf := func(prefix messages.Prefix) *client.Client { return f.NewClient(conn, prefix) }
	journals, err := roster.Journals(ctx, conn, f.Server.Prefix(), f.wait, clientOf)
	if f.mustBeNewest {
		for _, j := range journals {
			err = errors.Join(err, j.CheckUpgraded())
		}
	}
	if err != nil {
		return err
	}
	return f.write(command.OutOrStdout(), journals)
}

// write prints the journals that answered, and returns the errors of the others.
func (f *journalFlags) write(out io.Writer, journals []*roster.Journal) (err error) {
	var texts []string
	for _, j := range journals {
		switch {
		case j.Err != nil:
			err = errors.Join(err, j.Err)
		case f.JSON:
			err = errors.Join(err, terminal.WriteJSON(out, j))
		default:
			texts = append(texts, journalText(j))
		}
	}
	_, unwritten := io.WriteString(out, strings.Join(texts, "\n"))
	return errors.Join(err, unwritten)
}

func journalText(j *roster.Journal) string {
	advice := ", the newest."
	if j.Format < j.Newest() {
		advice = fmt.Sprintf(". It goes to format %d once every older worker has been replaced.", j.Newest())
	}
	t := terminal.NewTable("WORKER", "MACHINE", "VERSION", "READS FORMAT", "ROLE")
	for _, w := range j.Workers {
		role := "serves"
		if w.Standby {
			role = "stands by"
		}
		t.Add(w.ID, w.Hostname, w.Version, w.Format, role)
	}
	return fmt.Sprintf("The journal of %s is in format %d%s\n\n%s", view.Safe(string(j.Prefix)), j.Format, advice, t)
}
