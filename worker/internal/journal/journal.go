// Package journal keeps the journal in a JetStream stream, and its snapshots
// in an Object Store bucket.
package journal

import (
	"context"
	"errors"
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
	nc      *nats.Conn
	js      jetstream.JetStream
	prefix  messages.Prefix
	name    string
	options Options
}

// Options say where a journal is, and how much room to reserve for it.
type Options struct {
	// Domain is the JetStream domain. Without one, the JetStream of the connected server is used.
	Domain string
	// ReserveBytes is the max_bytes that Ensure asks for, if the account requires one.
	ReserveBytes int64
}

// Open names a journal. It does not talk to the server.
func Open(nc *nats.Conn, prefix messages.Prefix, o Options) (j *Journal, err error) {
	j = &Journal{nc: nc, prefix: prefix, options: o}
	j.name = "novasched-" + strings.NewReplacer("_", "__", ".", "_d").Replace(string(prefix))
	patience := jetstream.WithPublishAsyncTimeout(CallTimeout)
	if o.Domain == "" {
		j.js, err = jetstream.New(nc, patience)
	} else {
		j.js, err = jetstream.NewWithDomain(nc, o.Domain, patience)
	}
	return j, err
}

// Name is that of the stream and of the bucket.
func (j *Journal) Name() string { return j.name }

// InboxPrefix is where a worker takes its replies.
func InboxPrefix(prefix messages.Prefix) string { return string(prefix) + ".journal.inbox" }

func (j *Journal) batchSubject() string { return string(j.prefix) + ".journal.batch" }

func (j *Journal) tailSubject() string { return string(j.prefix) + ".journal.tail.>" }

// Head is what the stream's leader says of the journal.
type Head struct {
	// First is Last + 1 when the stream was purged whole, and 0 when it was never written.
	First, Last uint64
	LastTime    time.Time
	// Now is the leader's clock.
	Now   time.Time
	Bytes uint64
	// MaxBytes is the size at which the stream refuses entries, or is not positive if it has none.
	MaxBytes int64
	Replicas int
	Created  time.Time
	Leader   string

	readAt time.Time
}

// Clock estimates what the leader's clock shows now, whatever this machine's does.
func (h Head) Clock() time.Time { return h.Now.Add(time.Since(h.readAt)) }

// Head asks the stream's leader.
func (j *Journal) Head(ctx context.Context) (Head, error) {
	var info struct {
		Created time.Time `json:"created"`
		Now     time.Time `json:"ts"`
		Config  struct {
			MaxBytes int64 `json:"max_bytes"`
			Replicas int   `json:"num_replicas"`
		} `json:"config"`
		State struct {
			First    uint64    `json:"first_seq"`
			Last     uint64    `json:"last_seq"`
			LastTime time.Time `json:"last_ts"`
			Bytes    uint64    `json:"bytes"`
		} `json:"state"`
		Cluster *struct {
			Leader string `json:"leader"`
		} `json:"cluster"`
	}
	if err := j.call(ctx, brief, "STREAM.INFO", j.name, nil, &info); err != nil {
		return Head{}, err
	}
	s := info.State
	head := Head{
		First: s.First, Last: s.Last, LastTime: s.LastTime, Now: info.Now,
		Bytes: s.Bytes, MaxBytes: info.Config.MaxBytes, Replicas: info.Config.Replicas, Created: info.Created, readAt: time.Now(),
	}
	if info.Cluster != nil {
		// A replica answers for a group without a leader, and may be behind.
		head.Leader = info.Cluster.Leader
		if head.Leader == "" {
			return Head{}, errors.New("the journal's stream has no leader")
		}
	}
	return head, nil
}
