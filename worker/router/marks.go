package router

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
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
	js jetstream.JetStream
	// name is the stream's, and subjects begins all of its subjects.
	name, subjects string
	timeout        time.Duration
}

func newMarks(conn *nats.Conn, o Options) (*marks, error) {
	m := &marks{
		// No journal can have this name, since a prefix's _ is written __ there.
		name:     "novasched-" + strings.NewReplacer("_", "__", ".", "_d").Replace(string(o.Prefix)) + "_router",
		subjects: string(o.Prefix) + ".router.",
		timeout:  o.Timeout,
	}
	var err error
	if o.Domain == "" {
		m.js, err = jetstream.New(conn)
	} else {
		m.js, err = jetstream.NewWithDomain(conn, o.Domain)
	}
	return m, err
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

// open makes the stream when it is first needed, with three copies if the servers can hold them.
func (m *marks) open(ctx context.Context) (jetstream.Stream, error) {
	stream, err := m.js.Stream(ctx, m.name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	for _, replicas := range []int{3, 1} {
		stream, err = m.js.CreateStream(ctx, jetstream.StreamConfig{
			Name:        m.name,
			Description: "novasched's routers: the server groups that are being placed",
			Subjects:    []string{m.subjects + ">"},
			Replicas:    replicas,
			MaxAge:      markLife,
			MaxBytes:    16 << 20,
			Discard:     jetstream.DiscardNew,
		})
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return m.js.Stream(ctx, m.name)
		}
		if err == nil {
			break
		}
	}
	return stream, err
}

// token stands for any text in a subject.
func token(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:12])
}
