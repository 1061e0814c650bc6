package runner

import (
	"cmp"
	"fmt"
	"time"

	"github.com/novasched/novasched/worker/planner"
)

// Notice tells the operator of something that has happened. docs/plans.md describes its JSON.
type Notice struct {
	Time  time.Time   `json:"time"`
	Event NoticeEvent `json:"event"`
	// Text says it in a sentence, for people.
	Text  string        `json:"text"`
	Move  *planner.Move `json:"move,omitempty"`
	Host  string        `json:"host,omitempty"`
	Hosts []string      `json:"hosts,omitempty"`
}

// NoticeEvent is the kind of a notice.
type NoticeEvent string

// The kinds of notice.
const (
	WaveBegan      NoticeEvent = "wave_began"
	HostDisabled   NoticeEvent = "host_disabled"
	HostFenced     NoticeEvent = "host_fenced"
	HostEmpty      NoticeEvent = "host_empty"
	HostSkipped    NoticeEvent = "host_skipped"
	HostEnabled    NoticeEvent = "host_enabled"
	HostDone       NoticeEvent = "host_done"
	CommandStarted NoticeEvent = "command_started"
	CommandOutput  NoticeEvent = "output"
	MoveStarted    NoticeEvent = "move_started"
	MoveMade       NoticeEvent = "move_made"
	MoveRefused    NoticeEvent = "move_refused"
	MoveFailed     NoticeEvent = "move_failed"
	Waiting        NoticeEvent = "waiting"
	Stopping       NoticeEvent = "stopping"
	Warning        NoticeEvent = "warning"
)

// Notices returns what has happened since the last call.
func (c *Core) Notices() []Notice {
	notices := c.notices
	c.notices = nil
	return notices
}

func (c *Core) tell(notice Notice) {
	notice.Time = c.now
	c.notices = append(c.notices, notice)
}

func (c *Core) tellOf(f *flight, event NoticeEvent, text string) {
	c.tell(Notice{Event: event, Move: new(f.Move.Move), Text: text})
}

// tellOfHost takes the rest of a sentence that begins with the host's name.
func (c *Core) tellOfHost(host string, event NoticeEvent, rest string) {
	c.tell(Notice{Event: event, Host: host, Text: host + " " + rest + "."})
}

func label(move planner.Move) string { return cmp.Or(move.Name, move.InstanceUUID) }

func route(move planner.Move) string {
	return fmt.Sprintf("from %s to %s (%s)", move.From.Host, move.To.Host, move.Kind)
}

func rounded(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }

// Status is how far a run has come.
type Status struct {
	// UnderWay lists the moves that have been started, and InMaintenance the hosts that are empty and not yet back.
	UnderWay      []Move
	InMaintenance []WaveHost
	// MovesMade and MovesFailed count those of this process. MovesLeft includes those under way, and those of later waves.
	MovesMade, MovesFailed, MovesLeft int
	HostsDone, HostsLeft              int
	// Remaining is an estimate from the moves and hosts so far. It is 0 until there is one.
	Remaining time.Duration
}

// tally counts what this process has done.
type tally struct {
	moves, hosts durations
	failed       int
}

type durations struct {
	count int
	sum   time.Duration
}

func (d *durations) add(took time.Duration) {
	d.count++
	d.sum += took
}

func (d *durations) mean() float64 { return float64(d.sum) / float64(max(1, d.count)) }

// Status says how far the run has come.
func (c *Core) Status() Status {
	status := Status{
		MovesMade: c.tally.moves.count, MovesFailed: c.tally.failed, MovesLeft: c.queue.waiting + len(c.flights) + c.later.Moves,
	}
	for _, f := range c.flights {
		if f.Started {
			status.UnderWay = append(status.UnderWay, f.Move)
		}
	}
	for _, host := range c.record.Wave {
		if host.Stage == Maintaining || host.Stage == Returning {
			status.InMaintenance = append(status.InMaintenance, host)
		}
	}
	rounds := c.queue.rounds(c.options.Parallel, c.options.PerHost)
	if c.later.Moves > 0 {
		hostsInWave := c.later.Hosts / c.later.Waves
		rounds += float64(c.later.Moves) / float64(min(c.options.Parallel, hostsInWave*c.options.PerHost))
	}
	remaining := rounds * c.tally.moves.mean()
	if c.maintains() {
		status.HostsDone, status.HostsLeft = len(c.record.Done), max(0, len(c.chosen)-len(c.record.Done)-len(c.skipped))
		remaining += float64(c.later.Waves+min(1, len(c.record.Wave))) * c.tally.hosts.mean()
	}
	status.Remaining = time.Duration(remaining)
	return status
}

// String gives the counts and the estimate in a line.
func (s Status) String() string {
	line := fmt.Sprintf("Moves: %d of %d made", s.MovesMade, s.MovesMade+s.MovesLeft)
	if s.MovesFailed > 0 {
		line += fmt.Sprintf(", %d failed", s.MovesFailed)
	}
	if hosts := s.HostsDone + s.HostsLeft; hosts > 0 {
		line += fmt.Sprintf(". Hosts: %d of %d done", s.HostsDone, hosts)
	}
	if s.Remaining >= time.Second {
		line += fmt.Sprintf(". About %v to go", s.Remaining.Round(time.Second))
	}
	return line + "."
}
