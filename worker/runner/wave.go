package runner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
)

// visit is what this process knows of a host's way through the wave.
type visit struct {
	// began is when the host was found empty, and commanded says that this process is to start its command.
	began     time.Time
	commanded bool
	// returning waits for the host after its command.
	returning heartbeatWatch
	// givenUp says that the run no longer waits for the host.
	givenUp bool
}

func (c *Core) visitOf(host string) *visit {
	if c.visits[host] == nil {
		c.visits[host] = &visit{began: c.now}
	}
	return c.visits[host]
}

// markOf is how every reason begins with which a run for a goal disables hosts.
func markOf(goal planner.Goal) string { return fmt.Sprintf("novasched plan %s, run ", goal) }

// mark is the reason with which this run disables hosts. It enables a host only if that is still its reason.
func (c *Core) mark() string { return markOf(c.options.Goal) + c.record.ID }

// maintains says that the hosts go back into service once they have been empty.
func (c *Core) maintains() bool {
	return c.options.Goal == planner.GoalRolling || c.options.HostCommand
}

// setWave makes these the hosts that are being emptied. No host may be in a later stage.
func (c *Core) setWave(hosts []string) {
	hosts = slices.Sorted(slices.Values(hosts))
	if slices.Equal(hosts, c.record.hostsIn(Emptying)) {
		return
	}
	c.record.Wave = nil
	for _, host := range hosts {
		c.record.Wave = append(c.record.Wave, WaveHost{Name: host, Stage: Emptying})
	}
	c.sealedSince = time.Time{}
	c.unsaved = true
	if len(hosts) > 0 {
		c.tell(Notice{Event: WaveBegan, Hosts: hosts, Text: fmt.Sprintf("Emptying %s.", strings.Join(hosts, ", "))})
	}
}

// sealed says that no host that is being emptied can get a new instance. A host that is lost gets none anyway.
func (c *Core) sealed() bool {
	return c.options.Goal == planner.GoalFailure || !slices.ContainsFunc(c.record.Wave, func(host WaveHost) bool {
		return host.Stage == Emptying && !c.sight.Hosts[host.Name].Disabled
	})
}

// sealedForLong says that, besides, the fleet shows every instance that was placed just before the hosts were disabled.
func (c *Core) sealedForLong() bool {
	return len(c.record.Wave) == 0 || !c.sealedSince.IsZero() && c.now.Sub(c.sealedSince) >= c.options.Lag
}

// closeWave sends each host that was being emptied on its way, by what a plan without moves says of it.
func (c *Core) closeWave(plan *Plan) {
	left := c.leftBy(plan)
	for i := range c.record.Wave {
		host := &c.record.Wave[i]
		reasons := slices.DeleteFunc(slices.Clone(left), func(l Left) bool { return l.Host != host.Name })
		if len(reasons) == 0 && !slices.Contains(plan.Whole.Emptied, host.Name) {
			reasons = []Left{{Host: host.Name, Reason: "is not empty"}}
		}
		switch {
		case len(reasons) == 0 && c.maintains():
			host.Stage = Maintaining
			c.visits[host.Name] = &visit{began: c.now, commanded: true}
			fallthrough
		case len(reasons) == 0:
			c.tellOfHost(host.Name, HostEmpty, "is empty")
		case c.options.Goal == planner.GoalRolling || c.options.Goal == planner.GoalPack:
			c.skip(host, reasons...)
		}
	}
	c.unsaved = true
}

func (c *Core) skip(host *WaveHost, reasons ...Left) {
	host.Stage = Skipping
	c.skipped = append(c.skipped, host.Name)
	c.skippedFor = append(c.skippedFor, reasons...)
	c.unsaved = true
	c.tellOfHost(host.Name, HostSkipped, "is left out: "+reasons[0].String())
}

func (c *Core) tendWave() Action {
	if !c.sealed() {
		c.sealedSince = time.Time{}
	} else if c.sealedSince.IsZero() {
		c.sealedSince = c.now
	}
	for i := range c.record.Wave {
		action := c.tendHost(&c.record.Wave[i])
		if action != nil || c.unsaved {
			return action
		}
	}
	return nil
}

func (c *Core) tendHost(host *WaveHost) Action {
	seen, known := c.sight.Hosts[host.Name]
	switch host.Stage {
	case Emptying:
		if c.options.Goal != planner.GoalFailure && c.halt == "" {
			return c.disable(host, seen, known)
		}
	case Maintaining:
		return c.maintain(host, seen)
	case Returning:
		if c.isBack(host.Name, seen) {
			return c.restore(host, seen)
		}
	case Skipping:
		return c.restore(host, seen)
	}
	return nil
}

