// Package refusals keeps a deployment's refusals for far longer than its journal does, so that
// somebody can still ask why a server was refused last week. They are events in a stream of their own.
package refusals

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/journal"
)

// The oldest refusals go when either limit is reached.
const (
	MaxAge   = 30 * 24 * time.Hour
	MaxBytes = 64 << 20
)

// ErrNotKept means that the deployment has no stream of refusals.
var ErrNotKept = errors.New("this deployment keeps no refusals")

// Store is one deployment's refusals. It is safe for concurrent use.
type Store struct {
	js     jetstream.JetStream
	prefix messages.Prefix
	// name is the stream's, and journal that of the deployment's journal.
	name, journal string
}

// Open names a store. It does not talk to the server. domain is the JetStream domain, or "".
func Open(conn *nats.Conn, prefix messages.Prefix, domain string) (*Store, error) {
	j, err := journal.Open(conn, prefix, journal.Options{Domain: domain})
	if err != nil {
		return nil, err
	}
	s := &Store{prefix: prefix, name: "REFUSALS_" + j.Name(), journal: j.Name()}
	if domain == "" {
		s.js, err = jetstream.New(conn)
	} else {
		s.js, err = jetstream.NewWithDomain(conn, domain)
	}
	return s, err
}

// novaSubject takes the answers that Nova got. The stream takes the workers' own events as they are published.
func (s *Store) novaSubject() string { return string(s.prefix) + ".refusals.nova" }

// Keep makes the stream, and gives it as many copies as the journal has, until the context ends.
// Placing does not depend on the stream, so a failure is only logged.
func (s *Store) Keep(ctx context.Context, log *slog.Logger) {
	// One failure is usual while a cluster elects its leaders.
	const failuresToTell = 3
	for failures := 0; ; {
		pause := time.Minute
		if err := s.Ensure(ctx); err == nil {
			failures = 0
		} else {
			failures++
			pause = min(pause, time.Duration(failures*failures)*time.Second)
			if failures == failuresToTell && ctx.Err() == nil {
				log.Warn("refusals may not be kept beyond the journal", "stream", s.name, "cause", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// Ensure does once what Keep does.
func (s *Store) Ensure(ctx context.Context) error {
	model, err := s.js.Stream(ctx, s.journal)
	if err != nil {
		return err
	}
	replicas := model.CachedInfo().Config.Replicas
	stream, err := s.js.Stream(ctx, s.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = s.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: s.name, Description: "novasched's refusals",
			Subjects: []string{s.prefix.Event(messages.EventRefused), s.novaSubject()},
			Storage:  jetstream.FileStorage, Replicas: replicas, MaxAge: MaxAge, MaxBytes: MaxBytes,
		})
		return err
	}
	if err != nil || stream.CachedInfo().Config.Replicas >= replicas {
		return err
	}
	// The rest stays as it is, so that an operator may change the limits.
	config := stream.CachedInfo().Config
	config.Replicas = replicas
	_, err = s.js.UpdateStream(ctx, config)
	return err
}

// AddOfNova stores the refusals that Nova got for the instances of one call.
func (s *Store) AddOfNova(ctx context.Context, events []messages.Event) error {
	for _, e := range events {
		payload, err := json.Marshal(e)
		if err != nil {
			return err
		}
		if _, err := s.js.Publish(ctx, s.novaSubject(), payload); err != nil {
			return err
		}
	}
	return nil
}

// Each tells of the refusals since a time, the oldest first. The zero time takes all.
func (s *Store) Each(ctx context.Context, since time.Time, tell func(messages.Event) error) error {
	consumer, err := s.js.CreateConsumer(ctx, s.name, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: new(cmp.Or(since, time.Unix(0, 0))),
		AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: time.Minute, Replicas: 1, MemoryStorage: true,
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return ErrNotKept
	} else if err != nil {
		return fmt.Errorf("cannot read the stream %s, which takes an operator's rights: %w", s.name, err)
	}
	defer func() { _ = s.js.DeleteConsumer(ctx, s.name, consumer.CachedInfo().Name) }()
	// Refusals that come meanwhile must not keep the listing from ending.
	for left := int(consumer.CachedInfo().NumPending); left > 0 && ctx.Err() == nil; {
		read, err := s.readSome(consumer, min(left, 1000), tell)
		if err != nil || read == 0 {
			return err
		}
		left -= read
	}
	return ctx.Err()
}

func (s *Store) readSome(consumer jetstream.Consumer, most int, tell func(messages.Event) error) (read int, err error) {
	batch, err := consumer.Fetch(most, jetstream.FetchMaxWait(10*time.Second))
	if err != nil {
		return 0, err
	}
	for msg := range batch.Messages() {
		read++
		var e messages.Event
		if json.Unmarshal(msg.Data(), &e) != nil || e.Kind != messages.EventRefused {
			continue
		}
		// A worker's refusal of one of the bridge's tries is no answer yet: the bridge may try again.
		if msg.Subject() != s.novaSubject() && strings.HasPrefix(e.RequestID, messages.BridgePrefix) {
			continue
		}
		if err := tell(e); err != nil {
			return read, err
		}
	}
	return read, batch.Error()
}

// Last returns the newest refusal of a request, an instance or a server's name, or nil.
func (s *Store) Last(ctx context.Context, id string) (last *messages.Event, err error) {
	err = s.Each(ctx, time.Time{}, func(e messages.Event) error {
		if e.InstanceUUID == id || e.Name == id || e.RequestID == id || IsForNova(e.RequestID, id) {
			last = &e
		}
		return nil
	})
	return last, err
}

// IsForNova says whether the bridge, or its shadow mode, made a request for the call that has this req-… id of Nova's.
func IsForNova(requestID, novaID string) bool {
	_, rest, _ := strings.Cut(requestID, "-")
	return strings.HasPrefix(novaID, "req-") && strings.HasPrefix(rest, novaID+"-") && len(novaID) == len("req-")+36
}
