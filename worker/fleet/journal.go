package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/journal"
)

// A reader that is not following gives up when the journal is silent for this long.
const patience = 15 * time.Second

// restoreTries is how often a reader begins, if workers keep purging the journal ahead of it.
const restoreTries = 3

// Journal is a deployment's journal. Reading it writes nothing, and needs no worker.
type Journal struct {
	Conn   *nats.Conn
	Prefix messages.Prefix
	// Domain is the JetStream domain that holds the journal, if that is not the connected server's own.
	Domain string
	// Since leaves out what came before. The zero time takes all that the journal holds.
	Since time.Time
	// Follow goes on until the context ends, which is then no error.
	Follow bool
	// Warn, unless nil, is told of snapshots and records that are damaged.
	Warn func(text string)
	// Progress, unless nil, is told now and then what share of the journal has been read, from 0 to 1.
	Progress func(share float64)

	// restore, unless nil, chooses the state to start from in place of Since.
	restore func(*journal.Journal, context.Context, func(journal.SnapshotInfo, error)) (*journal.Feed, error)
}

// Sink takes what Journal.Read reads.
type Sink interface {
	// Begin gives the state to start from. It is called again if a worker
	// purges the journal ahead of the reader, unless the sink is committed.
	Begin(feed *journal.Feed) error
	// Committed says whether the sink has passed on something that it cannot take back.
	Committed() bool
	// Add gives the next record, which the sink folds.
	Add(record journal.Record) error
	// CaughtUp is called on reaching the head that the journal had at Begin
	// and, when following, whenever no later record is known.
	CaughtUp() error
}

// ErrEnough is what a Sink returns to end the reading early. Read then returns nil.
var ErrEnough = errors.New("enough was read")

// Read feeds a sink from a snapshot on, up to the head or, when following, until ctx ends.
func (j Journal) Read(ctx context.Context, to Sink) error {
	source, err := journal.Open(j.Conn, j.Prefix, journal.Options{Domain: j.Domain})
	if err != nil {
		return err
	}
	for range restoreTries {
		var feed *journal.Feed
		if j.restore != nil {
			feed, err = j.restore(source, ctx, j.skipped)
		} else {
			feed, err = source.RestoreBefore(ctx, j.Since, j.skipped)
		}
		if err == nil {
			err = j.feedSink(ctx, feed, to)
		}
		if to.Committed() || !errors.Is(err, journal.ErrPurged) {
			break
		}
	}
	return err
}

func (j Journal) skipped(info journal.SnapshotInfo, err error) {
	if !errors.Is(err, journal.ErrPurged) {
		j.warn(fmt.Sprintf("the snapshot of record %d cannot be used: %v", info.Mark.Seq, err))
	}
}

func (j Journal) warn(text string) {
	if j.Warn != nil {
		j.Warn(text)
	}
}

func (j Journal) feedSink(ctx context.Context, feed *journal.Feed, to Sink) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the journal gave nothing for %v", patience)) })
	defer watchdog.Stop()
	if j.Follow {
		watchdog.Stop()
	}
	err := to.Begin(feed)
	if err == nil && feed.Mark.Seq >= feed.Start.Last {
		err = j.caughtUp(to)
	}
	if err == nil {
		err = feed.Run(ctx, func(record journal.Record) error {
			// The time that the sink takes is no silence of the journal.
			watchdog.Stop()
			if !j.Follow {
				defer watchdog.Reset(patience)
			}
			return j.pass(feed, record, to)
		})
	}
	if errors.Is(err, ErrEnough) || j.Follow && errors.Is(err, ctx.Err()) {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (j Journal) pass(feed *journal.Feed, record journal.Record, to Sink) error {
	if record.Damage != nil {
		j.warn(fmt.Sprintf("record %d changes nothing: %v", record.Seq, record.Damage))
	}
	if err := to.Add(record); err != nil {
		return fmt.Errorf("record %d: %w", record.Seq, err)
	}
	first, last := feed.Mark.Seq, feed.Start.Last
	if record.Seq == last || record.Seq >= feed.Wanted() {
		return j.caughtUp(to)
	}
	if record.Seq < last && j.Progress != nil {
		j.Progress(float64(record.Seq-first) / float64(last-first))
	}
	return nil
}

func (j Journal) caughtUp(to Sink) error {
	if err := to.CaughtUp(); err != nil || j.Follow {
		return err
	}
	return ErrEnough
}
