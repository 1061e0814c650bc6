package runner

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/novasched/novasched/worker/planner"
)

// flight is a move from just before its claim until after its release.
type flight struct {
	Move
	step flightStep
	// entry is its place in the queue. It is nil for a move that an earlier process has taken up.
	entry *entry
	// endedAt is when the driver was first seen to have finished with it, and is zero while it runs.
	endedAt time.Time
	abort   abortState
	// doubt waits for the target of a restart that seems to have failed.
	doubt heartbeatWatch
	// warned says that the operator has been told that its outcome is unknown.
	warned bool
	// startErr is the error of the call that was to start it, after which it may have started all the same.
	startErr error
	// lastErr is why it could not be seen or aborted, the last time that this happened.
	lastErr error
	// conclude is set once its outcome is known, and is called after its release.
	conclude func()
}

// flightStep is what is to be done next for a flight.
type flightStep int

const (
	claim flightStep = iota
	start
	watch
	cleanUp
	release
	// abandon is for a move whose outcome cannot be had. It stays in the record, with its claim.
	abandon
)

func resumedFlight(move Move) *flight {
	if move.Started {
		return &flight{Move: move, step: watch}
	}
	return &flight{Move: move, step: release, conclude: func() {}}
}

// takeUp turns an entry of the queue into a flight. It is saved before it is claimed, so that no claim is ever forgotten.
func (c *Core) takeUp(e *entry) {
	c.tries++
	id := fmt.Sprintf("move-%s-%x-%d", c.record.ID, c.now.UnixMilli(), c.tries)
	move := Move{Move: e.move, ID: id, Began: c.now, Deadline: c.now.Add(c.options.MoveTimeout)}
	c.flights = append(c.flights, &flight{Move: move, entry: e})
	c.queue.take(e)
	c.unsaved = true
}

func (c *Core) tendFlights() Action {
	for _, f := range c.flights {
		if f.step == watch {
			c.judge(f)
		}
		if c.unsaved {
			return nil
		}
		if action := c.actionFor(f); action != nil {
			return action
		}
	}
	return nil
}

func (c *Core) actionFor(f *flight) Action {
	if c.halt != "" && (f.step == claim || f.step == start) {
		f.step = release
		f.conclude = func() {}
	}
	switch f.step {
	case claim:
		return c.ask(Claim{Move: f.Move}, func(event Event) { c.claimed(f, event) })
	case start:
		return c.ask(StartMove{Move: f.Move}, func(event Event) { c.started(f, event.Err) })
	case watch:
		if !f.endedAt.IsZero() || !f.abort.due(c.now, f.Deadline) {
			return nil
		}
		return c.ask(AbortMove{Move: f.Move}, func(event Event) { f.lastErr = event.Err })
	case cleanUp:
		return c.ask(CleanUp{Move: f.Move}, func(event Event) {
			if event.Err != nil {
				c.tellOf(f, Warning, fmt.Sprintf("cannot clean up after the move of %s: %v", label(f.Move.Move), event.Err))
			}
			f.step = release
		})
	case release:
		return c.insist(Release{Move: f.Move}, func(Event) {
			c.flights = slices.DeleteFunc(c.flights, func(other *flight) bool { return other == f })
			c.unsaved = true
			f.conclude()
		})
	}
	return nil
}

func (c *Core) claimed(f *flight, event Event) {
	// A claim that gave an error may have been made all the same, so each of these goes by way of the release.
	switch {
	case errors.Is(event.Err, ErrImmovable):
		f.step = release
		f.conclude = func() { c.hold(f.Move.Move, event.Err.Error()) }
	case errors.Is(event.Err, ErrRefused) || errors.Is(event.Err, ErrOutdated):
		f.step = release
		f.conclude = func() { c.refused(f, event.Err) }
	case event.Err != nil:
		f.step = release
		f.conclude = func() { c.failed(f, event.Err.Error()) }
	default:
		f.Move = event.Move
		f.Started = true
		f.step = start
		c.unsaved = true
	}
}

func (c *Core) started(f *flight, err error) {
	if errors.Is(err, ErrRefused) || errors.Is(err, ErrOutdated) {
		f.end(func() { c.refused(f, err) })
		return
	}
	f.step = watch
	f.startErr = err
	if err == nil {
		c.tellOf(f, MoveStarted, fmt.Sprintf("%s is moving %s.", label(f.Move.Move), route(f.Move.Move)))
	}
}

