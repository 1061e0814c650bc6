// Package fleet is the one way in which a command reads a fleet: from a scenario
// or a recording, or from the journal of a live deployment. Neither needs a worker.
package fleet

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/connect"
	"github.com/novasched/novasched/cmd/internal/progress"
	"github.com/novasched/novasched/cmd/internal/settings"
	"github.com/novasched/novasched/worker/replay"
)

// Source holds the flags that say which fleet to read, and by which settings to decide on it.
type Source struct {
	// Path names the file. If it is empty, the fleet is the live one.
	Path     string
	Settings settings.Flags
	// NATS reaches the live deployment. A command that binds such flags of its own sets it before Bind.
	NATS *connect.Flags

	whatIf whatIf
}

// Bind adds the flags to a command.
func (s *Source) Bind(command *cobra.Command) {
	command.Flags().SortFlags = false
	command.Flags().StringVar(&s.Path, "fleet", "", "read this scenario or recording `file` instead of the live deployment")
	s.Settings.Bind(command)
	if s.NATS == nil {
		s.NATS = new(connect.Flags)
		s.NATS.Bind(command)
	}
}

// BindRecording adds --recording as another name for --fleet.
func (s *Source) BindRecording(command *cobra.Command) {
	command.Flags().StringVar(&s.Path, "recording", "", "another name for --fleet `file`")
	command.MarkFlagsMutuallyExclusive("fleet", "recording")
}

// OnFile is for a command that asks a worker unless it has --fleet. It says whether it has.
func (s *Source) OnFile(command *cobra.Command) (bool, error) {
	given := command.Flags().Changed
	if !given("fleet") && (given("config") || given("set")) {
		return false, cli.Usagef("--config and --set need --fleet: a running worker goes by its own settings")
	}
	return given("fleet"), nil
}

// Load returns a player that holds the fleet at the end of the file, or the live
// fleet as it is now. The fleet is the caller's own copy, and needs no Close.
func (s *Source) Load(command *cobra.Command) (*replay.Player, error) {
	bar := progress.New(command)
	defer bar.Clear()
	options, err := Options(command, &s.Settings, bar)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.check(command), s.whatIf.check()); err != nil {
		return nil, err
	}
	player, err := s.load(command, options)
	if err != nil {
		return nil, err
	}
	bar.Clear()
	warnOfOverruledRatios(command, options, []*replay.Player{player})
	return player, s.whatIf.apply(command, []*replay.Player{player})
}

func (s *Source) load(command *cobra.Command, options replay.Options) (*replay.Player, error) {
	if s.Path != "" {
		player, err := replay.Open(s.Path, options)
		if err != nil {
			return nil, err
		}
		return player, player.Finish(command.Context())
	}
	conn, err := s.NATS.Connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return replay.Journal{Conn: conn, Prefix: s.NATS.Prefix(), Domain: s.NATS.Domain()}.Load(command.Context(), options)
}

// Open begins to play the file, or else the journal as replay.Journal.Since says.
func (s *Source) Open(command *cobra.Command, since time.Time, options replay.Options) (*replay.Player, error) {
	if err := s.check(command); err != nil {
		return nil, err
	}
	if s.Path != "" {
		return replay.Open(s.Path, options)
	}
	conn, err := s.NATS.Connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return replay.Journal{Conn: conn, Prefix: s.NATS.Prefix(), Domain: s.NATS.Domain(), Since: since}.Open(command.Context(), options)
}

func (s *Source) check(command *cobra.Command) error {
	for _, name := range []string{"fleet", "recording"} {
		switch given := command.Flags().Changed; {
		case given(name) && given("nats"):
			return cli.Usagef("--%s and --nats exclude each other", name)
		case given(name) && s.Path == "":
			return cli.Usagef("--%s needs a file's name", name)
		}
	}
	return nil
}

// Options returns what every command plays a file or the journal with.
func Options(command *cobra.Command, flags *settings.Flags, bar *progress.Bar) (options replay.Options, err error) {
	options.Warn, options.Progress = bar.Warn, bar.Set
	if flags.Given() {
		options.Settings, options.Amend, err = flags.LoadAmendments(command)
	}
	return options, err
}
