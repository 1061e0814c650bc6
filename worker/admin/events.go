package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/fleet"
)

// EventFilter picks the events that meet every field that is set.
type EventFilter struct {
	Kinds         []string
	Host, Project string
}

// ParseEventKinds reads the kinds of event that a person names, with spaces or commas between.
func ParseEventKinds(texts []string) ([]string, error) {
	var known []string
	for _, kind := range messages.EventKinds() {
		known = append(known, string(kind))
	}
	kinds := strings.Fields(strings.ReplaceAll(strings.Join(texts, " "), ",", " "))
	for _, kind := range kinds {
		if !slices.Contains(known, kind) {
			return nil, config.Mistakef("%w", fleet.Unknown("kind of event", kind, known))
		}
	}
	return kinds, nil
}

// Picks says whether an event is wanted.
func (f *EventFilter) Picks(e *messages.Event) bool {
	return (len(f.Kinds) == 0 || slices.Contains(f.Kinds, string(e.Kind))) &&
		(f.Host == "" || f.Host == e.Host) &&
		(f.Project == "" || f.Project == e.ProjectID)
}

// EventFollower listens to the events that workers publish. It needs no right but to subscribe to them.
type EventFollower struct {
	Connect func(extra ...nats.Option) (*nats.Conn, error)
	Prefix  messages.Prefix
	// Began is called once the subscription is in force. Warn is told whenever events may have been missed.
	Began func(subject string)
	Warn  func(text string)
}

const missedAdvice = "; --after reads what was missed from the journal"

// Follow tells of each event until the context ends, which is then no error.
func (f EventFollower) Follow(ctx context.Context, tell func(messages.Event) error) error {
	permitted, deny := context.WithCancelCause(ctx)
	defer deny(nil)
	conn, err := f.Connect(nats.NoCallbacksAfterClientClose(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				deny(fmt.Errorf("%w; the events need the role events or operator", err))
			}
		}),
		nats.DisconnectErrHandler(func(*nats.Conn, error) {
			f.Warn("NATS is away, and events are missed until it is back" + missedAdvice)
		}))
	if err != nil {
		return err
	}
	defer conn.Close()
	subscription, err := conn.SubscribeSync(f.Prefix.Event("*"))
	if err != nil {
		return err
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	f.Began(subscription.Subject)
	err = f.listen(permitted, subscription, tell)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the caller has ended it
	}
	return err
}

func (f EventFollower) listen(ctx context.Context, subscription *nats.Subscription, tell func(messages.Event) error) error {
	for {
		msg, err := subscription.NextMsgWithContext(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, nats.ErrSlowConsumer):
			f.Warn("events came faster than they were printed, and some are dropped" + missedAdvice)
			continue
		case err != nil:
			return err
		}
		var e messages.Event
		if err := json.Unmarshal(msg.Data, &e); err != nil || e.Kind == "" {
			f.Warn("skipped a message on " + msg.Subject + " that is no event")
			continue
		}
		if err := tell(e); err != nil {
			return err
		}
	}
}
