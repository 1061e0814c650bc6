package commands

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/cluster"
	"github.com/novasched/novasched/worker/fleet"
)

type clusterFlags struct {
	nats   flags.Connection
	format terminal.Format
	wait   time.Duration
}

func clusterCommand() *cobra.Command {
	var f clusterFlags
	status := &cobra.Command{
		Use:   "status",
		Short: "Show the members, the copies of the journal, and who lags",
		Long: `Show the servers that store the journal and the snapshots, which of them leads, and how far
each copy lags. It works on any NATS servers, and needs no worker. It exits with 0 only if
every member is up and every copy is current, so a script can wait on it between restarts.`,
		Example: "  novasched cluster status\n  novasched cluster status --format json",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	status.Flags().DurationVar(&f.wait, "wait", time.Second, "how long to wait for a member's answer")
	f.format.Bind(status)
	f.nats.Bind(status)
	return terminal.Group("cluster", "Show the servers that store the journal", status)
}

func (f *clusterFlags) run(command *cobra.Command, _ []string) error {
	if f.wait <= 0 {
		return terminal.Usagef("--wait must be above 0")
	}
	conn, err := f.nats.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	status, err := cluster.Survey(command.Context(), conn, f.nats.Prefix(), f.nats.Domain(), f.wait)
	if err != nil {
		return err
	}
	if status.Journal.Copies == 0 {
		// A router's prefix has no journal, but its cells have.
		if err := (fleet.Journal{Conn: conn, Prefix: f.nats.Prefix()}).Advise(command.Context(), nil); err != nil {
			return err
		}
	}
	if f.format.JSON {
		err = terminal.WriteJSON(command.OutOrStdout(), status)
	} else {
		err = writeClusterStatus(command.OutOrStdout(), status)
	}
	if err == nil && len(status.Problems) > 0 {
		return errors.New(strings.Join(status.Problems, "\n"))
	}
	return err
}

func writeClusterStatus(out io.Writer, status cluster.Status) error {
	if len(status.Servers) == 0 {
		return nil
	}
	table := terminal.NewTable("MEMBER", "STATE", "JOURNAL", "SNAPSHOTS")
	for _, server := range status.Servers {
		table.Add(server.Name, server.State, describeCopy(server.Journal), describeCopy(server.Snapshots))
	}
	text := table.String()
	if journal, snapshots := status.Journal, status.Snapshots; journal.Current > 0 && snapshots.Current > 0 {
		text += fmt.Sprintf("\nCurrent copies: %d of %d of the journal, %d of %d of the snapshots.\n", journal.Current, journal.Copies, snapshots.Current, snapshots.Copies)
	}
	_, err := io.WriteString(out, text)
	return err
}

func describeCopy(c *cluster.Copy) string {
	switch {
	case c == nil:
		return "-"
	case c.Leader:
		return "leader"
	case c.Current:
		return "current"
	case c.SilentSeconds < 2:
		return fmt.Sprintf("%d behind", c.Lag)
	}
	return fmt.Sprintf("%d behind, silent for %.0f s", c.Lag, c.SilentSeconds)
}
