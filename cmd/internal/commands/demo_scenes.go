package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
)

// demoScene is a command line that the demo shows, and then really runs.
type demoScene struct {
	title, line string
	// refused says that the command is meant to fail.
	refused bool
}

var demoScenes = []demoScene{
	{title: "One instance gets the best host, and two alternates.",
		line: "schedule --id web --vcpus 2 --ram 4G --disk 40"},
	{title: "The members of an anti-affinity group get a host each.",
		line: "schedule --id db-1 --id db-2 --id db-3 --vcpus 8 --ram 32G --group db --policy anti-affinity"},
	{title: "A refusal says why.",
		line: "schedule --vcpus 16 --ram 200G --zone west", refused: true},
	{title: "The claims count at once, before any node has reported them.",
		line: "hosts --limit 8"},
}

var demoSuggestions = []string{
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

// play runs the scene on the deployment at url.
func (s demoScene) play(ctx context.Context, out io.Writer, url string) error {
	heading := fmt.Sprintf("# %s\n$ novasched %s", s.title, s.line)
	if terminal.IsTerminal(out) && os.Getenv("NO_COLOR") == "" {
		heading = "\x1b[1m" + heading + "\x1b[0m"
	}
	fmt.Fprintf(out, "\n%s\n", heading)
	root := &cobra.Command{Use: "novasched", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(All()...)
	root.SetArgs(append(strings.Fields(s.line), "--nats", url))
	root.SetOut(out)
	root.SetErr(out)
	err := root.ExecuteContext(ctx)
	if s.refused && errors.Is(err, terminal.ErrReported) {
		return nil
	}
	return err
}
