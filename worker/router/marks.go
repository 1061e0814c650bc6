package router

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/messages"
)

// markLife is longer than a worker can take to place a request that it has not answered.
const markLife = 75 * time.Second

// marks keep two routers from sending members of one group to different cells at the same moment,
// when neither could yet see the other's member. A mark is a message in a JetStream stream that says
// "a member of this group is on its way to that cell". A router sets its own and then looks for
// others, so of two that race, at least one sees the other.
type marks struct {
	sharedStream
	timeout time.Duration
}

func newMarks(js jetstream.JetStream, o Options) marks {
	return marks{newSharedStream(js, o.Prefix, "router", "the server groups that are being placed", markLife), o.Timeout}
}

// set marks a group for a cell, and says whether no other cell has a mark for it.
func (m *marks) set(ctx context.Context, group string, c *cell) (unmark func(), alone bool, err error) {
	stream, err := m.open(ctx)
	if err != nil {
		return nil, false, err
	}
	ofGroup := m.subjects + token(messages.CanonicalID(group)) + "."
	own := ofGroup + token(c.Name)
	stored, err := m.js.Publish(ctx, own, nil)
	if err != nil {
		return nil, false, err
	}
	unmark = func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.timeout)
		defer cancel()
		_ = stream.DeleteMsg(ctx, stored.Sequence) // a mark that stays expires
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(ofGroup+"*"))
	if err != nil {
		unmark()
		return nil, false, err
	}
	marked := info.State.Subjects
	return unmark, len(marked) == 1 && marked[own] > 0, nil
}
