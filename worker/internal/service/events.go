package service

import (
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/events"
)

const (
	// maxHeldEvents bounds the events that wait for a batch, and maxQueuedLists the batches whose events wait for NATS.
	maxHeldEvents  = 1 << 17
	maxQueuedLists = 1024
	// eventPatience is the least that an event waits for a batch that is written anyway.
	eventPatience = 200 * time.Millisecond
)

// eventPublisher decides which events this worker publishes.
//
// Every worker finds the same events in the journal. Whoever wrote a batch publishes
// its events, and those of the reports since the batch before. So each event has one
// publisher, which was alive a moment ago, and the workers need no election. If
// events wait and nobody writes, or only the clock has to move, a worker writes an empty batch.
type eventPublisher struct {
	tracker *events.Tracker
	// held are the events since the last batch. The first of them was found at heldAt.
	held   []messages.Event
	heldAt time.Time
	// patience differs between workers, so that one empty batch usually spares the others theirs.
	patience   time.Duration
	hastenedAt time.Time
	// outbox carries events from the loop to publishEvents.
	outbox chan []messages.Event
}

func newEventPublisher(settings plugin.Settings, fleet *state.HostStateMap) eventPublisher {
	return eventPublisher{
		tracker:  events.Track(fleet, settings.DownTime()),
		patience: eventPatience + rand.N(eventPatience), outbox: make(chan []messages.Event, maxQueuedLists),
	}
}

// noteEvents is told of each record, once that is folded.
func (ss *session) noteEvents(r *state.Record, outcomes []state.Outcome) {
	p, before := &ss.publisher, len(ss.publisher.held)
	if before == 0 {
		p.heldAt = ss.foldedAt
	}
	if r.Worker == "" || r.Worker == ss.core.ID {
		p.held = p.tracker.Append(p.held, r, outcomes)
	} else {
		p.held = p.tracker.AppendHosts(p.held, r)
	}
	if r.Seq >= ss.liveFrom {
		ss.logHosts(p.held[before:])
	}
	switch {
	case len(p.held) == 0:
	case r.Worker == ss.core.ID:
		select {
		case p.outbox <- p.held:
		default:
			ss.loseEvents(len(p.held), "NATS takes them too slowly")
		}
		p.held = make([]messages.Event, 0, min(len(p.held), 256))
	case r.Worker != "":
		p.held = p.held[:0]
	case len(p.held) > maxHeldEvents:
		ss.loseEvents(len(p.held)-maxHeldEvents, "too many came while no worker wrote to the journal")
		p.held = p.held[:maxHeldEvents]
	}
}

func (ss *session) logHosts(found []messages.Event) {
	for i := range found {
		switch e := &found[i]; e.Kind {
		case messages.EventHostDown:
			ss.Log.Warn("a host is down", "host", e.Host, "reason", e.Reason, "seq", e.Seq)
		case messages.EventHostUp:
			ss.Log.Info("a host is up again", "host", e.Host, "seq", e.Seq)
		}
	}
}

// hastenEvents writes an empty batch if events would otherwise wait for one.
func (ss *session) hastenEvents(now time.Time) {
	p := &ss.publisher
	waiting := len(p.held) > 0 && now.Sub(p.heldAt) > p.patience
	due := now.Sub(ss.foldedAt)-p.patience > p.tracker.Quiet()
	if (waiting || due) && now.Sub(p.hastenedAt) > p.patience {
		p.hastenedAt = now
		ss.core.Announce()
	}
}

func (ss *session) loseEvents(count int, cause any) {
	ss.Metrics.LostEvents.Add(float64(count))
	ss.complain(slog.LevelWarn, "some events were not published; novasched events --after reads them from the journal", "cause", cause)
}

// publishEvents runs beside the loop. It ends with the session, once it has published what is queued.
func (ss *session) publishEvents(outbox <-chan []messages.Event) {
	subjects := map[messages.EventKind]string{}
	for _, kind := range messages.EventKinds() {
		subjects[kind] = ss.prefix.Event(kind)
	}
	var payload []byte
	publish := func(list []messages.Event) {
		for i := range list {
			payload = list[i].AppendJSON(payload[:0])
			if err := ss.nc.Publish(subjects[list[i].Kind], payload); err != nil {
				ss.loseEvents(1, err)
			} else {
				ss.Metrics.PublishedEvents.Inc()
			}
		}
	}
	for {
		select {
		case list := <-outbox:
			publish(list)
		case <-ss.ctx.Done():
			for range len(outbox) {
				publish(<-outbox)
			}
			return
		}
	}
}
