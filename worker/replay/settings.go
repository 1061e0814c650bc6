package replay

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Meter reads a node's capacity and zones as the filters do. It serves the novasched command.
type Meter = scheduler.Meter

// Meter returns the meter of Settings. It serves the novasched command.
func (p *Player) Meter() *Meter { return scheduler.NewMeter(p.Settings()) }

// ChangedSetting is an option that a what-if decides by another value than the recording did.
type ChangedSetting struct {
	Option string
	// Was has several values if the option changed during the recording.
	Was []string
	Now string
}

// ChangedSettings compares Options.Settings with the configurations that have
// been played so far. It serves the novasched command.
func (p *Player) ChangedSettings() (changed []ChangedSetting) {
	if !p.IsWhatIf() {
		return nil
	}
	defaults := plugin.Settings{}
	for _, option := range options.Deciding() {
		defaults[option.Key()] = []string{option.Default}
		if option.Kind == plugin.List || option.Kind == plugin.Multi {
			defaults[option.Key()] = plugin.Settings{}.List(option)
		}
	}
	byOption := map[string]ChangedSetting{}
	for _, recorded := range p.schedulers.played() {
		was, now := overlay(defaults, recorded), overlay(defaults, p.options.Settings)
		if p.schedulers.given == nil {
			now = overlay(was, p.options.Settings)
		}
		for key := range overlay(was, now) {
			old, value := strings.Join(was[key], ", "), strings.Join(now[key], ", ")
			if !sameValue(old, value) && !slices.Contains(byOption[key].Was, old) {
				byOption[key] = ChangedSetting{Option: key, Was: append(byOption[key].Was, old), Now: value}
			}
		}
	}
	// No decision depends on the options of a running worker, which a nova.conf may set too.
	for _, option := range options.All() {
		if _, deciding := defaults[option.Key()]; !deciding {
			delete(byOption, option.Key())
		}
	}
	for _, key := range slices.Sorted(maps.Keys(byOption)) {
		changed = append(changed, byOption[key])
	}
	return changed
}

// played lists the recorded configurations that have been seen, or else the defaults.
func (s *schedulers) played() (all []plugin.Settings) {
	texts := maps.Clone(s.texts)
	if last := s.fleet.LastConfig(); last != nil {
		texts[last.ID] = last.Text
		delete(texts, 0)
	}
	for _, text := range slices.Sorted(maps.Values(texts)) {
		if settings, err := options.Recorded(text); err == nil {
			all = append(all, settings)
		}
	}
	return all
}

func overlay(base, over plugin.Settings) plugin.Settings {
	both := maps.Clone(base)
	maps.Copy(both, over)
	return both
}

// sameValue takes 1 and 1.0 for the same.
func sameValue(a, b string) bool {
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return a == b || errA == nil && errB == nil && x == y
}
