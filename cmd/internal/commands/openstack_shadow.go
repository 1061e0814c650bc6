package commands

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/openstack"
	"github.com/novasched/novasched/worker/openstack/shadow"
	"github.com/novasched/novasched/worker/view"
)

type shadowFlags struct {
	standInFlags
	format terminal.Format
}

func openstackShadowCommand() *cobra.Command {
	var f shadowFlags
	command := &cobra.Command{
		Use:   "shadow",
		Short: "Compare nova-scheduler's choices with novasched's, and change nothing",
		Long: `Watch Nova's scheduler calls while nova-scheduler decides them, until SIGTERM or Ctrl-C.

For each instance it prints whether novasched would choose the same host, one of
equal weight, or another, and why. It explains Nova's refusals. It prints totals
when it stops.

It reads copies of the messages from queues of its own, so it cannot take, delay
or answer a call. It writes nothing to the databases or to Placement. It runs a
worker as 'novasched serve' does; give it a deployment that nothing else uses.`,
		Example: `  novasched openstack shadow --config /etc/nova/nova.conf
  novasched openstack shadow --config nova.conf --set filter_scheduler.ram_weight_multiplier=-1 --format json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return f.run(command, func(standIn *openstack.StandIn, ctx context.Context, w *worker.Worker) error {
				return f.watch(ctx, standIn, w, command.OutOrStdout())
			})
		},
	}
	f.bind(command)
	f.format.Bind(command)
	return command
}

func (f *shadowFlags) watch(ctx context.Context, standIn *openstack.StandIn, w *worker.Worker, out io.Writer) error {
	totals := map[shadow.Verdict]int{}
	for _, verdict := range shadow.Verdicts {
		totals[verdict] = 0
	}
	err := standIn.Shadow(ctx, w, func(result shadow.Result) {
		totals[result.Verdict]++
		f.print(out, result)
	})
	if err != nil && ctx.Err() == nil {
		return err
	}
	return f.printTotals(out, totals)
}

func verdictWords(verdict shadow.Verdict) string {
	return strings.ReplaceAll(string(verdict), "_", " ")
}

func (f *shadowFlags) print(out io.Writer, r shadow.Result) {
	if f.format.JSON {
		_ = terminal.WriteJSON(out, r) // the totals report a broken output
		return
	}
	hosts := fmt.Sprintf("Nova: %s, novasched: %s", cmp.Or(r.Nova, "no host"), cmp.Or(r.Ours, "no host"))
	switch r.Verdict {
	case shadow.SameHost:
		hosts = r.Nova
	case shadow.BothRefuse, shadow.Unknown:
		hosts = r.Why
	case shadow.Differs:
		hosts += ". " + r.Why
	}
	fmt.Fprintln(out, view.Safe(fmt.Sprintf("%-12s  %s  %s  %s", verdictWords(r.Verdict), r.Instance, r.Flavor, hosts)))
}

func (f *shadowFlags) printTotals(out io.Writer, totals map[shadow.Verdict]int) error {
	if f.format.JSON {
		return terminal.WriteJSON(out, map[string]any{"totals": totals})
	}
	var parts []string
	for _, verdict := range shadow.Verdicts {
		parts = append(parts, fmt.Sprintf("%s %d", verdictWords(verdict), totals[verdict]))
	}
	_, err := fmt.Fprintf(out, "Totals: %s.\n", strings.Join(parts, ", "))
	return err
}
