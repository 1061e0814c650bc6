package service

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/roster"
)

// A worker writes only the newest format, and an older worker stops at the first entry in it. So a worker that
// finds an older journal stands by: it follows the journal, and upgrades it once nobody else serves.
//
// It learns that by calling an RPC that every release has, and that every worker's role may call.
const (
	standbyInterval = 100 * time.Millisecond
	// vacancy is how long NATS must say that nobody serves. The last older worker needs that
	// time to answer what it holds, and one that has lost its server needs it to reconnect.
	vacancy = 400 * time.Millisecond
	// standbyPatience is how long the call may go unanswered before whoever takes it counts as frozen.
	standbyPatience = 3 * time.Second
	// rollCallInterval is how often the standby looks up whom it waits for.
	rollCallInterval = 10 * time.Second
)

// StandingBy says whether the worker is waiting for older ones to leave. It counts as ready meanwhile, but serves nothing.
func (s *Service) StandingBy() bool { return s.standingBy.Load() }

// beginStandby runs in the loop, once that has caught up with a journal in an older format.
func (ss *session) beginStandby(fleet *state.HostStateMap) {
	if ss.watch.stopStandby != nil || !fleet.Founded() {
		return
	}
	ctx, stop := context.WithCancel(ss.ctx)
	ss.watch.stopStandby = stop
	format := fleet.Format()
	id := ss.core.ID
	ss.helpers.Go(func() { ss.standBy(ctx, id, format) })
}

// endStandby runs in the loop, once the journal is in the newest format, whichever worker has brought it there.
func (ss *session) endStandby() {
	if ss.watch.stopStandby != nil {
		ss.watch.stopStandby()
		ss.watch.stopStandby = nil
		ss.Log.Info("the journal is upgraded; older releases can no longer read it", "format", state.NewestFormat)
	}
}

// standBy returns when ctx ends.
func (ss *session) standBy(ctx context.Context, id string, format int) {
	defer ss.standingBy.Store(false)
	if announced, err := ss.announce(id, true); err == nil {
		defer announced.Stop() //nolint:errcheck // it fails only with the connection, which ends it too
	}
	var vacantSince, calledAt time.Time
	for ; ctx.Err() == nil; pause(ctx, standbyInterval) {
		began := time.Now()
		served, known := ss.anotherServes(ctx)
		if served || !known {
			vacantSince = time.Time{}
		} else if vacantSince.IsZero() {
			vacantSince = began
		}
		if served {
			ss.post(ss.countAsReady)
		}
		if served && began.Sub(calledAt) > rollCallInterval {
			calledAt = began
			ss.helpers.Go(func() { ss.logOlderWorkers(ctx, format) })
		}
		if !vacantSince.IsZero() && time.Since(vacantSince) >= vacancy {
			ss.post(ss.core.AllowUpgrade)
			<-ctx.Done()
		}
	}
}

// anotherServes asks whether any worker is in the queue group. known is false while NATS cannot tell.
func (ss *session) anotherServes(ctx context.Context) (served, known bool) {
	err := ss.callAnyWorker(ctx)
	unanswered := errors.Is(err, context.DeadlineExceeded)
	// A worker of the first release replies to no inbox that a worker may use. Unless it is frozen, it answers the roll call.
	if err == nil || unanswered && len(ss.olderWorkers(ctx)) > 0 {
		return true, true
	}
	nobody := unanswered || errors.Is(err, nats.ErrNoResponders)
	return false, nobody && ss.nc.IsConnected() && ss.journalTrouble() == nil && !ss.pauseDetector.Stale(time.Now())
}

// callAnyWorker takes its reply where a companion would, since workers refuse to reply to a worker's own inbox.
func (ss *session) callAnyWorker(ctx context.Context) error {
	call, cancel := context.WithTimeout(ctx, standbyPatience)
	defer cancel()
	replies, err := ss.nc.SubscribeSync(journal.InboxPrefix(ss.prefix) + ".companion." + nuid.Next())
	if err != nil {
		return err
	}
	defer replies.Unsubscribe() //nolint:errcheck // it fails only with the connection, which ends it too
	if err := ss.nc.PublishRequest(ss.prefix.RPC(messages.MethodAggregates), replies.Subject, []byte(`{"limit": 1}`)); err != nil {
		return err
	}
	_, err = replies.NextMsgWithContext(call)
	return err
}

// countAsReady runs in the loop. A rolling upgrade waits for each new worker to be ready before it stops the next old one.
func (ss *session) countAsReady() {
	if ss.watch.stopStandby != nil && ss.watch.hazard == nil {
		ss.standingBy.Store(true)
		ss.setTrouble(nil)
	}
}

func (ss *session) olderWorkers(ctx context.Context) []roster.Worker {
	const listen = 300 * time.Millisecond
	workers, _ := roster.Call(ctx, ss.nc, listen) // a role that may not ask leaves the list empty
	return slices.DeleteFunc(workers[ss.prefix], func(w roster.Worker) bool { return w.Format >= state.NewestFormat })
}

func (ss *session) logOlderWorkers(ctx context.Context, format int) {
	older := ss.olderWorkers(ctx)
	if ctx.Err() == nil {
		ss.Log.Log(ctx, slog.LevelInfo, "standing by: this worker upgrades the journal and serves once the older workers have stopped",
			"waiting_for", roster.Names(older), "format", format, "newest_format", state.NewestFormat)
	}
}
