package bench

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/workload"
)

func scenarioCommand() *cobra.Command {
	var (
		flags    workloadFlags
		requests int
		config   string
	)
	command := &cobra.Command{
		Use:   "scenario",
		Short: "Write a workload as a scenario, with its configuration",
		Long: `Write a workload to standard output, for replay. Once there are as many claims
as hosts, each request is followed by the release of the oldest.`,
		Example: `  novasched bench scenario --workload mixed --write-config mixed.conf > mixed.jsonl
  novasched replay mixed.jsonl --config mixed.conf`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			w, err := flags.load()
			err = cmp.Or(err, within("--requests", requests, 0, maxRequests))
			if err != nil {
				return err
			}
			if config != "" {
				if err := os.WriteFile(config, []byte(novaConf(w.Settings())), 0o644); err != nil {
					return err
				}
			}
			return writeScenario(command.Context(), command.OutOrStdout(), w, requests)
		},
	}
	flags.bind(command)
	command.Flags().IntVar(&requests, "requests", 10_000, "`number` of requests")
	command.Flags().StringVar(&config, "write-config", "", "write the workload's settings to this `file`, as a nova.conf")
	return command
}

func novaConf(settings plugin.Settings) string {
	var text strings.Builder
	current := ""
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		section, name, _ := strings.Cut(key, ".")
		if section != current {
			current = section
			fmt.Fprintf(&text, "[%s]\n", section)
		}
		fmt.Fprintf(&text, "%s = %s\n", name, strings.Join(settings[key], ","))
	}
	return text.String()
}

func writeScenario(ctx context.Context, out io.Writer, w workload.Workload, requests int) (err error) {
	const prefix = messages.DefaultPrefix
	buffer := bufio.NewWriterSize(out, 64<<10)
	write := func(subject string, data any) {
		err = cmp.Or(err, ctx.Err(), terminal.WriteJSON(buffer, struct {
			Time    string `json:"time"`
			Subject string `json:"subject"`
			Data    any    `json:"data"`
		}{"2026-01-01T00:00:00Z", subject, data}))
	}
	for n := 0; n < w.Hosts && err == nil; n++ {
		write(prefix.Report(w.Host(n)), w.Report(n))
		write(prefix.Heartbeat(w.Host(n)), messages.Heartbeat{Host: w.Host(n)})
	}
	for _, aggregate := range w.Aggregates() {
		write(prefix.RPC(messages.MethodUpdateAggregates), messages.UpdateAggregates{Aggregates: []messages.Aggregate{aggregate}})
	}
	for n := 0; n < requests && err == nil; n++ {
		write(prefix.RPC(messages.MethodSelectDestinations), w.Request(n))
		if n >= w.Hosts {
			write(prefix.RPC(messages.MethodRelease), messages.Release{InstanceUUIDs: []string{w.Instance(n - w.Hosts)}})
		}
	}
	return cmp.Or(err, buffer.Flush())
}
