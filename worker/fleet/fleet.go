// Package fleet holds a state together with the settings that decide on it.
// A fleet can be loaded from a journal, kept up to date with it, forked, and
// asked what it would place. Nothing that is done to a fleet reaches a deployment.
package fleet

import (
	"io"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
	"github.com/novasched/novasched/worker/planner"
)

// Options says by which settings a fleet decides. With the zero value it goes
// by the settings that a worker recorded last, or else by the defaults.
type Options struct {
	// Settings, unless nil, decide every request.
	Settings plugin.Settings
	// Amend makes Settings change only their own options of the recorded settings.
	Amend bool
	// Warn, unless nil, is told of doubts about the results.
	Warn func(text string)
}

// Fleet is a state with its settings. It is not safe for concurrent use.
type Fleet struct {
	state   *state.HostStateMap
	options Options
	configs *Configs
	// asked counts the requests that Identify has seen.
	asked int
}

// New returns a fleet that owns the state. It fails with ErrSettings.
func New(m *state.HostStateMap, options Options) (*Fleet, error) {
	configs, err := newConfigs(m, options)
	if err != nil {
		return nil, err
	}
	return &Fleet{state: m, options: options, configs: configs}, nil
}

// State is for reading. A caller that wants to change it calls Apply.
func (f *Fleet) State() *state.HostStateMap { return f.state }

// Settings are those that were given, else those recorded last, else the defaults.
func (f *Fleet) Settings() plugin.Settings { return f.configs.currentSettings() }

// Configs holds the configurations that workers have recorded.
func (f *Fleet) Configs() *Configs { return f.configs }

// Meter reads a node's capacity and zones as the filters of Settings do.
func (f *Fleet) Meter() *scheduler.Meter { return scheduler.NewMeter(f.Settings()) }

// Hosts lists the nodes as the hosts RPC does when it is not asked for detail.
func (f *Fleet) Hosts() []messages.HostRow {
	settings := f.Settings()
	downTime, ratios := settings.DownTime(), settings.Ratios()
	rows := make([]messages.HostRow, f.state.Len())
	for i, h := range f.state.Nodes() {
		rows[i] = h.Row(downTime, ratios)
	}
	return rows
}

// Planner returns a planner that goes by the fleet's settings. While it plans it changes the state,
// and afterwards it puts everything back. So the fleet must be the caller's own: one that was
// loaded, or a fork of one that follows a journal.
func (f *Fleet) Planner() (*planner.Planner, error) {
	decider, err := f.configs.current()
	if err != nil {
		return nil, err
	}
	return planner.New(f.state, decider, f.Settings()), nil
}

// Position is the sequence and the time of a record.
type Position struct {
	Seq  uint64
	Time time.Time
}

// Next is the position of a record that follows the last one at once.
func (f *Fleet) Next() Position { return Position{Seq: f.state.Seq() + 1, Time: f.state.Time()} }

// Apply folds one operation. With a nil operation it only moves the clock.
func (f *Fleet) Apply(at Position, op state.Op) state.Outcome {
	outcomes, _ := f.state.Apply(&state.Record{Seq: at.Seq, Time: at.Time, Batch: state.Batch{Ops: []state.Op{op}}})
	return outcomes[0]
}

// passTime moves the clock as a worker does before it answers, since the journal may have been quiet.
func (f *Fleet) passTime(now time.Time) {
	f.Apply(Position{Seq: f.state.Seq() + 1, Time: now}, nil)
}

// Fork returns a fleet with the same settings on a copy of the state.
// Neither sees what the other does afterwards.
func (f *Fleet) Fork() (*Fleet, error) { return restore(f.state.Snapshot(), f.options) }

// restore is the slow part of a fork. It does not read the fleet that the snapshot was taken of.
func restore(snapshot *state.Snapshot, options Options) (*Fleet, error) {
	in, out := io.Pipe()
	defer in.Close() //nolint:errcheck // closing a pipe never fails
	go func() { out.CloseWithError(snapshot.Encode(out)) }()
	m, err := state.Restore(in)
	if err != nil {
		return nil, err
	}
	return New(m, options)
}
