package router

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/messages"
)

// moveLife is how long after a move's request both cells may list the instance, before that counts as a duplicate.
const moveLife = 10 * time.Minute

// moves remembers which requests have lately taken an instance into another cell. Neither cell knows
// that, and without it a move whose target lists the instance looks like an instance that runs twice.
type moves struct{ sharedStream }

func newMoves(js jetstream.JetStream, o Options) moves {
	return moves{newSharedStream(js, o.Prefix, "moves", "the recent moves between cells", moveLife)}
}

func (m moves) subject(requestID, instance string) string {
	return m.subjects + token(requestID) + "." + token(messages.CanonicalID(instance))
}

// note stores that a request has moved these instances.
func (m moves) note(ctx context.Context, requestID string, moved []messages.InstanceDescription) error {
	if len(moved) == 0 {
		return nil
	}
	if _, err := m.open(ctx); err != nil {
		return err
	}
	for i := range moved {
		if _, err := m.js.Publish(ctx, m.subject(requestID, moved[i].InstanceUUID), nil); err != nil {
			return err
		}
	}
	return nil
}

// recent has the subject of each recent move as a key. If the stream cannot be read it
// is empty, so that an instance in doubt is shown as a duplicate.
func (m moves) recent(timeout time.Duration) map[string]uint64 {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	stream, err := m.js.Stream(ctx, m.name)
	if err != nil {
		return nil
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(m.subjects+">"))
	if err != nil {
		return nil
	}
	return info.State.Subjects
}
