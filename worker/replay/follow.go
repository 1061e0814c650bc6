package replay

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
	// Warn and Progress are as in Options.
	Warn     func(text string)
	Progress func(share float64)

	// restore, unless nil, chooses the state to start from in place of Since.
	restore func(*journal.Journal, context.Context, func(journal.SnapshotInfo, error)) (*journal.Feed, error)
}

// sink takes what Journal.read reads.
type sink interface {
	// begin gives the state to start from. It is called again if a worker
	// purges the journal ahead of the reader, unless the sink is committed.
	begin(feed *journal.Feed) error
	committed() bool
	add(record journal.Record) error
	// caughtUp is called on reaching the head that the journal had at begin
	// and, when following, whenever no later record is known.
	caughtUp() error
}

var errCaughtUp = errors.New("caught up")

// read feeds a sink from a snapshot on, up to the head or, when following, until ctx ends.
func (j Journal) read(ctx context.Context, to sink) error {
	source, err := journal.OpenWith(j.Conn, j.Prefix, journal.Options{Domain: j.Domain})
	if err != nil {
		return err
	}
	for range 3 {
		var feed *journal.Feed
		if j.restore != nil {
			feed, err = j.restore(source, ctx, j.skipped)
		} else {
			feed, err = source.RestoreBefore(ctx, j.Since, j.skipped)
		}
		if err == nil {
			err = j.pour(ctx, feed, to)
		}
		if to.committed() || !errors.Is(err, journal.ErrPurged) {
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

func (j Journal) pour(ctx context.Context, feed *journal.Feed, to sink) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the journal gave nothing for %v", patience)) })
	defer watchdog.Stop()
	if j.Follow {
		watchdog.Stop()
	}
	err := to.begin(feed)
	if err == nil && feed.Mark.Seq >= feed.Start.Last {
		err = j.caughtUp(to)
	}
	if err == nil {
		err = feed.Run(ctx, func(record journal.Record) error {
			watchdog.Stop()
			if !j.Follow {
				defer watchdog.Reset(patience)
			}
			return j.pass(feed, record, to)
		})
	}
	if errors.Is(err, errCaughtUp) || j.Follow && errors.Is(err, ctx.Err()) {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (j Journal) pass(feed *journal.Feed, record journal.Record, to sink) error {
	if record.Damage != nil {
		j.warn(fmt.Sprintf("record %d changes nothing: %v", record.Seq, record.Damage))
	}
	if err := to.add(record); err != nil {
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

func (j Journal) caughtUp(to sink) error {
	if err := to.caughtUp(); err != nil || j.Follow {
		return err
	}
	return errCaughtUp
}
