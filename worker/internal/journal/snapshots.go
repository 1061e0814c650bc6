package journal

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A snapshot whose bytes stop coming for this long has lost some.
const snapshotPatience = 5 * time.Second

// SnapshotInfo describes a stored snapshot.
type SnapshotInfo struct {
	// Mark is the last entry that it includes.
	Mark Mark
	// Created is the stream's time of creation.
	Created time.Time

	object *jetstream.ObjectInfo
}

// Time is that of the last entry that the snapshot includes.
func (s SnapshotInfo) Time() time.Time { return time.Unix(0, s.Mark.Stamp).UTC() }

func (j *Journal) bucketStream() string { return "OBJ_" + j.name }

func (j *Journal) chunkSubject(nuid string) string { return "$O." + j.name + ".C." + nuid }

func (j *Journal) nameSubject(name string) string {
	return "$O." + j.name + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

// Snapshots lists what the bucket holds, oldest first. Verify says whether
// one belongs to the journal as it is now.
func (j *Journal) Snapshots(ctx context.Context) ([]SnapshotInfo, error) {
	// A listing that meets an election never ends, so the first tries are short.
	objects, err := j.listObjects(ctx, time.Second)
	for _, patience := range []time.Duration{time.Second, snapshotPatience} {
		if errors.Is(err, context.DeadlineExceeded) {
			objects, err = j.listObjects(ctx, patience)
		}
	}
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) && !errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil, fmt.Errorf("listing snapshots: %w", err)
	}
	var list []SnapshotInfo
	for _, object := range objects {
		seq, err := strconv.ParseUint(object.Name, 10, 64)
		if err != nil {
			continue
		}
		// A snapshot whose description is damaged fails Verify.
		stamp, _ := strconv.ParseInt(object.Metadata["stamp"], 10, 64)
		hash, _ := strconv.ParseUint(object.Metadata["hash"], 10, 64)
		created, _ := time.Parse(time.RFC3339Nano, object.Metadata["stream_created"])
		list = append(list, SnapshotInfo{Mark{seq, stamp, hash}, created, object})
	}
	slices.SortFunc(list, func(a, b SnapshotInfo) int { return cmp.Compare(a.Mark.Seq, b.Mark.Seq) })
	return list, nil
}

func (j *Journal) listObjects(ctx context.Context, patience time.Duration) ([]*jetstream.ObjectInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	bucket, err := j.js.ObjectStore(ctx, j.name)
	if err != nil {
		return nil, err
	}
	return bucket.List(ctx)
}

// verifyNow reads the head anew, since another worker may have saved the snapshot just now.
func (j *Journal) verifyNow(ctx context.Context, info SnapshotInfo) (Head, error) {
	head, err := j.Head(ctx)
	if err != nil {
		return head, err
	}
	err = j.Verify(ctx, head, info.Mark, info.Created)
	if !errors.Is(err, errNoEntry) {
		return head, err
	}
	// A worker has purged the snapshot's entry since the head was read.
	head, err = j.Head(ctx)
	if err != nil {
		return head, err
	}
	return head, j.Verify(ctx, head, info.Mark, info.Created)
}
