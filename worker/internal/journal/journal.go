// Package journal keeps the journal in a JetStream stream, and its snapshots
// in an Object Store bucket.
package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/messages"
)

var (
	// ErrNotFound means that the deployment has no stream.
	ErrNotFound = errors.New("there is no journal")
	// ErrPurged means that the next entry is gone, so only a snapshot can go on.
	ErrPurged = errors.New("the journal was purged past this position")
	// ErrDiverged means that the stream no longer holds what was read from it.
	ErrDiverged = errors.New("the journal was recreated, or restored from an older copy")
)

// Journal is one deployment's stream and bucket. It is safe for concurrent use.
// Under a context without a deadline, each of its round trips has its own.
type Journal struct {
	nc     *nats.Conn
	js     jetstream.JetStream
	prefix messages.Prefix
	name   string
}

// Open names a journal. It does not talk to the server.
func Open(nc *nats.Conn, prefix messages.Prefix) (*Journal, error) {
	js, err := jetstream.New(nc)
	name := "novasched-" + strings.NewReplacer("_", "__", ".", "_d").Replace(string(prefix))
	return &Journal{nc, js, prefix, name}, err
}

// Name is that of the stream and of the bucket.
func (j *Journal) Name() string { return j.name }

// InboxPrefix is where a worker takes its replies.
func InboxPrefix(prefix messages.Prefix) string { return string(prefix) + ".journal.inbox" }

func (j *Journal) batchSubject() string { return string(j.prefix) + ".journal.batch" }

func (j *Journal) tailSubject() string { return string(j.prefix) + ".journal.tail.>" }

// Ensure creates the stream and the bucket where they are missing, and raises
// their replicas. It never lowers them, so that a worker that was started
// without its configuration cannot weaken a deployment.
func (j *Journal) Ensure(ctx context.Context, replicas int) error {
	ctx, cancel := context.WithTimeout(ctx, 2*CallTimeout)
	defer cancel()
	err := j.ensureReplicas(ctx, j.name, replicas)
	if errors.Is(err, ErrNotFound) {
		_, err = j.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: j.name, Description: "novasched's journal",
			Subjects: []string{j.prefix.Report(">"), j.batchSubject()},
			Storage:  jetstream.FileStorage, Replicas: replicas, AllowDirect: true, DenyDelete: true,
			RePublish: &jetstream.RePublish{Source: string(j.prefix) + ".>", Destination: j.tailSubject()},
		})
	}
	if err != nil {
		return fmt.Errorf("stream %s: %w", j.name, err)
	}
	err = j.ensureReplicas(ctx, j.bucketStream(), replicas)
	if errors.Is(err, ErrNotFound) {
		_, err = j.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
			Bucket: j.name, Description: "novasched's snapshots", Storage: jetstream.FileStorage, Replicas: replicas,
		})
	}
	if err != nil {
		return fmt.Errorf("bucket %s: %w", j.name, err)
	}
	return nil
}

func (j *Journal) ensureReplicas(ctx context.Context, name string, replicas int) error {
	var info struct {
		Config struct {
			Replicas int `json:"num_replicas"`
		} `json:"config"`
	}
	if err := j.call(ctx, "STREAM.INFO", name, nil, &info); err != nil || info.Config.Replicas >= replicas {
		return err
	}
	stream, err := j.js.Stream(ctx, name)
	if err != nil {
		return err
	}
	config := stream.CachedInfo().Config
	config.Replicas = replicas
	_, err = j.js.UpdateStream(ctx, config)
	return err
}

// Misconfigured says whether an error of Ensure will not go away by waiting.
func Misconfigured(err error) bool {
	const subjectsOverlap, replicasWithoutCluster = 10065, 10074
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.ErrorCode == subjectsOverlap || api.ErrorCode == replicasWithoutCluster)
}

// Head is what the stream's leader says of the journal.
type Head struct {
	// First is Last + 1 when the stream was purged whole, and 0 when it was never written.
	First, Last uint64
	LastTime    time.Time
	// Now is the leader's clock.
	Now     time.Time
	Bytes   uint64
	Created time.Time
	Leader  string

	readAt time.Time
}

// Clock estimates what the leader's clock shows now, whatever this machine's does.
func (h Head) Clock() time.Time { return h.Now.Add(time.Since(h.readAt)) }

// Head asks the stream's leader.
func (j *Journal) Head(ctx context.Context) (Head, error) {
	var info struct {
		Created time.Time `json:"created"`
		Now     time.Time `json:"ts"`
		State   struct {
			First    uint64    `json:"first_seq"`
			Last     uint64    `json:"last_seq"`
			LastTime time.Time `json:"last_ts"`
			Bytes    uint64    `json:"bytes"`
		} `json:"state"`
		Cluster *struct {
			Leader string `json:"leader"`
		} `json:"cluster"`
	}
	if err := j.call(ctx, "STREAM.INFO", j.name, nil, &info); err != nil {
		return Head{}, err
	}
	s := info.State
	head := Head{First: s.First, Last: s.Last, LastTime: s.LastTime, Now: info.Now, Bytes: s.Bytes, Created: info.Created, readAt: time.Now()}
	if info.Cluster != nil {
		// A replica answers for a group without a leader, and may be behind.
		if head.Leader = info.Cluster.Leader; head.Leader == "" {
			return Head{}, errors.New("the journal's stream has no leader")
		}
	}
	return head, nil
}
