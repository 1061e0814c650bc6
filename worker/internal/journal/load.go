package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/state"
)

// errNoAnswer means that a snapshot could not be fetched, which says nothing of whether it is sound.
var errNoAnswer = errors.New("the snapshot cannot be fetched")

// Load reads a snapshot. The error wraps state.ErrNewerFormat if a later release
// wrote it, and state.ErrDamaged only if what is stored is at fault.
// The library's Get would bound the whole download, where only a stall should end it.
func (j *Journal) Load(ctx context.Context, info SnapshotInfo) (*state.HostStateMap, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	plain, out := io.Pipe()
	defer plain.Close() //nolint:errcheck // closing a pipe never fails
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(out, s2.NewReader(&chunkReader{ctx: ctx, journal: j, object: info.object}))
		copied <- err
		out.CloseWithError(err)
	}()
	fleet, err := state.Restore(plain)
	if errors.Is(err, errNoAnswer) {
		return nil, <-copied
	}
	if err == nil && fleet.Seq() != info.Mark.Seq {
		return nil, fmt.Errorf("%w snapshot: it is of entry %d", state.ErrDamaged, fleet.Seq())
	}
	return fleet, err
}

// chunkReader fetches an object's chunks one by one. What they hold has checksums of its own.
type chunkReader struct {
	ctx     context.Context
	journal *Journal
	object  *jetstream.ObjectInfo

	fetched uint32
	lastSeq uint64
	rest    []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	// A replica may be a moment behind, or in an election.
	for began := time.Now(); len(r.rest) == 0; {
		if r.fetched == r.object.Chunks {
			return 0, io.EOF
		}
		if err := r.fetch(); err != nil {
			if r.ctx.Err() != nil || time.Since(began) > snapshotPatience {
				return 0, fmt.Errorf("chunk %d of %d: %w", r.fetched+1, r.object.Chunks, err)
			}
			time.Sleep(askAgain)
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func (r *chunkReader) fetch() error {
	question := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q}`, r.lastSeq+1, r.journal.chunkSubject(r.object.NUID))
	msg, err := r.journal.ask(r.ctx, bulky, r.journal.apiSubject("DIRECT.GET", r.journal.bucketStream()), question)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	seq, err := strconv.ParseUint(msg.Header.Get("Nats-Sequence"), 10, 64)
	if err != nil {
		return errors.New("it is missing")
	}
	r.fetched = r.fetched + 1
	r.lastSeq = seq
	r.rest = msg.Data
	return nil
}
