package runner

import (
	"fmt"
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
)

// job is one of the operator's commands while it is watched.
type job struct {
	Command
	began time.Time
	// resumed says that an earlier process was to start it.
	resumed bool
	abort   abortState
}

func (c *Core) runs(command Command) bool {
	return slices.ContainsFunc(c.jobs, func(j *job) bool { return j.Command == command })
}

func (c *Core) startJob(command Command) Action {
	return c.ask(StartCommand{Command: command}, func(event Event) {
		j := &job{Command: command, began: c.now}
		if event.Err != nil {
			c.jobEnded(j, Progress{Phase: Failed, Reason: event.Err.Error()})
			return
		}
		c.jobs = append(c.jobs, j)
		c.tell(Notice{Event: CommandStarted, Host: command.Host, Text: fmt.Sprintf("Running the %s command for %s.", command.Role, command.Host)})
	})
}

func (c *Core) tendJobs() Action {
	for i, j := range c.jobs {
		progress, seen := c.sight.Commands[j.Command]
		switch {
		case !seen:
		case progress.Phase != Running || j.abort.ignored(c.now):
			c.jobs = slices.Delete(c.jobs, i, i+1)
			c.jobEnded(j, progress)
			// The hosts were read before the command was seen to end, and a heartbeat from that time proves nothing.
			return c.look(0)
		case j.abort.due(c.now, j.began.Add(c.options.HostTimeout)):
			// If this fails, the command goes on, and the core gives it up a little later.
			return c.ask(AbortCommand{Command: j.Command}, func(Event) {})
		}
	}
	return nil
}

func (c *Core) jobEnded(j *job, progress Progress) {
	switch {
	case progress.Phase == Succeeded && j.Role == FenceCommand:
		c.fenced[j.Host] = true
		return
	case progress.Phase == Succeeded:
		c.setStage(j.Host, Returning)
		c.tellOfHost(j.Host, Waiting, "has had its command, and is awaited back")
		return
	case progress.Phase == NotStarted && j.resumed:
		// The host may not be empty any longer, so it takes a new plan to say so.
		c.setStage(j.Host, Emptying)
		return
	case progress.Phase == Running:
		c.visitOf(j.Host).givenUp = true
	case j.Role == HostCommand:
		c.setStage(j.Host, Emptying)
	}
	if j.abort.asked() {
		progress.Reason = fmt.Sprintf("it did not end in %v", c.options.HostTimeout)
	}
	reason := fmt.Sprintf("the %s command failed for %s: %s", j.Role, j.Host, progress.Reason)
	if c.halt != "" {
		c.tell(Notice{Event: Warning, Host: j.Host, Text: reason})
	}
	c.stop(reason)
}

// knownOff says that a host's instances may be restarted elsewhere. That a host is silent is not enough, since they may still run there.
func (c *Core) knownOff(host string) bool {
	return c.sight.Hosts[host].ForcedDown && (c.fenced[host] || !c.options.FenceCommand)
}

// fenceSources makes sure that the hosts from which instances are to be restarted are off, or else gives those instances up.
func (c *Core) fenceSources() Action {
	for _, host := range c.restartSources {
		command := Command{Role: FenceCommand, Host: host}
		seen, known := c.sight.Hosts[host]
		switch {
		case c.knownOff(host) || c.queue.load[host] == 0 || c.runs(command):
		case !c.options.FenceCommand || !known:
			c.holdAllOn(host, notKnownOff(host))
		case !c.fenced[host]:
			return c.startJob(command)
		case c.forcedDown[host]:
			c.holdAllOn(host, host+" was fenced, but somebody has since ended its forced-down state")
		default:
			return c.forceDown(host, seen)
		}
	}
	return nil
}

// forceDown tells the fleet that a host is off. It is disabled too, so that it takes nothing until the operator has looked at it.
func (c *Core) forceDown(host string, seen Host) Action {
	update := messages.UpdateService{Host: host, ForcedDown: new(true)}
	if !seen.Disabled {
		update.Disabled, update.DisabledReason = new(true), new(c.mark())
	}
	return c.insist(SetService{Update: update}, func(Event) {
		c.sight = nil
		c.forcedDown[host] = true
		c.tellOfHost(host, HostFenced, "is fenced, and forced down")
	})
}

func (c *Core) holdAllOn(host, reason string) {
	for _, e := range c.queue.entries {
		if e.state == waiting && e.move.From.Host == host && isRestart(e.move) {
			c.hold(e.move, reason)
		}
	}
}
