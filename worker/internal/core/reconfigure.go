package core

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Reconfigure has the Core decide by other settings from its next Step on. No task is lost.
//
// A batch names one configuration, by which a replay checks all its decisions. So while the
// open batch holds any, Reconfigure only closes it and returns false. It must then be called
// again before each Step until it is done. After an error the old settings stay.
func (c *Core) Reconfigure(settings plugin.Settings) (done bool, err error) {
	// While the old configuration is on its way to the journal, addConfig would take it for the new one.
	if len(c.open.tasks) > 0 || c.sent.holdsConfig() {
		c.open.full = true
		return false, nil
	}
	c.open.full = false
	fresh, err := scheduler.New(settings, c.Fleet())
	if err != nil {
		return true, err
	}
	c.scheduler.Close()
	c.scheduler = fresh
	c.Settings = settings
	c.config = Describe(settings)
	// The decider may still have the old settings.
	c.election.decider = ""
	c.Announce()
	return true, nil
}

// DifferingOptions lists, sorted, the options in which two configurations differ.
func DifferingOptions(a, b state.Config) []string {
	var first, second plugin.Settings
	// A text that cannot be read differs in every option.
	_ = json.Unmarshal([]byte(a.Text), &first)
	_ = json.Unmarshal([]byte(b.Text), &second)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(first)), maps.Keys(second))
	keys = slices.DeleteFunc(keys, func(key string) bool { return slices.Equal(first[key], second[key]) })
	slices.Sort(keys)
	return slices.Compact(keys)
}