func (f *flight) timeout() time.Duration { return f.Deadline.Sub(f.Began) }

func (f *flight) end(conclude func()) {
	f.step = cleanUp
	f.conclude = conclude
}

// judge decides from the last sight whether a move is over. What the driver says only tells when to look; the fleet says how it went.
func (c *Core) judge(f *flight) {
	seen, found := c.sight.Moves[f.ID]
	if !found {
		return
	}
	delete(c.sight.Moves, f.ID)
	if seen.Err != nil || seen.Progress.Phase == Running {
		c.stillRuns(f, seen.Err)
		return
	}
	if f.endedAt.IsZero() {
		f.endedAt = c.now
	}
	arrived := slices.Contains(seen.Place.Hosts, f.To.Host) && (isRestart(f.Move.Move) || !slices.Contains(seen.Place.Hosts, f.From.Host))
	switch {
	case arrived && !seen.Place.InError:
		f.end(func() { c.made(f) })
	case seen.Place.Deleted:
		f.end(func() { c.refused(f, fmt.Errorf("%w: it has been deleted", ErrOutdated)) })
	case c.now.Before(f.endedAt.Add(c.options.Lag)):
	case c.mayGoOnUnseen(f, seen):
		c.awaitOutcome(f, seen.Progress.Reason)
	case seen.Progress.Phase == Succeeded && !seen.Place.InError && c.now.Before(f.Deadline):
	case seen.Progress.Phase == NotStarted && f.entry == nil:
		// The process before this one died before it had started the move.
		f.end(func() {})
	case isRestart(f.Move.Move) && seen.Progress.Phase != NotStarted && !c.targetHasSpoken(f):
		if c.now.Sub(f.doubt.since) >= patience {
			f.step = abandon
			c.stop(fmt.Sprintf("%s is silent, so nobody knows whether the restart of %s there has worked; if that host is off, force it down",
				f.To.Host, label(f.Move.Move)))
		}
	default:
		c.judgeFailure(f, seen)
	}
}

// mayGoOnUnseen says that the driver has lost hold of a move, at which the platform may still be at work.
func (c *Core) mayGoOnUnseen(f *flight, seen MoveSight) bool {
	if seen.Progress.Phase != CutShort || seen.Place.InError || f.HandedOver {
		return false
	}
	if isRestart(f.Move.Move) {
		// Even the run's own abort may have ended only the command, and a second restart would have the instance run twice.
		return !c.sight.Hosts[f.To.Host].ForcedDown
	}
	return !f.abort.asked()
}

// awaitOutcome keeps a move of unknown outcome, and its claim, until its deadline. Then it leaves the move to the operator.
func (c *Core) awaitOutcome(f *flight, reason string) {
	what := fmt.Sprintf("the move of %s %s", label(f.Move.Move), route(f.Move.Move))
	if c.now.Before(f.Deadline) {
		if !f.warned {
			f.warned = true
			c.tellOf(f, Waiting, fmt.Sprintf("Waiting up to %v for the fleet to show %s, which may still be under way: %s.",
				f.Deadline.Sub(c.now).Round(time.Second), what, reason))
		}
		return
	}
	f.step = abandon
	f.HandedOver = true
	c.unsaved = true
	c.tellOf(f, Warning, fmt.Sprintf("make sure that %s is over on the platform before you give the command again; "+
		"the next run counts it as failed, unless the fleet shows it by then", what))
	c.stop(fmt.Sprintf("nobody knows how %s has ended: %s, and the fleet did not show it in %v", what, reason, f.timeout()))
}

// targetHasSpoken says that a restart's target would have listed the instance by now, if it ran there.
// Until then the restart must not count as failed, since a second one would have the instance run twice.
func (c *Core) targetHasSpoken(f *flight) bool {
	target := c.sight.Hosts[f.To.Host]
	return f.doubt.heardFrom(c.now, target) || target.ForcedDown
}

