package service

import (
	"context"
	"errors"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/options"
)

const (
	watchInterval = 50 * time.Millisecond
	// A worker that has not folded what it knew of this long ago leaves the queue group.
	lagPatience = 2 * time.Second
	// After a start or an outage, nodes get this long to speak, or node_expiry if that is less.
	longestGrace = 10 * time.Minute
	// A worker that cannot write tries this often, so that /readyz recovers without traffic.
	probeInterval = time.Second
)

// watch is what the loop keeps for its duties that depend on time.
type watch struct {
	// member says whether the worker is in the queue group, and yielding that it leaves claims and releases to the decider there.
	member, yielding bool
	// stopStandby is nil unless the worker waits for older ones to leave.
	stopStandby context.CancelFunc
	// hazard is why serving would be unsafe, according to the last audit. It keeps the worker out of the queue group.
	hazard error
	// target is an entry that was known to exist at targetAt. A member must fold
	// it within lagPatience, and a worker that has left must fold it before it joins again.
	target   uint64
	targetAt time.Time

	nodeExpiry  time.Duration
	nextReaping time.Time
	probedAt    time.Time
	tending     tending
	rush        rush

	// decider is the one that was last logged. decidedAt is when a decision of this worker's was last folded.
	decider   string
	decidedAt time.Time
	// overLimit is what the fold's limits had refused when that was last counted.
	overLimit map[string]int64

	// warnedOf holds, by worker, the id of the other configuration that has been logged.
	warnedOf map[string]uint64
	unsaved  unsaved
}

func newWatch(settings plugin.Settings, feed *journal.Feed) watch {
	w := watch{nodeExpiry: settings.Seconds(options.NodeExpiry), warnedOf: map[string]uint64{}, unsaved: newUnsaved(settings, feed)}
	w.giveNodesTime(time.Now())
	return w
}

func (w *watch) giveNodesTime(now time.Time) {
	w.nextReaping = now.Add(min(w.nodeExpiry, longestGrace))
}

// watchMembership joins the queue group once the worker has caught up, and keeps to the RPCs that it should take there.
func (ss *session) watchMembership(finishing bool) error {
	w := &ss.watch
	if ss.evicted.Swap(false) {
		w.member, w.target = false, ss.feed.Wanted()
	}
	if w.member && !finishing && w.yielding != ss.shouldYield() {
		w.yielding = !w.yielding
		return ss.changeRPCs(ss.core.ID, w.yielding)
	}
	safe := w.hazard == nil
	if w.member || finishing || !safe || ss.mark.Seq < max(w.target, ss.liveFrom-1) {
		return nil
	}
	fleet := ss.core.Fleet()
	if fleet.Format() < state.NewestFormat {
		ss.beginStandby(fleet)
		return nil
	}
	ss.endStandby()
	w.member = true
	w.yielding = false
	w.target = 0
	if err := ss.join(ss.core.ID); err != nil {
		return err
	}
	ss.Log.Info("serving", "worker", ss.core.ID, "subject_prefix", string(ss.prefix),
		"seq", fleet.Seq(), "nodes", fleet.Len(), "pending_claims", fleet.PendingClaims())
	return nil
}

func (ss *session) tick(now time.Time) {
	w, troubled := &ss.watch, ss.journalTrouble() != nil
	ss.noteReach(ss.feed.Trouble() == nil, now)
	// Another server, or the same one after a reload, may have another limit.
	ss.core.MaxPayload = int(ss.nc.MaxPayload())
	if troubled {
		ss.core.Expire(now.Add(taskPatience - troubledPatience))
	}
	switch {
	case w.member && ss.mark.Seq >= w.target:
		w.target, w.targetAt = ss.feed.Wanted(), now
	case w.member && now.Sub(w.targetAt) > lagPatience && ss.feed.Trouble() == nil:
		ss.Log.Warn("leaving the queue group to catch up with the journal", "lag", ss.feed.Wanted()-ss.mark.Seq)
		ss.leave(errors.New("it is catching up with the journal"))
		w.member, w.target = false, ss.feed.Wanted()
	}
	if decider := ss.core.Decider(); decider != w.decider && decider != "" {
		w.decider = decider
		ss.Log.Info("the decider has changed", "decider", decider, "worker", ss.core.ID)
	}
	w.rush.tick(now)
	ss.noticeLostBatch()
	if ss.appendErr.Load() != nil && now.Sub(w.probedAt) >= probeInterval {
		w.probedAt = now
		ss.core.Announce()
	}
	if w.member && !troubled {
		ss.hastenEvents(now)
		ss.tendReservations(now)
	}
	if !w.member || troubled {
		w.giveNodesTime(now)
	} else if w.nodeExpiry > 0 && !now.Before(w.nextReaping) {
		ss.reap(now)
	}
	// A stream that discards entries makes this worker's state the only whole one, so it must still be saved.
	saving := w.member || journal.Misconfigured(w.hazard)
	if saving && !troubled && (w.unsaved.due(now) || w.unsaved.stranded(ss.feed.First())) {
		signal(ss.snapshotDue)
	}
}

// reap proposes to remove the dead nodes.
func (ss *session) reap(now time.Time) {
	w := &ss.watch
	dead, wait := ss.core.Fleet().DeadNodes(w.nodeExpiry, now.Sub(ss.foldedAt))
	for _, node := range dead {
		ss.submit(&core.Task{Op: node, Deadline: now.Add(taskPatience)})
	}
	// A node may wait for a claim to expire, which takes a record to move the clock.
	if wait == 0 && now.Sub(ss.foldedAt) > time.Second {
		ss.core.Announce()
	}
	soonest := min(max(w.nodeExpiry/10, 4*watchInterval), time.Minute)
	if len(dead) > 0 {
		wait = 0
	}
	w.nextReaping = now.Add(max(wait, soonest))
}
