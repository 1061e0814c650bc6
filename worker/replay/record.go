package replay

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/journal"
)

// Recorded describes a recording.
type Recorded struct {
	From, To          time.Time
	Reports, Requests int
}

// Record writes what the journal holds now as a recording. If out has a method
// Flush() error, following calls it whenever it has caught up.
func (j Journal) Record(ctx context.Context, out io.Writer) (Recorded, error) {
	r := &recorder{Journal: j, out: out, writer: newWriter(out, j.Prefix)}
	err := j.read(ctx, r)
	return r.recorded, cmp.Or(err, r.writer.flush())
}

// Open plays what the journal holds now, from a temporary recording. Load is
// quicker for a caller that needs the last state and not the history.
func (j Journal) Open(ctx context.Context, options Options) (*Player, error) {
	// The workers have logged the events that they dropped.
	j.Follow = false
	j.Warn = options.Warn
	j.Progress = options.Progress
	options.Warn = nil
	f, err := spool("the journal", func(out io.Writer) error {
		zipper, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
		r := &recorder{Journal: j, writer: newWriter(zipper, j.Prefix), until: options.Until}
		if err := j.read(ctx, r); err != nil {
			return err
		}
		// As for a worker's answer, time passes until now, though the journal may have been quiet.
		r.writer.batch(&state.Record{Seq: r.fleet.Seq() + 1, Time: cmp.Or(r.head.Now, r.writer.time)}, nil)
		return cmp.Or(r.writer.flush(), zipper.Close())
	})
	if err != nil {
		return nil, err
	}
	return newPlayer(f, options)
}

// recorder is the sink that writes a recording. It folds the records before Since in silence.
type recorder struct {
	Journal
	out      io.Writer
	writer   *writer
	head     journal.Head
	fleet    *state.HostStateMap
	started  bool
	recorded Recorded
	// until, unless zero, spares the reading of what a player would leave out.
	until time.Time
}

func (r *recorder) begin(feed *journal.Feed) error {
	r.fleet, r.head = feed.Fleet, feed.Start
	return nil
}

func (r *recorder) committed() bool { return r.started }

// start writes the state as it is, once.
func (r *recorder) start(at time.Time) {
	if !r.started {
		r.writer.start(r.fleet, at)
		r.started = true
		r.recorded.From = r.writer.time
		r.recorded.To = r.writer.time
	}
}

func (r *recorder) add(record journal.Record) error {
	e := record.Entry
	if r.started && !r.until.IsZero() && e.Time.After(r.until) {
		return errCaughtUp
	}
	if !e.Time.Before(r.Since) {
		r.start(e.Time)
	}
	outcomes, _ := r.fleet.Apply(record.Record)
	switch {
	case !r.started:
		return nil
	case e.Host != "":
		r.writer.report(e.Time, e.Host, e.Payload)
		r.recorded.Reports++
	default:
		r.writer.batch(record.Record, outcomes)
	}
	r.recorded.To, r.recorded.Requests = e.Time, r.writer.requests
	return r.writer.err
}

func (r *recorder) caughtUp() error {
	r.start(cmp.Or(r.head.Now, time.Now()))
	if !r.Follow {
		return nil
	}
	err := r.writer.flush()
	if flusher, ok := r.out.(interface{ Flush() error }); ok && err == nil {
		err = flusher.Flush()
	}
	return err
}
