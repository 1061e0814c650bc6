package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/journal"
)

// A recording that is not following gives up when the journal is silent for this long.
const patience = 15 * time.Second

// Journal is a deployment's journal. Reading it writes nothing, and needs no worker.
type Journal struct {
	Conn   *nats.Conn
	Prefix messages.Prefix
	// Since leaves out what came before. The zero time takes all that the journal holds.
	Since time.Time
	// Follow goes on until the context ends, which is then no error.
	Follow bool
	// Warn and Progress are as in Options.
	Warn     func(text string)
	Progress func(share float64)
}

// Recorded describes a recording.
type Recorded struct {
	From, To          time.Time
	Reports, Requests int
}

// Record writes what the journal holds now as a recording. If out has a method
// Flush() error, following calls it whenever it has caught up.
func (j Journal) Record(ctx context.Context, out io.Writer) (Recorded, error) {
	r := &recorder{Journal: j, out: out, writer: newWriter(out, j.Prefix)}
	err := r.run(ctx)
	return r.recorded, cmp.Or(err, r.writer.flush())
}

// Open plays what the journal holds now, from a temporary recording.
func (j Journal) Open(ctx context.Context, options Options) (*Player, error) {
	// The workers have logged the events that they dropped.
	j.Follow, j.Warn, j.Progress, options.Warn = false, options.Warn, options.Progress, nil
	f, err := spool("the journal", func(out io.Writer) error {
		zipper, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
		r := &recorder{Journal: j, writer: newWriter(zipper, j.Prefix)}
		if err := r.run(ctx); err != nil {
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

type recorder struct {
	Journal
	out      io.Writer
	writer   *writer
	journal  *journal.Journal
	head     journal.Head
	fleet    *state.HostStateMap
	started  bool
	recorded Recorded
}

var errCaughtUp = errors.New("caught up")

// run begins again, later in the journal, if a worker purges its start before that was read.
func (r *recorder) run(ctx context.Context) (err error) {
	for range 3 {
		if err = r.copy(ctx); r.started || !errors.Is(err, journal.ErrPurged) {
			break
		}
	}
	return err
}

func (r *recorder) copy(ctx context.Context) error {
	mark, err := r.begin(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the journal gave nothing for %v", patience)) })
	defer watchdog.Stop()
	if r.Follow {
		watchdog.Stop()
	}
	if mark.Seq >= r.head.Last {
		err = r.caughtUp()
	}
	if err == nil {
		follower := r.journal.Follow(mark, r.head)
		err = follower.Run(ctx, func(e journal.Entry) error {
			if watchdog.Stop(); !r.Follow {
				defer watchdog.Reset(patience)
			}
			if err := r.add(e); err != nil {
				return fmt.Errorf("record %d: %w", e.Seq, err)
			}
			if e.Seq == r.head.Last || e.Seq >= follower.Wanted() {
				return r.caughtUp()
			}
			if e.Seq < r.head.Last && r.Progress != nil {
				r.Progress(float64(e.Seq-mark.Seq) / float64(r.head.Last-mark.Seq))
			}
			return nil
		})
	}
	if errors.Is(err, errCaughtUp) || r.Follow && errors.Is(err, ctx.Err()) {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}

// begin loads the state to start from, and returns its place.
func (r *recorder) begin(ctx context.Context) (mark journal.Mark, err error) {
	if r.journal, err = journal.Open(r.Conn, r.Prefix); err != nil {
		return mark, err
	}
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// The snapshots are listed first, so that none is newer than the head.
	snapshots, listErr := r.journal.Snapshots(asking)
	if r.head, err = r.journal.Head(asking); cmp.Or(err, listErr) != nil {
		return mark, cmp.Or(err, listErr)
	}
	if r.head.First <= 1 {
		snapshots = slices.Insert(snapshots, 0, journal.SnapshotInfo{})
	}
	// The best is the last before Since, then any before that, and then the first after it.
	before, _ := slices.BinarySearchFunc(snapshots, r.Since, func(s journal.SnapshotInfo, since time.Time) int { return s.Time().Compare(since) })
	slices.Reverse(snapshots[:before])
	for _, info := range snapshots {
		if r.fleet, err = r.load(ctx, info); err == nil || errors.Is(err, state.ErrNewerFormat) || ctx.Err() != nil {
			return info.Mark, err
		} else if !errors.Is(err, journal.ErrPurged) {
			r.warn(fmt.Sprintf("the snapshot of record %d cannot be used: %v", info.Mark.Seq, err))
		}
	}
	return mark, fmt.Errorf("%w: it begins at record %d, and no snapshot that can be used reaches that far", journal.ErrPurged, r.head.First)
}

func (r *recorder) load(ctx context.Context, info journal.SnapshotInfo) (*state.HostStateMap, error) {
	if info.Mark.Seq == 0 {
		return state.New(), nil
	}
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := r.journal.Verify(asking, r.head, info.Mark, info.Created); err != nil {
		return nil, err
	}
	return r.journal.Load(ctx, info)
}

func (r *recorder) warn(text string) {
	if r.Warn != nil {
		r.Warn(text)
	}
}

// start writes the state as it is, once.
func (r *recorder) start(at time.Time) {
	if !r.started {
		r.writer.start(r.fleet, at)
		r.started, r.recorded.From, r.recorded.To = true, r.writer.time, r.writer.time
	}
}

func (r *recorder) add(e journal.Entry) error {
	record, err := e.Record()
	if errors.Is(err, state.ErrNewerFormat) {
		return err
	} else if err != nil {
		r.warn(fmt.Sprintf("record %d changes nothing: %v", e.Seq, err))
	}
	if !e.Time.Before(r.Since) {
		r.start(e.Time)
	}
	outcomes, _ := r.fleet.Apply(record)
	switch {
	case !r.started:
		return nil
	case e.Host != "":
		r.writer.report(e.Time, e.Host, e.Payload)
		r.recorded.Reports++
	default:
		r.writer.batch(record, outcomes)
	}
	r.recorded.To, r.recorded.Requests = e.Time, r.writer.requests
	return r.writer.err
}

func (r *recorder) caughtUp() error {
	if r.start(cmp.Or(r.head.Now, time.Now())); !r.Follow {
		return errCaughtUp
	}
	err := r.writer.flush()
	if flusher, ok := r.out.(interface{ Flush() error }); ok && err == nil {
		err = flusher.Flush()
	}
	return err
}
