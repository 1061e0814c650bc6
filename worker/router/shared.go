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

// sharedStream is a JetStream stream in which routers leave short-lived notes for each other. A note is only a subject.
type sharedStream struct {
	js jetstream.JetStream
	// name is the stream's, and subjects begins all of its subjects.
	name, subjects string
	// contents says in words what the stream holds, and life how long it keeps that.
	contents string
	life     time.Duration
}

func newSharedStream(js jetstream.JetStream, prefix messages.Prefix, kind, contents string, life time.Duration) sharedStream {
	return sharedStream{
		js: js,
		// No journal can have this name, since a prefix's _ is written __ there.
		name:     "novasched-" + strings.NewReplacer("_", "__", ".", "_d").Replace(string(prefix)) + "_" + kind,
		subjects: string(prefix) + "." + kind + ".",
		contents: contents,
		life:     life,
	}
}

func jetStream(conn *nats.Conn, domain string) (jetstream.JetStream, error) {
	if domain == "" {
		return jetstream.New(conn)
	}
	return jetstream.NewWithDomain(conn, domain)
}

// open makes the stream when it is first needed, with three copies if the servers can hold them.
func (s sharedStream) open(ctx context.Context) (jetstream.Stream, error) {
	stream, err := s.js.Stream(ctx, s.name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	for _, replicas := range []int{3, 1} {
		stream, err = s.js.CreateStream(ctx, jetstream.StreamConfig{
			Name:        s.name,
			Description: "novasched's routers: " + s.contents,
			Subjects:    []string{s.subjects + ">"},
			Replicas:    replicas,
			MaxAge:      s.life,
			MaxBytes:    16 << 20,
			Discard:     jetstream.DiscardNew,
		})
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return s.js.Stream(ctx, s.name)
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
