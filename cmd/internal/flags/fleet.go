package flags

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/admin"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/recording"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view/decisions"
)

// Source holds the flags that say which fleet to read, and by which settings to decide on it.
type Source struct {
	// Path names the file. If it is empty, the fleet is the live one.
	Path     string
	Settings Settings
	// NATS reaches the live deployment. A command that binds such flags of its own sets it before Bind.
	NATS *Connection

	confirm bool
	whatIf  fleet.WhatIf
}

// Bind adds the flags to a command.
func (s *Source) Bind(command *cobra.Command) {
	command.Flags().SortFlags = false
	command.Flags().StringVar(&s.Path, "fleet", "", "read this scenario or recording `file` instead of the live deployment")
	BindConfirm(command, &s.confirm)
	s.Settings.Bind(command)
	if s.NATS == nil {
		s.NATS = new(Connection)
		s.NATS.Bind(command)
	}
}

// BindConfirm adds the flag for replay.Options.Confirm.
func BindConfirm(command *cobra.Command, confirm *bool) {
	command.Flags().BoolVar(confirm, "confirm-claims", false, "have a scenario's nodes start and report each instance as soon as it is placed")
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
		return false, terminal.Usagef("--config and --set need --fleet: a running worker goes by its own settings")
	}
	return given("fleet"), nil
}

// List asks a worker for a listing or, with --fleet, takes it from the file's fleet.
func List[Listing any](command *cobra.Command, s *Source, r *Remote,
	ofWorker func(context.Context, admin.Admin) (Listing, error), ofFleet func(*fleet.Fleet) (Listing, error),
) (listing Listing, err error) {
	onFile, err := s.OnFile(command)
	if err != nil {
		return listing, err
	}
	if onFile {
		loaded, err := s.Load(command)
		if err != nil {
			return listing, err
		}
		return ofFleet(loaded)
	}
	err = r.Admin(command, func(ctx context.Context, a admin.Admin) error {
		listing, err = ofWorker(ctx, a)
		return err
	})
	return listing, err
}

// BindWhatIf adds --add-hosts, --like and --without, which Load then applies.
func (s *Source) BindWhatIf(command *cobra.Command) {
	flags := command.Flags()
	flags.IntSliceVar(&s.whatIf.AddHosts, "add-hosts", nil, "suppose that the fleet had `N` more hosts, new-1 and so on, all empty; repeatable, each with its --like")
	flags.StringArrayVar(&s.whatIf.Like, "like", nil, "the `host` whose hardware, traits and aggregates the added hosts have")
	flags.StringArrayVar(&s.whatIf.Without, "without", nil, "suppose that these `hosts` were gone, with their instances; separated by commas")
}

// BindSelection adds --aggregate and --zone to a command.
func BindSelection(command *cobra.Command, s *fleet.Selection) {
	command.Flags().StringArrayVar(&s.Aggregates, "aggregate", nil, "the hosts of the aggregate with this `name`; repeatable")
	command.Flags().StringArrayVar(&s.Zones, "zone", nil, "the hosts of this availability `zone`; repeatable")
}

// Load returns the fleet at the end of the file, or the live fleet as it is now. It is the caller's own copy.
// Behind a router, it is that of the cell which holds the command's --zone, --aggregate or hosts.
func (s *Source) Load(command *cobra.Command) (*fleet.Fleet, error) {
	selection := fleet.Selection{Names: command.Flags().Args(), Aggregates: flagValues(command, "aggregate"), Zones: flagValues(command, "zone")}
	fleets, err := s.load(command, func(j fleet.Journal, options fleet.Options) ([]*fleet.Fleet, error) {
		one, err := j.LoadOne(command.Context(), options, selection)
		return []*fleet.Fleet{one}, err
	})
	if err != nil {
		return nil, err
	}
	return fleets[0], nil
}

// LoadCells is Load for a command that can add up several fleets. Behind a router it returns
// each cell's, or only those which hold the command's --zone. Otherwise it returns one.
func (s *Source) LoadCells(command *cobra.Command) ([]*fleet.Fleet, error) {
	return s.load(command, func(j fleet.Journal, options fleet.Options) ([]*fleet.Fleet, error) {
		return j.LoadAll(command.Context(), options, flagValues(command, "zone"))
	})
}

