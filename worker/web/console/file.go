package console

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view/decisions"
)

// file is the source of a scenario or a recording, which is played to its end once.
type file struct {
	path string
	// confirm is as in replay.Options.
	confirm bool
	replica *replica

	mu    sync.Mutex
	fleet *fleet.Fleet
}

// Load plays a scenario or a recording, and returns a source that shows it as of its end.
func Load(ctx context.Context, path string, options replay.Options) (Source, error) {
	if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
		return nil, config.Mistakef("the console needs a plain file, since it reads the file again for each explanation")
	}
	f := &file{path: path, confirm: options.Confirm}
	r := &replica{viewer: f, recent: new(recent), given: fleet.Options{Settings: options.Settings, Amend: options.Amend}}
	tell := options.Warn
	options.Warn = func(text string) {
		r.warnings.Add(text)
		if tell != nil {
			tell(text)
		}
	}
	player, err := replay.Open(path, options)
	if err != nil {
		return nil, err
	}
	err = decisions.Each(ctx, player, func(a *fleet.Answer) error {
		// With other settings, a recording's Reply is what would have happened. The feed shows what did.
		happened := *a
		if a.Recorded != nil {
			happened.Reply = *a.Recorded
		}
		r.recent.add(happened.Events())
		return nil
	})
	decisions.WarnOfUnconfirmed(player, options.Warn)
	r.simulated = !player.IsRecording()
	f.replica = r
	f.fleet = player.Fleet()
	return f, errors.Join(err, player.Close())
}

func (f *file) name() string { return filepath.Base(f.path) }

func (f *file) open(context.Context, time.Duration) (*replica, error) { return f.replica, nil }

func (f *file) play(_ context.Context, _ time.Time, options replay.Options, use func(*replay.Player) error) error {
	options.Confirm = f.confirm
	player, err := replay.Open(f.path, options)
	if err != nil {
		return err
	}
	return errors.Join(use(player), player.Close())
}

func (f *file) View(look func(*fleet.Fleet)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	look(f.fleet)
}

func (f *file) Fork() (*fleet.Fleet, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fleet.Fork()
}

func (f *file) Err() error { return nil }
