package offline

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/connect"
	"github.com/novasched/novasched/cmd/internal/settings"
	"github.com/novasched/novasched/worker/replay"
)

// source holds the flags of a command that reads either a file or the live journal.
type source struct {
	path     string
	settings settings.Flags
	format   cli.Format
	nats     connect.Flags
}

func (s *source) bind(command *cobra.Command) {
	command.Flags().SortFlags = false
	command.Flags().StringVar(&s.path, "recording", "", "read this recording or scenario `file` instead of the live journal")
	s.settings.Bind(command)
	s.format.Bind(command)
	s.nats.Bind(command)
	command.MarkFlagsMutuallyExclusive("recording", "nats")
}

// open plays the file, or else the journal as replay.Journal.Since says.
func (s *source) open(command *cobra.Command, since time.Time, options replay.Options) (*replay.Player, error) {
	if s.path != "" {
		return replay.Open(s.path, options)
	}
	conn, err := s.nats.Connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return replay.Journal{Conn: conn, Prefix: s.nats.Prefix(), Since: since}.Open(command.Context(), options)
}
