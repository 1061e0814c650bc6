package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// One direct read asks for at most this much.
const (
	readEntries = 2048
	// Everything else on the connection waits behind these bytes, which take under a second at 10 Mbit/s.
	readBytes = 1 << 20
	// readPatience is how long a replica may be silent before the leader is asked.
	readPatience = 250 * time.Millisecond
)

var errNoEntry = errors.New("no such entry")

// Read returns some entries in a row, beginning exactly at from, or none if
// the journal ends before it. It fails with ErrPurged if that entry is gone.
func (j *Journal) Read(ctx context.Context, from uint64) ([]Entry, error) {
	if entries := j.readDirect(ctx, from); len(entries) > 0 {
		return entries, nil
	}
	head, err := j.Head(ctx)
	if err != nil || from > head.Last {
		return nil, err
	}
	e, err := j.Get(ctx, from)
	if errors.Is(err, errNoEntry) {
		return nil, fmt.Errorf("%w: entry %d is gone", ErrPurged, from)
	}
	if err != nil {
		return nil, err
	}
	return []Entry{e}, nil
}

// readDirect asks any replica. It needs no consumer, which could stall after
// an election or skip what was purged.
func (j *Journal) readDirect(ctx context.Context, from uint64) (entries []Entry) {
	sub, err := j.nc.SubscribeSync(j.nc.NewInbox())
	if err != nil {
		return nil
	}
	defer sub.Unsubscribe() //nolint:errcheck // it fails only with the connection, which ends it too
	request := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":">","batch":%d,"max_bytes":%d}`, from, readEntries, readBytes)
	if j.nc.PublishRequest(j.apiSubject("DIRECT.GET", j.name), sub.Subject, request) != nil {
		return nil
	}
	for ctx.Err() == nil {
		msg, err := j.nextAnswer(ctx, sub)
		if err != nil {
			break
		}
		next := from + uint64(len(entries))
		e, ok := j.parse(msg)
		if isStatus := len(msg.Data) == 0 && msg.Header.Get("Status") != ""; !ok && !isStatus {
			e, err = j.Get(ctx, next)
			ok = err == nil
		}
		if !ok || e.Seq != next {
			break
		}
		entries = append(entries, e)
	}
	return entries
}

// nextAnswer tells a silent replica from a slow link: the server's answer to a
// ping comes after everything that it was already sending.
func (j *Journal) nextAnswer(ctx context.Context, sub *nats.Subscription) (*nats.Msg, error) {
	msg, err := sub.NextMsg(readPatience)
	if !errors.Is(err, nats.ErrTimeout) {
		return msg, err
	}
	ctx, cancel := context.WithTimeout(ctx, bulky.timeout)
	defer cancel()
	if err := j.nc.FlushWithContext(ctx); err != nil {
		return nil, err
	}
	return sub.NextMsg(0)
}

// Get asks the leader for one entry.
func (j *Journal) Get(ctx context.Context, seq uint64) (Entry, error) {
	var response struct {
		Message struct {
			Subject string    `json:"subject"`
			Data    []byte    `json:"data"`
			Time    time.Time `json:"time"`
		} `json:"message"`
	}
	err := j.call(ctx, bulky, "STREAM.MSG.GET", j.name, fmt.Appendf(nil, `{"seq":%d}`, seq), &response)
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == jetstream.JSErrCodeMessageNotFound {
		return Entry{}, fmt.Errorf("%w: %d", errNoEntry, seq)
	}
	m := response.Message
	return j.entry(seq, m.Time, m.Subject, m.Data), err
}

// errBehind: the journal ends before a mark.
var errBehind = fmt.Errorf("%w: it ends too soon", ErrDiverged)

// Verify checks that the journal goes on from a mark that was read when the
// stream had been created at that time. It fails with ErrDiverged or ErrPurged if not.
func (j *Journal) Verify(ctx context.Context, head Head, mark Mark, created time.Time) error {
	switch {
	case mark.Seq+1 < head.First:
		return fmt.Errorf("%w: it begins at %d, and %d comes next", ErrPurged, head.First, mark.Seq+1)
	case mark.Seq == 0:
		return nil
	case mark.Seq > head.Last:
		return fmt.Errorf("%w, at %d, though %d was read", errBehind, head.Last, mark.Seq)
	case mark.Seq < head.First && head.Created.Equal(created):
		return nil
	case mark.Seq < head.First:
		return fmt.Errorf("%w: entry %d cannot be compared", ErrPurged, mark.Seq)
	}
	e, err := j.Get(ctx, mark.Seq)
	if err == nil && e.Mark() != mark {
		return fmt.Errorf("%w: entry %d is not the one that was read", ErrDiverged, mark.Seq)
	}
	return err
}
