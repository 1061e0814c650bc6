package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrSplit means that two streams take the journal's subjects. Each would give
// its workers another order of claims, and together they would overbook hosts.
var ErrSplit = errors.New("another JetStream, such as one behind a leaf node, also has a stream on the journal's subjects: " +
	"keep one stream, and name its JetStream in [novasched] jetstream_domain on every worker")

// Hazard says whether an error of Audit is a finding. Any other means that the server could not be asked.
func Hazard(err error) bool { return errors.Is(err, ErrSplit) || Misconfigured(err) }

// Audit looks for what would lose or double claims without any call failing:
// a second journal, or limits that discard entries or snapshots. It listens for
// a second journal for as long as window.
func (j *Journal) Audit(ctx context.Context, window time.Duration) error {
	for _, name := range j.Streams() {
		info, err := j.streamInfo(ctx, name)
		if err == nil {
			err = checkRetention(info.Config)
		}
		// The follower deals with a stream that is missing, and the next snapshot with a missing bucket.
		if err != nil && !errors.Is(err, ErrNotFound) {
			return fmt.Errorf("stream %s: %w", name, err)
		}
	}
	// While leadership moves, two servers of one cluster may both answer, but not twice in a row.
	for range 2 {
		if streams, err := j.listeners(ctx, window); len(streams) < 2 {
			return err
		}
	}
	return ErrSplit
}

// checkRetention refuses the settings under which JetStream drops what it has acknowledged.
func checkRetention(c jetstream.StreamConfig) error {
	var setting, mend string
	switch discards := c.Discard == jetstream.DiscardOld; {
	case c.Retention != jetstream.LimitsPolicy:
		return mistakef("its retention must be limits, not %v, or it drops entries that the state needs; create it anew", c.Retention)
	case c.MaxAge > 0:
		setting, mend = fmt.Sprint("max_age ", c.MaxAge), "--max-age=0"
	case c.MaxMsgsPerSubject > 0:
		setting, mend = fmt.Sprint("max_msgs_per_subject ", c.MaxMsgsPerSubject), "--max-msgs-per-subject=-1"
	case discards && c.MaxMsgs > 0:
		setting, mend = fmt.Sprint("max_msgs ", c.MaxMsgs), "--discard=new"
	case discards && c.MaxBytes > 0:
		setting, mend = fmt.Sprint("max_bytes ", c.MaxBytes), "--discard=new"
	default:
		return nil
	}
	return mistakef("with %s it drops entries that the state needs; run 'nats stream edit %s %s'", setting, c.Name, mend)
}

// listeners names the first two streams that take the journal's batches, wherever
// they are. It sends a message that is meant for a stream of another name. Each
// stream refuses that without storing it, and names itself in the refusal.
func (j *Journal) listeners(ctx context.Context, window time.Duration) (streams []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, window)
	defer cancel()
	answers, err := j.nc.SubscribeSync(j.nc.NewInbox())
	if err != nil {
		return nil, err
	}
	defer answers.Unsubscribe() //nolint:errcheck // it fails only with the connection, which ends it too
	err = j.nc.PublishMsg(&nats.Msg{
		Subject: j.batchSubject(), Reply: answers.Subject,
		Header: nats.Header{jetstream.ExpectedStreamHeader: {"no stream has this name"}},
	})
	for err == nil && len(streams) < 2 {
		var msg *nats.Msg
		var refusal struct{ Stream string }
		msg, err = answers.NextMsgWithContext(ctx)
		if err == nil && json.Unmarshal(msg.Data, &refusal) == nil && refusal.Stream != "" {
			streams = append(streams, refusal.Stream)
		}
	}
	if len(streams) > 0 {
		return streams, nil
	}
	return nil, err
}
