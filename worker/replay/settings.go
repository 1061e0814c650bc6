package replay

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/recording"
)

// ChangedSetting is an option that a what-if decides by another value than the recording did.
type ChangedSetting struct {
	Option string
	// Was has several values if the option changed during the recording.
	Was []string
	Now string
}

// ChangedSettings compares Options.Settings with the configurations that have
// been played so far.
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
	for _, recorded := range p.fleet.Configs().Seen() {
		was, now := overlay(defaults, recorded), overlay(defaults, p.options.Settings)
		if p.options.Amend {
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

// lacking names, in a sentence, the recorded options that no plug-in of this program has.
// They betray a plug-in that ran unnamed, as one of all weighers.
func (p *Player) lacking(batch *recording.Batch) string {
	settings, _ := p.fleet.Configs().Settings(uint64(batch.Config)) // deciding by them reports the error
	for _, option := range append(options.All(), options.OfExpressions(settings)...) {
		delete(settings, option.Key())
	}
	if len(settings) == 0 {
		return ""
	}
	return " Its worker had a plug-in that this program lacks, with the options " + strings.Join(slices.Sorted(maps.Keys(settings)), ", ") + "."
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
