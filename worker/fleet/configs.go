package fleet

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Each scheduler keeps an index of the fleet, so few are kept.
const maxSchedulers = 8

// defaultConfig is the id that stands for the default settings.
const defaultConfig = 0

// ErrSettings marks a mistake in Options.Settings. Some show only beside the recorded
// settings, such as the name of an expression that neither defines.
var ErrSettings = errors.New("the configuration is not valid")

// Configs knows the configurations that workers have recorded, by their ids, and makes
// a scheduler for each. If Options.Settings replace them, one scheduler serves for all.
type Configs struct {
	state *state.HostStateMap
	// settings are Options.Settings. They amend the recorded ones unless there is a replacement.
	settings    plugin.Settings
	replacement *scheduler.Scheduler
	// texts holds what Learn was told, which the state may not have yet.
	texts      map[uint64]string
	schedulers map[uint64]*scheduler.Scheduler
}

func newConfigs(m *state.HostStateMap, given Options) (*Configs, error) {
	c := &Configs{
		state:      m,
		settings:   given.Settings,
		texts:      map[uint64]string{defaultConfig: "{}"},
		schedulers: map[uint64]*scheduler.Scheduler{},
	}
	if given.Settings == nil || given.Amend {
		return c, nil
	}
	var err error
	c.replacement, err = scheduler.New(given.Settings, m)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSettings, err)
	}
	return c, nil
}

// Learn makes a configuration known before the state holds it, and after the state has forgotten it.
func (c *Configs) Learn(config *state.Config) { c.texts[config.ID] = config.Text }

func (c *Configs) lastID() uint64 {
	if last := c.state.LastConfig(); last != nil {
		return last.ID
	}
	return defaultConfig
}

func (c *Configs) currentSettings() plugin.Settings {
	if c.replacement != nil {
		return c.settings
	}
	settings, _ := c.Settings(c.lastID()) // the defaults serve a listing; a decision gets the error
	return settings
}

func (c *Configs) current() (*scheduler.Scheduler, error) {
	if c.replacement != nil {
		return c.replacement, nil
	}
	return c.Scheduler(c.lastID())
}

// Scheduler returns the scheduler for the requests that were recorded with a configuration.
func (c *Configs) Scheduler(id uint64) (*scheduler.Scheduler, error) {
	if c.replacement != nil {
		return c.replacement, nil
	}
	if known := c.schedulers[id]; known != nil {
		return known, nil
	}
	if len(c.schedulers) >= maxSchedulers {
		for _, old := range c.schedulers {
			old.Close()
		}
		clear(c.schedulers)
	}
	settings, err := c.Settings(id)
	if err != nil {
		return nil, c.unusable(id, err)
	}
	made, err := scheduler.New(settings, c.state)
	if err != nil {
		return nil, c.unusable(id, err)
	}
	c.schedulers[id] = made
	return made, nil
}

func (c *Configs) unusable(id uint64, cause error) error {
	if c.settings != nil {
		return fmt.Errorf("%w, once laid over the recorded one: %w", ErrSettings, cause)
	}
	return fmt.Errorf("the recorded configuration %016x cannot be used (a plug-in of your own needs the program that has it): %w", id, cause)
}

// Settings returns a copy of a recorded configuration, with Options.Settings laid over it.
func (c *Configs) Settings(id uint64) (plugin.Settings, error) {
	text, found := c.texts[id]
	if !found {
		text, found = c.state.Config(id)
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
	maps.Copy(settings, c.settings)
	for _, option := range append(options.Deciding(), options.OfExpressions(settings)...) {
		for _, value := range settings[option.Key()] {
			if err := option.Validate(value); err != nil {
				return nil, fmt.Errorf("%s %w", option.Key(), err)
			}
		}
	}
	return settings, nil
}

// Seen lists the configurations that were learnt or used last, as they were recorded.
// If no worker has recorded one, it lists the defaults.
func (c *Configs) Seen() []plugin.Settings {
	texts := maps.Clone(c.texts)
	if last := c.state.LastConfig(); last != nil {
		texts[last.ID] = last.Text
		delete(texts, defaultConfig)
	}
	var all []plugin.Settings
	for _, text := range slices.Sorted(maps.Values(texts)) {
		if settings, err := options.Recorded(text); err == nil {
			all = append(all, settings)
		}
	}
	return all
}
