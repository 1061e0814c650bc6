package recording

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/internal/journal"
)

// Recorded describes a recording. From is zero if nothing was written.
type Recorded struct {
	From, To          time.Time
	Reports, Requests int
}

// Record writes what a journal holds as a recording. If out has a method
// Flush() error, following calls it whenever it has caught up.
func Record(ctx context.Context, j fleet.Journal, out io.Writer) (Recorded, error) {
	r := NewRecorder(out, j.Prefix)
	r.since = j.Since
	r.follow = j.Follow
	err := j.Read(ctx, r)
	flushErr := r.writer.flush()
	return r.recorded, cmp.Or(err, flushErr)
}

// OpenJournal reads what a journal holds now, from a temporary recording.
// Unless until is zero, the recording may leave out what came after that time.
func OpenJournal(ctx context.Context, j fleet.Journal, until time.Time) (*Reader, error) {
	j.Follow = false
	f, err := spool("the journal", func(out io.Writer) error {
		zipper, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
		r := NewRecorder(zipper, j.Prefix)
		r.since = j.Since
		r.until = until
		if err := j.Read(ctx, r); err != nil {
			return err
		}
		// As for a worker's answer, time passes until now, though the journal may have been quiet.
		r.writer.batch(&state.Record{Seq: r.state.Seq() + 1, Time: cmp.Or(r.head.Now, r.writer.time)}, nil)
		return errors.Join(r.writer.flush(), zipper.Close())
	})
	if err != nil {
		return nil, err
	}
	// It warns of nothing: the workers have logged the events that they dropped.
	return newReader(f, nil)
}

// Recorder is the fleet.Sink that writes a recording.
type Recorder struct {
	out    io.Writer
	writer *writer
	// The records before since are folded in silence. Unless until is zero, the first record after it ends the reading.
	since, until time.Time
	follow       bool

	head     journal.Head
	state    *state.HostStateMap
	started  bool
	recorded Recorded
}

// NewRecorder returns a recorder of every record that it is given. Its last lines are written by CaughtUp.
func NewRecorder(out io.Writer, prefix messages.Prefix) *Recorder {
	return &Recorder{out: out, writer: newWriter(out, prefix)}
}

// Begin implements fleet.Sink.
func (r *Recorder) Begin(feed *journal.Feed) error {
	r.state = feed.Fleet
	r.head = feed.Start
	return nil
}

// Committed implements fleet.Sink.
func (r *Recorder) Committed() bool { return r.started }

// start writes the state as it is, once.
func (r *Recorder) start(at time.Time) {
	if r.started {
		return
	}
	r.writer.start(r.state, at)
	r.started = true
	r.recorded = Recorded{From: r.writer.time, To: r.writer.time}
}

// Add implements fleet.Sink.
func (r *Recorder) Add(record journal.Record) error {
	e := record.Entry
	if r.started && !r.until.IsZero() && e.Time.After(r.until) {
		return fleet.ErrEnough
	}
	if !e.Time.Before(r.since) {
		r.start(e.Time)
	}
	outcomes, _ := r.state.Apply(record.Record)
	switch {
	case !r.started:
		return nil
	case e.Host != "":
		r.writer.report(e.Time, e.Host, e.Payload)
		r.recorded.Reports++
	default:
		r.writer.batch(record.Record, outcomes)
	}
	r.recorded.To = e.Time
	r.recorded.Requests = r.writer.requests
	return r.writer.err
}

// CaughtUp implements fleet.Sink.
func (r *Recorder) CaughtUp() error {
	r.start(cmp.Or(r.head.Now, time.Now()))
	if err := r.writer.flush(); err != nil {
		return err
	}
	if flusher, ok := r.out.(interface{ Flush() error }); ok && r.follow {
		return flusher.Flush()
	}
	return nil
}
