package commands

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/admin"
)

type schedule struct {
	flags.Remote
	flags           flags.Request
	source          flags.Source
	dryRun, explain bool
	limit           int
}

func scheduleCommand() *cobra.Command {
	s := &schedule{flags: flags.Request{Inherit: true}}
	s.source.NATS = &s.Server
	command := &cobra.Command{
		Use:   "schedule",
		Short: "Choose and claim hosts for instances",
		Long: `Choose a host for each instance, and claim it: for all of them, or for none.

A claim lasts until the node reports the instance, it is released, or it expires.
A refusal shows how many hosts each filter left and the nearest miss, and exits 1.
If no reply arrives, the error gives the --request-id under which to try again safely.

The --id of a running instance moves it, or with --resize resizes it. Whatever the flags
leave out or give as 0, the size too, is then taken from the instance's description.`,
		Example: `  novasched schedule --vcpus 2 --ram 4096 --disk 20
  novasched schedule --vcpus 4 --ram 8G --count 3 --group db --policy anti-affinity
  novasched schedule --vcpus 4 --ram 8G --count 3 --group db --policy anti-affinity --spread-by rack
  novasched schedule --id db-1 --ignore-host compute-7
  novasched schedule --id db-1 --ram 24G --resize
  novasched schedule --vcpus 8 --ram 32G --extra-spec resources:VGPU=1 --dry-run --explain
  novasched schedule --flavor m1.large --flavors flavors.json --fleet fleet.jsonl --config nova.conf
  novasched schedule --request request.json --format json`,
		Args: cobra.NoArgs,
		RunE: s.run,
	}
	s.flags.Bind(command)
	flags := command.Flags()
	flags.BoolVar(&s.dryRun, "dry-run", false, "decide, but claim nothing")
	flags.BoolVar(&s.explain, "explain", false, "show the filters, the ranking and the rejected hosts")
	flags.IntVar(&s.limit, "limit", 10, "`number` of hosts in each list of --explain, at most 100")
	s.source.Bind(command)
	s.Bind(command)
	return command
}

func (s *schedule) run(command *cobra.Command, _ []string) error {
	asked, err := s.flags.Request(command)
	if err != nil {
		return err
	}
	asked.DryRun = asked.DryRun || s.dryRun
	asked.Explain = asked.Explain || s.explain
	switch onFile, err := s.source.OnFile(command); {
	case err != nil:
		return err
	case s.limit < 1:
		return terminal.Usagef("--limit must be at least 1, not %d", s.limit)
	case onFile:
		return s.onFile(command, *asked)
	}
	return s.Admin(command, func(ctx context.Context, a admin.Admin) error {
		reply, err := a.Schedule(ctx, *asked, !s.JSON)
		if err != nil && reply.Error == nil {
			return s.unanswered(command, reply, err)
		}
		return s.show(command, *asked, reply)
	})
}

// onFile decides on the fleet at the end of a file.
func (s *schedule) onFile(command *cobra.Command, asked messages.Request) error {
	loaded, err := s.source.Load(command)
	if errors.Is(err, fs.ErrNotExist) {
		return terminal.Usagef("--fleet: %w", err)
	} else if err != nil {
		return err
	}
	explained := asked
	explained.Explain = asked.Explain || !s.JSON // for a refusal's nearest miss
	reply, err := loaded.Schedule(explained)
	if err != nil {
		return err
	}
	for _, warning := range reply.Warnings {
		terminal.Warn(command, warning)
	}
	return s.show(command, asked, reply)
}

// unanswered passes on the request id, which a safe retry needs.
func (s *schedule) unanswered(command *cobra.Command, reply messages.Reply, err error) error {
	if errors.Is(err, client.ErrUnavailable) {
		err = fmt.Errorf("%w\nTo try again without claiming twice, add --request-id %s", err, reply.RequestID)
	}
	if details, coded := errors.AsType[*messages.Error](err); coded && s.JSON {
		reply.Error = details
		return errors.Join(err, terminal.WriteJSON(command.OutOrStdout(), reply))
	}
	return err
}

func (s *schedule) show(command *cobra.Command, asked messages.Request, reply messages.Reply) (err error) {
	out := command.OutOrStdout()
	invalid := reply.Error != nil && reply.Error.Code == messages.InvalidRequest
	switch {
	case s.JSON:
		err = terminal.WriteJSON(out, reply)
	case invalid:
	case asked.Explain:
		err = terminal.WriteExplained(out, reply, s.limit)
	default:
		err = terminal.WriteReply(out, reply)
	}
	switch {
	case err != nil:
	case invalid:
		err = terminal.Usagef("%w", reply.Error)
	case reply.Error != nil:
		err = terminal.ErrReported
	case asked.DryRun && !s.JSON:
		_, err = fmt.Fprintln(out, "\nDry run: nothing was claimed.")
	}
	return err
}
