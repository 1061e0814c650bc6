package journal

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/novasched/novasched/state"
)

const snapshotChunk = 256 << 10

// Save stores the snapshot that was taken at a mark, as an Object Store object.
// The library's Put would queue all of it ahead of the claims on this connection,
// and wait without end for an acknowledgement that a restart has lost.
func (j *Journal) Save(ctx context.Context, snapshot *state.Snapshot, mark Mark, created time.Time) error {
	object := jetstream.ObjectInfo{Bucket: j.name, NUID: nuid.Next(), ObjectMeta: jetstream.ObjectMeta{
		Name: fmt.Sprintf("%020d", mark.Seq),
		Metadata: map[string]string{
			"stamp": strconv.FormatInt(mark.Stamp, 10), "hash": strconv.FormatUint(mark.Hash, 10),
			"stream_created": created.Format(time.RFC3339Nano),
		},
	}}
	digest, size := sha256.New(), int(min(snapshotChunk, j.nc.MaxPayload()))
	chunks := bufio.NewWriterSize(io.MultiWriter(digest, chunkWriter{ctx, j, &object, size}), size)
	if err := compress(snapshot, chunks); err != nil {
		// If this fails too, Prune finds the chunks later.
		return errors.Join(err, j.purge(ctx, j.bucketStream(), jetstream.WithPurgeSubject(j.chunkSubject(object.NUID))))
	}
	object.Digest = jetstream.GetObjectDigestValue(digest)
	description, err := json.Marshal(object)
	if err == nil {
		_, err = j.js.PublishMsg(ctx, &nats.Msg{
			Subject: j.nameSubject(object.Name), Data: description, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}},
		})
	}
	return err
}

func compress(snapshot *state.Snapshot, out *bufio.Writer) error {
	compressor := s2.NewWriter(out, s2.WriterConcurrency(1), s2.WriterBlockSize(snapshotChunk))
	if err := snapshot.Encode(compressor); err != nil {
		return err
	}
	if err := compressor.Close(); err != nil {
		return err
	}
	return out.Flush()
}

// chunkWriter stores one chunk at a time, and counts them in the object.
type chunkWriter struct {
	ctx     context.Context
	journal *Journal
	object  *jetstream.ObjectInfo
	size    int
}

func (w chunkWriter) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, w.size) {
		if _, err := w.journal.js.Publish(w.ctx, w.journal.chunkSubject(w.object.NUID), chunk); err != nil {
			return 0, err
		}
		w.object.Chunks, w.object.Size = w.object.Chunks+1, w.object.Size+uint64(len(chunk))
	}
	return len(p), nil
}
