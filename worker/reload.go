package worker

import (
	"errors"
	"maps"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// OnReload has Reload call a function with the new settings, each time that they were valid,
// even if none of the scheduler's has changed. The function must not call Reload or OnReload.
func (w *Worker) OnReload(reloaded func(plugin.Settings)) {
	w.reloading.Lock()
	defer w.reloading.Unlock()
	w.onReload = append(w.onReload, reloaded)
}

// Reload gets the settings from Options.Reread, and has every later request decided by them. It
// loses no request. After an error nothing has changed. An option that takes a restart
// keeps its value, and is logged if the new settings have another.
func (w *Worker) Reload() error {
	w.reloading.Lock()
	defer w.reloading.Unlock()
	fresh, err := w.validSettings()
	if err != nil {
		w.metrics.ReloadFailed.Set(1)
		return err
	}
	w.metrics.ReloadFailed.Set(0)
	before := w.Settings()
	fresh, unapplied := keepFixed(before, fresh)
	changed := core.DifferingOptions(core.Describe(before), core.Describe(fresh))
	if len(changed) > 0 {
		w.service.Reload(fresh)
	}
	for _, reloaded := range w.onReload {
		reloaded(fresh)
	}
	if len(unapplied) > 0 {
		w.log.Warn("these options keep their values until a restart", "options", unapplied)
	}
	w.log.Info("reloaded the settings", "changed", changed)
	return nil
}

func (w *Worker) validSettings() (plugin.Settings, error) {
	if w.reread == nil {
		return nil, errors.New("this worker has no source of settings")
	}
	settings, err := w.reread()
	if err != nil {
		return nil, err
	}
	_, err = scheduler.New(settings, state.New())
	return settings, err
}

// keepFixed returns the fresh settings with the old values of the options that take a restart, and names those that differed.
func keepFixed(old, fresh plugin.Settings) (kept plugin.Settings, unapplied []string) {
	kept = plugin.Settings{}
	maps.Copy(kept, fresh)
	for _, option := range options.Fixed() {
		if old.String(option) != fresh.String(option) {
			kept[option.Key()] = []string{old.String(option)}
			unapplied = append(unapplied, option.Key())
		}
	}
	return kept, unapplied
}

// hangUp does what SIGHUP asks for. A mistake in one file does not hold up the other.
func (w *Worker) hangUp() {
	if w.server != nil && w.server.HasFile() {
		if err := w.server.Reload(); err != nil {
			w.log.Error("SIGHUP: the embedded server keeps its configuration", "cause", oneLine(err))
		} else {
			w.log.Info("SIGHUP: reloaded the embedded server's configuration")
		}
	}
	if err := w.Reload(); err != nil {
		w.log.Error("SIGHUP: the worker keeps its settings", "cause", oneLine(err))
	}
}

// oneLine joins the lines of an error, which has one for each mistake in a file, since a log would show their ends as \n.
func oneLine(err error) string {
	return strings.NewReplacer(":\n", ": ", "\n", "; ").Replace(strings.TrimSpace(err.Error()))
}