func (s *Source) load(command *cobra.Command, loadLive func(fleet.Journal, fleet.Options) ([]*fleet.Fleet, error)) ([]*fleet.Fleet, error) {
	bar := terminal.NewProgress(command)
	defer bar.Clear()
	options, err := s.PlayOptions(command, bar)
	if err != nil {
		return nil, err
	}
	if err := s.whatIf.Check(); err != nil {
		return nil, err
	}
	var fleets []*fleet.Fleet
	if s.Path != "" {
		fleets, err = s.loadFile(command, options, bar)
	} else {
		err = s.NATS.WithJournal(func(j fleet.Journal) (err error) {
			j.Warn, j.Progress = bar.Warn, bar.Set
			fleets, err = loadLive(j, options.ForFleet())
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	fleet.WarnOfOverruledRatios(options.Settings, fleets, bar.Warn)
	return fleets, s.whatIf.Apply(fleets, bar.Warn)
}

func (s *Source) loadFile(command *cobra.Command, options replay.Options, bar *terminal.Progress) ([]*fleet.Fleet, error) {
	player, err := replay.Load(command.Context(), s.Path, options)
	if bad, ok := errors.AsType[*recording.LineError](err); ok && bad.Line == 1 {
		err = fmt.Errorf("%w\n--fleet takes a scenario or a recording. 'novasched import FILE --out fleet.jsonl' makes one of an export or a CSV", err)
	}
	if err != nil {
		return nil, err
	}
	bar.Clear()
	decisions.WarnOfUnconfirmed(player, func(text string) { terminal.Warn(command, text) })
	return []*fleet.Fleet{player.Fleet()}, nil
}

// flagValues is empty for a flag that the command lacks.
func flagValues(command *cobra.Command, name string) []string {
	flag := command.Flags().Lookup(name)
	if flag == nil || !flag.Changed {
		return nil
	}
	if list, ok := flag.Value.(interface{ GetSlice() []string }); ok {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}

// WithJournal connects for as long as use reads the deployment's journal.
func (f *Connection) WithJournal(use func(fleet.Journal) error) error {
	conn, err := f.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(fleet.Journal{Conn: conn, Prefix: f.Prefix(), Domain: f.Domain()})
}

// Each plays the file, or else each journal as fleet.Journal.Since says: there are several behind a router.
func (s *Source) Each(command *cobra.Command, since time.Time, options replay.Options, play func(*replay.Player) error) error {
	if err := s.check(command); err != nil {
		return err
	}
	use := func(player *replay.Player, err error) error {
		if err != nil {
			return err
		}
		defer func() { _ = player.Close() }()
		return play(player)
	}
	options.Confirm = s.confirm
	if s.Path != "" {
		return use(replay.Open(s.Path, options))
	}
	return s.NATS.WithJournal(func(j fleet.Journal) error {
		j.Since, j.Warn = since, options.Warn
		return j.Each(command.Context(), flagValues(command, "zone"), func(one fleet.Journal) error {
			return use(replay.OpenJournal(command.Context(), one, options))
		})
	})
}

func (s *Source) check(command *cobra.Command) error {
	if s.confirm && s.Path == "" {
		return terminal.Usagef("--confirm-claims needs a scenario, given with --fleet")
	}
	for _, name := range []string{"fleet", "recording"} {
		switch given := command.Flags().Changed; {
		case given(name) && given("nats"):
			return terminal.Usagef("--%s and --nats exclude each other", name)
		case given(name) && s.Path == "":
			return terminal.Usagef("--%s needs a file's name", name)
		}
	}
	return nil
}

// PlayOptions checks the flags, for a command that opens the file or follows the journal by itself.
func (s *Source) PlayOptions(command *cobra.Command, bar *terminal.Progress) (replay.Options, error) {
	options, err := ReplayOptions(command, &s.Settings, bar)
	options.Confirm = s.confirm
	return options, cmp.Or(err, s.check(command))
}

// ReplayOptions returns what every command plays a file or the journal with.
func ReplayOptions(command *cobra.Command, flags *Settings, bar *terminal.Progress) (options replay.Options, err error) {
	options.Warn, options.Progress = bar.Warn, bar.Set
	if flags.Given() {
		options.Settings, options.Amend, err = flags.LoadAmendments(command)
	}
	return options, err
}
