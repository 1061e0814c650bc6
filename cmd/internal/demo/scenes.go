package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/commands"
	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages/client"
)

// scene is a command line that the demo shows, and then really runs.
type scene struct {
	title   string
	command func(*flags.Remote) *cobra.Command
	args    string
}

var scenes = []scene{
	{"One instance gets the best host, and two alternates.",
		commands.ScheduleCommand, "--id web --vcpus 2 --ram 4G --disk 40"},
	{"The members of an anti-affinity group get a host each.",
		commands.ScheduleCommand, "--id db-1 --id db-2 --id db-3 --vcpus 8 --ram 32G --group db --policy anti-affinity"},
	{"A refusal says why.",
		commands.ScheduleCommand, "--vcpus 16 --ram 200G --zone west"},
	{"The claims count at once, before any node has reported them.",
		commands.ListCommand, "--limit 8"},
}

var suggestions = []string{
	"schedule --vcpus 4 --ram 8G --explain",
	"schedule --vcpus 8 --ram 32G --extra-spec resources:VGPU=1 --count 3",
	"claims",
	"instances --host node-02",
	"explain db-2",
	"capacity --vcpus 4 --ram 8G",
	"service disable node-01 --reason upgrade",
	"aggregate list",
	"hosts --watch",
}

func (s scene) play(ctx context.Context, out io.Writer, c *client.Client) error {
	command := s.command(&flags.Remote{Client: c})
	command.SetArgs(strings.Fields(s.args))
	command.SetOut(out)
	command.SilenceErrors, command.SilenceUsage = true, true
	heading := fmt.Sprintf("# %s\n$ novasched %s %s", s.title, command.Name(), s.args)
	if terminal.IsTerminal(out) && os.Getenv("NO_COLOR") == "" {
		heading = "\x1b[1m" + heading + "\x1b[0m"
	}
	fmt.Fprintf(out, "\n%s\n", heading)
	if err := command.ExecuteContext(ctx); !errors.Is(err, terminal.ErrReported) {
		return err
	}
	return nil
}
