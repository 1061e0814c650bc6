package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/demo"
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
	{title: "A reservation holds room that only one project may take.",
		line: "reservation create launch --project shop --count 6 --vcpus 8 --ram 32G --zone east"},
	{title: "A drain is planned and carried out. These simulated nodes move by themselves, so the move command has nothing to do.",
		line: "plan drain node-09 --apply --yes --move-command true"},
	{title: "The drained host is empty. Claims and held room count at once, before any node has reported them.",
		line: "hosts --limit 9"},
}

var demoSuggestions = []string{
	"schedule --vcpus 4 --ram 8G --explain",
	"schedule --vcpus 8 --ram 32G --extra-spec resources:VGPU=1 --count 3",
	"claims",
	"reservation list",
	"instances --host node-02",
	"explain db-2",
	"capacity --vcpus 4 --ram 8G",
	"plan rolling node-14 node-17 node-20",
	"aggregate list",
	"hosts --watch",
}

// play runs the scene on the demo's deployment.
func (s demoScene) play(ctx context.Context, out io.Writer, running *demo.Demo) error {
	heading := fmt.Sprintf("# %s\n$ novasched %s", s.title, s.line)
	if terminal.IsTerminal(out) && os.Getenv("NO_COLOR") == "" {
		heading = "\x1b[1m" + heading + "\x1b[0m"
	}
	fmt.Fprintf(out, "\n%s\n", heading)
	root := &cobra.Command{Use: "novasched", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(All()...)
	args := append(strings.Fields(s.line), "--nats", running.URL)
	if slices.Contains(args, "--apply") {
		// The run's state would otherwise be kept in the user's home.
		args = append(args, "--state", filepath.Join(running.Dir, "drain.json"))
	}
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(out)
	err := root.ExecuteContext(ctx)
	if s.refused && errors.Is(err, terminal.ErrReported) {
		return nil
	}
	return err
}
