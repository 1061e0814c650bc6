package commands

import (
	"errors"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
)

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