func (c *Core) disable(host *WaveHost, seen Host, known bool) Action {
	var obstacle string
	switch {
	case !known:
		obstacle = "the fleet has no service of that name"
	case !seen.Disabled:
		update := messages.UpdateService{Host: host.Name, Disabled: new(true), DisabledReason: new(c.mark())}
		return c.setService(update, HostDisabled, "is disabled")
	case c.stopsForAnotherPass(host.Name, seen.DisabledReason):
		obstacle = "another pass has disabled it"
	default:
		return nil
	}
	c.skip(host, Left{Host: host.Name, Reason: obstacle})
	c.queue.drop(func(e *entry) bool { return e.state == waiting })
	return nil
}

// stopsForAnotherPass stops the run if a host's reason for being disabled is the mark of another rolling pass.
// Side by side, two passes would have more than a wave out of service, and maintain hosts twice.
func (c *Core) stopsForAnotherPass(host, reason string) bool {
	if !c.maintains() || reason == c.mark() || !strings.HasPrefix(reason, markOf(planner.GoalRolling)) {
		return false
	}
	c.stop(fmt.Sprintf("another pass has disabled %s (%s); let that pass finish or, if it has been given up, enable the host", host, reason))
	return true
}

// setService changes a service, and has the core look again before it does anything else.
func (c *Core) setService(update messages.UpdateService, event NoticeEvent, text string) Action {
	return c.insist(SetService{Update: update}, func(Event) {
		c.sight = nil
		c.tellOfHost(update.Host, event, text)
	})
}

// maintain starts a host's command, or has the core watch the one that an earlier process may have started.
func (c *Core) maintain(host *WaveHost, seen Host) Action {
	command, v := Command{Role: HostCommand, Host: host.Name}, c.visitOf(host.Name)
	switch {
	case v.givenUp || c.runs(command):
	case v.commanded && (!seen.Disabled || c.halt != ""):
		c.setStage(host.Name, Emptying)
		c.verdict = nil
		c.fruitless++
	case !c.options.HostCommand:
		c.setStage(host.Name, Returning)
	case v.commanded:
		v.commanded = false
		return c.startJob(command)
	default:
		c.jobs = append(c.jobs, &job{Command: command, began: c.now, resumed: true})
	}
	return nil
}

func (c *Core) setStage(name string, stage Stage) {
	at := slices.IndexFunc(c.record.Wave, func(host WaveHost) bool { return host.Name == name })
	c.record.Wave[at].Stage = stage
	if stage == Emptying {
		c.record.Wave[at].Again = false
	}
	c.unsaved = true
}

// heartbeatWatch waits for a host's next heartbeat. A host that has just
// been switched off counts as up for a while, so being up proves nothing.
type heartbeatWatch struct {
	// since is when the wait began, and last the host's last heartbeat at that time.
	since, last time.Time
}

// heardFrom says whether the host is up and has sent a heartbeat since the first call.
func (w *heartbeatWatch) heardFrom(now time.Time, host Host) bool {
	if w.since.IsZero() {
		w.since, w.last = now, host.Heartbeat
	}
	return host.Up && !host.Heartbeat.Equal(w.last)
}

// isBack says whether a host has been heard from since its command ended.
func (c *Core) isBack(name string, seen Host) bool {
	v := c.visitOf(name)
	if v.returning.heardFrom(c.now, seen) || seen.Up && !c.options.HostCommand {
		return true
	}
	if !v.givenUp && c.now.Sub(v.returning.since) >= c.options.HostTimeout {
		v.givenUp = true
		c.stop(fmt.Sprintf("%s has not come back in %v", name, c.options.HostTimeout))
	}
	return false
}

// restore enables a host if this run has disabled it, and then takes it out of the wave.
func (c *Core) restore(host *WaveHost, seen Host) Action {
	name := host.Name
	if seen.Disabled && seen.DisabledReason == c.mark() {
		return c.setService(messages.UpdateService{Host: name, Disabled: new(false)}, HostEnabled, "is enabled")
	}
	if seen.Disabled && host.Stage == Returning {
		c.tellOfHost(name, Warning, fmt.Sprintf("stays disabled, since this run did not disable it (%q)", seen.DisabledReason))
	}
	if host.Stage == Returning && !host.Again {
		c.record.Done = append(c.record.Done, name)
		c.tally.hosts.add(c.now.Sub(c.visitOf(name).began))
		c.progressed()
		c.tellOfHost(name, HostDone, "is done")
	}
	c.record.Wave = slices.DeleteFunc(c.record.Wave, func(other WaveHost) bool { return other.Name == name })
	delete(c.visits, name)
	c.unsaved = true
	if len(c.record.Wave) == 0 {
		if c.options.Goal == planner.GoalRolling {
			c.record.Moved = nil
		}
		c.busySince = time.Time{}
		clear(c.avoid)
		clear(c.forbidden)
	}
	return nil
}

// awaitsHosts says whether the run must wait for a host to come back.
func (c *Core) awaitsHosts() bool {
	return !c.interrupted && slices.ContainsFunc(c.record.Wave, func(host WaveHost) bool {
		return host.Stage != Emptying && !c.visitOf(host.Name).givenUp
	})
}
