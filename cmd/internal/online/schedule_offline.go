package online

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/replay"
)

// offline decides on the fleet at the end of a file.
func (s *schedule) offline(command *cobra.Command, asked messages.Request) (err error) {
	options := replay.Options{Warn: func(text string) { fmt.Fprintln(command.ErrOrStderr(), "warning:", cli.Safe(text)) }}
	if s.settings.Given() {
		if options.Settings, err = s.settings.Load(command); err != nil {
			return err
		}
	}
	player, err := replay.Load(command.Context(), s.fleet, options)
	if errors.Is(err, fs.ErrNotExist) {
		return cli.Usagef("--fleet: %w", err)
	} else if err != nil {
		return err
	}
	explained := asked
	explained.Explain = asked.Explain || !s.JSON // for a refusal's nearest miss
	reply, err := player.Schedule(explained)
	if err != nil {
		return err
	}
	return s.show(command, asked, reply)
}
