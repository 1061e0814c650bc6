package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream's error codes that nats.go has no names for.
const (
	codeAccountFull       jetstream.ErrorCode = 10002
	codeNoPeers           jetstream.ErrorCode = 10005
	codeServerFull        jetstream.ErrorCode = 10023
	codeStorageFull       jetstream.ErrorCode = 10047
	codeSubjectsOverlap   jetstream.ErrorCode = 10065
	codeReplicasNoCluster jetstream.ErrorCode = 10074
	codeStoreFailed       jetstream.ErrorCode = 10077
	codeMaxBytesRequired  jetstream.ErrorCode = 10113
	codeNoTier            jetstream.ErrorCode = 10120
)

func hasCode(err error, code jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == code
}

// mistake is a fault in how NATS is set up, which only its operator can mend.
type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

func mistakef(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// Misconfigured says whether an error will not go away by waiting.
func Misconfigured(err error) bool {
	return errors.As(err, new(mistake)) || hasCode(err, codeSubjectsOverlap) || hasCode(err, codeReplicasNoCluster)
}

// Ensure creates the stream and the bucket where they are missing, and raises
// their replicas. It never lowers them, so that a worker that was started
// without its configuration cannot weaken a deployment. It refuses a server
// that is too old, and a stream or bucket that would discard what it holds.
// With replicas of 0 it creates up to options.UsualReplicas, and leaves the raising to Spread.
func (j *Journal) Ensure(ctx context.Context, replicas int) error {
	if err := checkVersion(j.nc.ConnectedServerVersion()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*CallTimeout)
	defer cancel()
	return j.permitted(ctx, "worker", func(ctx context.Context) error {
		err := j.ensureStream(ctx, j.name, replicas)
		if errors.Is(err, ErrNotFound) {
			err = j.createJournal(ctx, replicas)
		}
		if err != nil {
			return fmt.Errorf("stream %s: %w", j.name, err)
		}
		err = j.ensureStream(ctx, j.bucketStream(), replicas)
		if errors.Is(err, ErrNotFound) {
			err = j.createBucket(ctx, replicas)
		}
		if err != nil {
			return fmt.Errorf("bucket %s: %w", j.name, err)
		}
		return nil
	})
}

// checkVersion refuses a server that cannot read entries in batches. A restart would read a few entries a second from it.
func checkVersion(version string) error {
	var major, minor int
	// There is no version while the connection is away.
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n == 2 && (major < 2 || major == 2 && minor < 11) {
		return mistakef("nats-server %s is too old: novasched needs 2.11 or later; upgrade it, or use the embedded server", version)
	}
	return nil
}

func (j *Journal) streamInfo(ctx context.Context, name string) (info jetstream.StreamInfo, err error) {
	var answer jsontext.Value
	if err := j.call(ctx, brief, "STREAM.INFO", name, nil, &answer); err != nil {
		return info, err
	}
	// The library's types are written for the standard decoder.
	err = json.Unmarshal(answer, &info)
	return info, err
}

// ensureStream checks a stream that exists, and raises its replicas.
func (j *Journal) ensureStream(ctx context.Context, name string, replicas int) error {
	info, err := j.streamInfo(ctx, name)
	if err != nil {
		return err
	}
	config := info.Config
	if err := checkRetention(config); err != nil || config.Replicas >= replicas {
		return err
	}
	config.Replicas = replicas
	_, err = j.js.UpdateStream(ctx, config)
	return err
}

func (j *Journal) createJournal(ctx context.Context, replicas int) error {
	// Our JetStream has no journal, so one that answers is in another. If a worker
	// has only just created it in ours, the next try finds it.
	if streams, _ := j.listeners(ctx, askAgain); len(streams) > 0 && streams[0] == j.name {
		return ErrSplit
	}
	return j.createWithin(ctx, replicas, 2, func(replicas int, maxBytes int64) error {
		config := jetstream.StreamConfig{
			Name: j.name, Description: "novasched's journal",
			Subjects: []string{j.prefix.Report(">"), j.batchSubject()},
			Storage:  jetstream.FileStorage, Replicas: replicas, AllowDirect: true, DenyDelete: true,
			RePublish: &jetstream.RePublish{Source: string(j.prefix) + ".>", Destination: j.tailSubject()},
		}
		if maxBytes > 0 {
			config.MaxBytes, config.Discard = maxBytes, jetstream.DiscardNew
		}
		_, err := j.js.CreateStream(ctx, config)
		return err
	})
}

func (j *Journal) createBucket(ctx context.Context, replicas int) error {
	return j.createWithin(ctx, replicas, 1, func(replicas int, maxBytes int64) error {
		_, err := j.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
			Bucket: j.name, Description: "novasched's snapshots", Storage: jetstream.FileStorage, Replicas: replicas, MaxBytes: maxBytes,
		})
		return err
	})
}

// createWithin creates a stream without a limit or, if the account requires one,
// with a share of what the account has left. sharers counts the streams that are still to be created.
func (j *Journal) createWithin(ctx context.Context, replicas, sharers int, create func(replicas int, maxBytes int64) error) error {
	if replicas == 0 {
		return withMostCopies(1, func(copies int) error { return j.createWithin(ctx, copies, sharers, create) })
	}
	if err := create(replicas, 0); !hasCode(err, codeMaxBytesRequired) {
		return err
	}
	account, err := j.js.AccountInfo(ctx)
	if err != nil {
		return err
	}
	// A tier's limit counts one copy of each stream, and a whole account's counts every replica.
	tier, tiered := account.Tiers[fmt.Sprint("R", replicas)]
	copies := int64(1)
	if !tiered {
		tier, copies = account.Tier, int64(replicas)
	}
	size := j.options.ReserveBytes
	if limit := tier.Limits.MaxStore; limit >= 0 {
		size = min(size, (limit/copies-int64(tier.ReservedStore))/int64(sharers))
	}
	if limit := tier.Limits.StoreMaxStreamBytes; limit > 0 {
		size = min(size, limit)
	}
	err = create(replicas, max(size, 1))
	if hasCode(err, codeStorageFull) {
		return mistakef("the account requires max_bytes, and %d bytes cannot be reserved; give it more room, or lower [novasched] journal_max_mb: %w", size, err)
	}
	return err
}
