package runner_test

import (
	"context"
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
)

// work is a move or a command. It goes on whether or not a runner lives.
type work struct {
	move  runner.Move
	phase runner.Phase
	fate  fate
	// forgotten says that the driver has cleaned up after it.
	forgotten bool
	// cutShort says that the driver has lost hold of it, whatever its phase.
	cutShort bool
}

// fate is how a move will go.
type fate int

const (
	succeeds fate = iota
	fails
	// hangs ends only when it is aborted, and ignoresAborts only after a long time.
	hangs
	ignoresAborts
	// lies says that it has succeeded, and has moved nothing.
	lies
	// hangsWhenMade moves the guest, and then does not end until it is aborted.
	hangsWhenMade
	// goesUnreported moves the guest to a target that then says nothing for a long time.
	goesUnreported
	// outlivesItsCommand is cut short at once, and made all the same a while later. vanishes is cut short, and never made.
	outlivesItsCommand
	vanishes
	fates
)

// driver is the world as a runner.Driver.
type driver struct{ *world }

func (driver) Prepare(context.Context, *runner.Move) error { return nil }

func (w driver) Start(_ context.Context, move runner.Move) error {
	return w.call(func() error {
		w.judgeStart(move)
		m := &work{move: move, fate: w.fateOf(move)}
		w.moves[move.ID] = m
		w.started = append(w.started, move)
		length := w.moveLength
		if length == 0 {
			length = time.Second + w.upTo(10*time.Second)
		}
		if m.fate == ignoresAborts {
			length = 3 * time.Minute
		}
		if m.fate == outlivesItsCommand || m.fate == vanishes {
			m.cutShort = true
			length = 25 * time.Second
		}
		w.after(length, func() { w.endMove(m) })
		return nil
	})
}

func (w *world) fateOf(move runner.Move) fate {
	switch {
	case w.fate != nil:
		return w.fate(move)
	case !w.chance(w.moveFaults):
		return succeeds
	}
	// Only a restart could make a guest run twice when its target is silent. A migration would just be counted at neither end.
	if f := fate(1 + w.random.IntN(int(fates)-1)); f != goesUnreported || move.Kind == planner.Restart {
		return f
	}
	return fails
}

func (w *world) judgeStart(move runner.Move) {
	source, target := w.host(move.From.Host), w.host(move.To.Host)
	claimed := slices.ContainsFunc(w.fleet.State().Claims(target.name, "", 100), func(c messages.ClaimRow) bool { return c.InstanceUUID == move.InstanceUUID })
	w.expect(claimed, claimsFirst, "%s starts for %s without a claim", move.InstanceUUID, target.name)
	g := source.find(move.InstanceUUID)
	w.expect(g != nil, movesOnce, "%s is moved from %s, which it has left", move.InstanceUUID, source.name)
	if g != nil && move.Kind == planner.Restart {
		w.expect(g.diskGB == 0 || source.pool != "" || w.task.AllowDiskLoss, keepsDisks, "%s loses its disk", g.id)
	}
	all, atHost := 1, map[string]int{source.name: 1, target.name: 1}
	for _, other := range w.moves {
		if other.phase == runner.Running {
			w.expect(other.move.InstanceUUID != move.InstanceUUID, movesOnce, "%s has two moves at once", move.InstanceUUID)
			all++
			atHost[other.move.From.Host]++
			atHost[other.move.To.Host]++
		}
	}
	within := all <= w.options.Parallel && max(atHost[source.name], atHost[target.name]) <= w.options.PerHost
	w.expect(within, keepsLimits, "%d moves run at once: %v", all, atHost)
}

func (w *world) endMove(m *work) {
	source, target := w.host(m.move.From.Host), w.host(m.move.To.Host)
	g := source.find(m.move.InstanceUUID)
	switch {
	case m.phase != runner.Running || m.fate == hangs:
		return
	case m.fate == lies:
		m.phase = runner.Succeeded
		return
	case m.fate == fails || m.fate == vanishes || g == nil || target.off || m.move.Kind != planner.Restart && source.silent:
		m.phase = runner.Failed
		return
	}
	if m.move.Kind != planner.Restart {
		source.guests = slices.DeleteFunc(source.guests, func(other *guest) bool { return other == g })
	}
	g.moves++
	w.land(g, target)
	w.reportSoon(source)
	w.reportSoon(target)
	if m.fate == goesUnreported && !target.silent {
		target.silent = true
		w.after(4*time.Minute, func() {
			target.silent = false
			w.report(target)
		})
	}
	if m.fate != hangsWhenMade {
		m.phase = runner.Succeeded
	}
}

func progressOf(of *work) runner.Progress {
	if of == nil || of.forgotten {
		return runner.Progress{Phase: runner.NotStarted}
	}
	if of.cutShort {
		return runner.Progress{Phase: runner.CutShort, Reason: "the line dropped"}
	}
	return runner.Progress{Phase: of.phase, Reason: "so it goes"}
}

func (w driver) Follow(_ context.Context, move runner.Move) (runner.Progress, error) {
	return progressOf(w.moves[move.ID]), w.Err()
}

func (w driver) Abort(_ context.Context, move runner.Move) error {
	m := w.moves[move.ID]
	if m == nil || m.phase != runner.Running || m.fate == ignoresAborts {
		return nil
	}
	return w.call(func() error {
		m.phase = runner.CutShort
		return nil
	})
}

func (w driver) CleanUp(_ context.Context, move runner.Move) error {
	return w.call(func() error {
		if m := w.moves[move.ID]; m != nil {
			m.forgotten = true
		}
		return nil
	})
}

// commands is the world as a runner.Commands.
type commands struct{ *world }

func (w commands) Start(command runner.Command) error {
	if old := w.commands[command]; old != nil && old.phase == runner.Running {
		return nil
	}
	w.step(func() {
		c, h := new(work), w.host(command.Host)
		w.commands[command] = c
		if command.Role == runner.HostCommand {
			w.expect(len(h.guests) == 0 && w.service(h.name).Disabled, emptyInMaintenance, "%s has its command with %d guests", h.name, len(h.guests))
		}
		w.after(w.upTo(20*time.Second), func() { w.endCommand(c, command.Role, h) })
	})
	return nil
}

// endCommand has the host command return as soon as the host has begun to reboot, as "ssh HOST reboot" does.
func (w *world) endCommand(c *work, role runner.Role, h *host) {
	if c.phase != runner.Running {
		return
	}
	if w.chance(w.commandFaults) {
		c.phase = runner.Failed
		return
	}
	c.phase = runner.Succeeded
	h.off = true
	if role == runner.HostCommand {
		h.maintained++
		w.expect(h.maintained == 1, maintainsOnce, "%s is maintained again", h.name)
		w.after(5*time.Second+w.upTo(w.rebootTime), func() {
			h.off = false
			w.report(h)
		})
	}
}

func (w commands) Follow(command runner.Command) (runner.Progress, error) {
	return progressOf(w.commands[command]), nil
}

func (w commands) Abort(command runner.Command) error {
	w.step(func() { w.commands[command].phase = runner.CutShort })
	return nil
}
