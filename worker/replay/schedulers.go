package replay

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Each scheduler keeps an index of the fleet, so few are kept.
const maxSchedulers = 8

// ErrSettings marks a mistake in Options.Settings. Some show only beside the recorded
// settings, such as the name of an expression that neither defines.
var ErrSettings = errors.New("the configuration is not valid")

// schedulers has a scheduler for the given settings, or one for each recorded configuration.
type schedulers struct {
	fleet *state.HostStateMap
	// settings are those of given or, if that is nil, amend the recorded ones.
	settings plugin.Settings
	given    *scheduler.Scheduler
	// texts holds the recorded configurations, some before the fleet has them.
	texts    map[uint64]string
	recorded map[uint64]*scheduler.Scheduler
}

func (s *schedulers) init(fleet *state.HostStateMap, settings plugin.Settings, amend bool) (err error) {
	// Configuration 0 stands for the defaults.
	*s = schedulers{fleet: fleet, settings: settings, texts: map[uint64]string{0: "{}"}, recorded: map[uint64]*scheduler.Scheduler{}}
	if settings != nil && !amend {
		s.given, err = scheduler.New(settings, fleet)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrSettings, err)
		}
	}
	return nil
}

func (s *schedulers) learn(config *state.Config) { s.texts[config.ID] = config.Text }

func (s *schedulers) lastConfig() uint64 {
	if last := s.fleet.LastConfig(); last != nil {
		return last.ID
	}
	return 0
}

func (s *schedulers) settingsNow() plugin.Settings {
	if s.given != nil {
		return s.settings
	}
	settings, _ := s.recordedSettings(s.lastConfig()) // the defaults serve a listing; a decision gets the error
	return settings
}

func (s *schedulers) now() (*scheduler.Scheduler, error) {
	if s.given != nil {
		return s.given, nil
	}
	return s.of(s.lastConfig())
}

// of returns the scheduler for the requests that were recorded with a configuration.
func (s *schedulers) of(config uint64) (*scheduler.Scheduler, error) {
	if s.given != nil {
		return s.given, nil
	}
	if known := s.recorded[config]; known != nil {
		return known, nil
	}
	if len(s.recorded) >= maxSchedulers {
		for _, old := range s.recorded {
			old.Close()
		}
		clear(s.recorded)
	}
	settings, err := s.recordedSettings(config)
	if err == nil {
		s.recorded[config], err = scheduler.New(settings, s.fleet)
	}
	if err != nil {
		delete(s.recorded, config)
		if s.settings != nil {
			return nil, fmt.Errorf("%w, once laid over the recorded one: %w", ErrSettings, err)
		}
		return nil, fmt.Errorf("the recorded configuration %016x cannot be used (a plug-in of your own needs the program that has it): %w", config, err)
	}
	return s.recorded[config], nil
}

// lacking names, in a sentence, the recorded options that no plug-in of this program has.
// They betray a plug-in that ran unnamed, as one of all weighers.
func (s *schedulers) lacking(config id) string {
	settings, _ := s.recordedSettings(uint64(config)) // of reports the error
	for _, option := range append(options.All(), options.OfExpressions(settings)...) {
		delete(settings, option.Key())
	}
	if len(settings) == 0 {
		return ""
	}
	return " Its worker had a plug-in that this program lacks, with the options " + strings.Join(slices.Sorted(maps.Keys(settings)), ", ") + "."
}

func (s *schedulers) recordedSettings(config uint64) (plugin.Settings, error) {
	text, found := s.texts[config]
	if !found {
		text, found = s.fleet.Config(config)
	}
	if !found {
		return nil, errors.New("the recording does not hold it")
	}
	recorded, err := options.Recorded(text)
	if err != nil {
		return nil, err
	}
	settings := plugin.Settings{}
	maps.Copy(settings, recorded)
	maps.Copy(settings, s.settings)
	for _, option := range append(options.Deciding(), options.OfExpressions(settings)...) {
		for _, value := range settings[option.Key()] {
			if err := option.Validate(value); err != nil {
				return nil, fmt.Errorf("%s %w", option.Key(), err)
			}
		}
	}
	return settings, nil
}