func (c *Core) stillRuns(f *flight, err error) {
	f.endedAt = time.Time{}
	if err != nil {
		if f.lastErr == nil {
			c.tellOf(f, Warning, fmt.Sprintf("cannot see how the move of %s stands: %v", label(f.Move.Move), err))
		}
		f.lastErr = err
	}
	if f.abort.ignored(c.now) {
		f.step = abandon
		reason := fmt.Sprintf("the move of %s has neither ended in %v nor let itself be aborted", label(f.Move.Move), f.timeout())
		if f.lastErr != nil {
			reason += fmt.Sprintf(" (%v)", f.lastErr)
		}
		c.stop(reason)
	}
}

func (c *Core) judgeFailure(f *flight, seen MoveSight) {
	phase, reason := seen.Progress.Phase, seen.Progress.Reason
	switch {
	case f.abort.asked():
		reason = fmt.Sprintf("it did not end in %v, and was aborted", f.timeout())
	case phase == NotStarted && f.startErr != nil:
		reason = f.startErr.Error()
	case phase == NotStarted:
		reason = "it never began"
	case phase == Succeeded && !seen.Place.InError:
		reason = fmt.Sprintf("it was reported as made, but the fleet did not show it in %v", f.timeout())
	case phase == Succeeded:
		reason = "the move ended"
	}
	if len(seen.Place.Hosts) == 0 {
		reason += "; no host has the instance now"
	}
	// Nova puts an instance in error when its restart finds no host, and another restart mends that.
	broken := seen.Place.InError && (!isRestart(f.Move.Move) || slices.Contains(seen.Place.Hosts, f.To.Host))
	if broken {
		reason += "; the instance is in error now"
		c.hold(f.Move.Move, "its move failed: "+reason)
		c.broken = append(c.broken, Left{InstanceUUID: f.InstanceUUID, Name: f.Name, Host: f.From.Host, Reason: c.held[f.InstanceUUID]})
	}
	f.end(func() { c.failed(f, reason) })
}

func (c *Core) made(f *flight) {
	c.record.Moved = append(c.record.Moved, f.InstanceUUID)
	c.queue.finish(f.entry)
	c.progressed()
	c.failures = 0
	took := c.now.Sub(f.Began)
	c.tally.moves.add(took)
	c.tellOf(f, MoveMade, fmt.Sprintf("%s is on %s, after %v.", label(f.Move.Move), f.To.Host, rounded(took)))
}

// refused handles a move that never began. The target may still suit other instances.
func (c *Core) refused(f *flight, err error) {
	c.tellOf(f, MoveRefused, fmt.Sprintf("%s is not moved %s: %v", label(f.Move.Move), route(f.Move.Move), err))
	if errors.Is(err, ErrRefused) {
		c.forbid(f.Move.Move, err.Error())
		return
	}
	c.planAt = c.now.Add(c.options.Lag)
	c.dropMovesOf(f.InstanceUUID)
	c.outdated[f.InstanceUUID]++
	if c.outdated[f.InstanceUUID] >= mostFailures {
		c.hold(f.Move.Move, err.Error())
	}
}

func (c *Core) failed(f *flight, reason string) {
	c.avoid[f.To.Host] = true
	c.forbid(f.Move.Move, reason)
	c.tally.failed++
	c.tellOf(f, MoveFailed, fmt.Sprintf("%s failed to move %s: %s", label(f.Move.Move), route(f.Move.Move), reason))
	c.failures++
	if c.failures >= mostFailures {
		c.stop(fmt.Sprintf("%d moves in a row have failed", mostFailures))
	}
}

// abandoned counts the flights for which the run no longer waits.
func (c *Core) abandoned() (count int) {
	for _, f := range c.flights {
		if f.step == abandon {
			count++
		}
	}
	return count
}

func isRestart(move planner.Move) bool { return move.Kind == planner.Restart }

// abortState paces the requests to end a move or a command that has run out of time.
type abortState struct{ first, last time.Time }

// abortInterval is the time between two such requests. The first may come at a moment when it cannot be heeded.
const abortInterval = 2 * time.Second

// due says whether to ask now, and if so notes that this is done.
func (a *abortState) due(now, deadline time.Time) bool {
	if now.Before(deadline) || a.asked() && now.Sub(a.last) < abortInterval {
		return false
	}
	if !a.asked() {
		a.first = now
	}
	a.last = now
	return true
}

func (a *abortState) asked() bool { return !a.first.IsZero() }

func (a *abortState) ignored(now time.Time) bool {
	return a.asked() && now.Sub(a.first) >= abortPatience
}
