package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/novasched/novasched/worker/planner"
)

// Options say how a run goes about its goal.
type Options struct {
	Goal planner.Goal
	// Parallel bounds the moves under way, and PerHost those into or out of any one host.
	Parallel, PerHost int
	// MoveTimeout bounds a move. HostTimeout bounds a command, and again a host's return after it.
	MoveTimeout, HostTimeout time.Duration
	// BusyTimeout is how long the run waits, with nothing else to do, for instances that are busy.
	BusyTimeout time.Duration
	// HostCommand and FenceCommand say which commands the operator has given.
	HostCommand, FenceCommand bool
	// Poll is the time between two looks at the moves under way.
	Poll time.Duration
	// Lag is how long the fleet may take to show something that has happened.
	Lag time.Duration
}

const (
	// mostFailures is the number of moves that may fail in a row.
	mostFailures = 3
	// mostFruitlessPlans is the number of plans in a row of which no move may be made.
	mostFruitlessPlans = 10
	// patience is how long one kind of action may keep failing.
	patience = 2 * time.Minute
	// abortPatience is how long a move or a command may go on after it was told to end.
	abortPatience = time.Minute
	// restPause is the least time between two looks while no move is under way, or after an error.
	restPause = 500 * time.Millisecond
)

// Core decides what a run does next. It reads no clock and does no I/O, so the same events give the same actions.
//
// It has one action outstanding at a time, and none of them takes long: moves and commands are started, and then
// watched by one Look after another. The process may die between any two steps. A new core goes on from the last saved record.
type Core struct {
	options Options
	now     time.Time
	record  Record
	// unsaved says that the record has changed. It is then saved before anything else is done.
	unsaved bool
	// then takes the next event.
	then    func(Event)
	notices []Notice

	// sight is nil when something has happened that makes the last one useless.
	sight *Sight
	// troubles holds, for each type of action that is failing, the time since when.
	troubles map[reflect.Type]time.Time

	planning
	flights []*flight
	// tries counts the moves that this process has taken up.
	tries  int
	visits map[string]*visit
	jobs   []*job
	// fenced holds the hosts whose fence command has succeeded in this process, and forcedDown those that it has then forced down.
	fenced, forcedDown map[string]bool
	tally              tally

	// halt says why nothing more is started. It is empty while the run goes on.
	halt        string
	interrupted bool
	// result is set once the run is over.
	result *Result
}

// NewCore returns a core that goes on from a record. For a new run, the record has only an ID.
func NewCore(options Options, record Record) *Core {
	c := &Core{
		options: options, record: record.clone(), unsaved: true, planning: newPlanning(),
		troubles: map[reflect.Type]time.Time{}, visits: map[string]*visit{}, fenced: map[string]bool{}, forcedDown: map[string]bool{},
	}
	c.record.Unfinished = true
	for _, move := range record.Moves {
		c.flights = append(c.flights, resumedFlight(move))
	}
	return c
}

// Step takes the event of the last action, and returns the next. The first call takes an empty event.
func (c *Core) Step(now time.Time, event Event) Action {
	c.now = now
	if c.then != nil {
		c.then(event)
	}
	action := c.decide()
	if action == nil {
		action = c.saveFirst()
	}
	return action
}

// Interrupt has the run start nothing more, and end once what is under way has ended.
func (c *Core) Interrupt(now time.Time) {
	if !c.interrupted {
		c.now = now
		c.interrupted = true
		c.stop("it was interrupted")
	}
}

// decide returns the most urgent action, or nil if the record must be saved first.
func (c *Core) decide() Action {
	if c.result != nil && !c.unsaved {
		return Exit{Result: *c.result}
	}
	for _, rule := range []func() Action{c.lookIfBlind, c.tendFlights, c.tendJobs, c.tendWave, c.startMove, c.planAgain, c.endIfOver} {
		if c.unsaved {
			return nil
		}
		if action := rule(); action != nil {
			return action
		}
	}
	if c.unsaved {
		return nil
	}
	if len(c.flights) > 0 {
		return c.look(c.options.Poll)
	}
	return c.look(max(c.options.Poll, restPause))
}

// saveFirst saves the record. A run that cannot do so ends at once, since it could not be resumed safely after any further step.
func (c *Core) saveFirst() Action {
	c.record.Moves = nil
	for _, f := range c.flights {
		c.record.Moves = append(c.record.Moves, f.Move)
	}
	return c.ask(Save{Record: c.record.clone()}, func(event Event) {
		if event.Err != nil {
			c.giveUp("its state cannot be saved: " + event.Err.Error())
		}
		c.unsaved = false
	})
}

// ask returns an action, and notes who takes its event.
func (c *Core) ask(action Action, then func(Event)) Action {
	c.then = then
	return action
}

// insist is ask for an action that may be repeated. After an error the core looks
// afresh, and so comes to the same action again, until its patience is spent.
func (c *Core) insist(action Action, then func(Event)) Action {
	kind := reflect.TypeOf(action)
	return c.ask(action, func(event Event) {
		if event.Err == nil {
			delete(c.troubles, kind)
			then(event)
			return
		}
		c.sight = nil
		since, known := c.troubles[kind]
		switch {
		case errors.Is(event.Err, ErrDenied) || known && c.now.Sub(since) >= patience:
			c.giveUp(event.Err.Error())
		case errors.Is(event.Err, context.Canceled) && c.interrupted:
		case !known:
			c.troubles[kind] = c.now
			c.tell(Notice{Event: Warning, Text: fmt.Sprintf("%v; trying again for up to %v", event.Err, patience)})
		}
	})
}

func (c *Core) lookIfBlind() Action {
	switch {
	case c.sight != nil:
		return nil
	case len(c.troubles) > 0:
		return c.look(max(c.options.Poll, restPause))
	}
	return c.look(0)
}

func (c *Core) look(pause time.Duration) Action {
	look, hosts := Look{Pause: pause}, map[string]bool{}
	for _, host := range c.record.Wave {
		hosts[host.Name] = true
	}
	for _, host := range c.restartSources {
		hosts[host] = true
	}
	for _, f := range c.flights {
		if f.step == watch {
			look.Moves = append(look.Moves, f.Move)
		}
		if f.Kind == planner.Restart {
			hosts[f.To.Host] = true
		}
	}
	look.Hosts = slices.Sorted(maps.Keys(hosts))
	for _, j := range c.jobs {
		look.Commands = append(look.Commands, j.Command)
	}
	return c.insist(look, func(event Event) { c.sight = event.Sight })
}

// stop has the run start nothing more. The first reason stands.
func (c *Core) stop(reason string) {
	if c.halt == "" {
		c.halt = reason
		c.tell(Notice{Event: Stopping, Text: "Nothing more is started, because " + reason + "."})
	}
}

// giveUp ends the run without waiting for what is under way.
func (c *Core) giveUp(reason string) {
	c.halt = reason
	c.end()
}

func (c *Core) endIfOver() Action {
	if len(c.flights) > c.abandoned() || len(c.jobs) > 0 || c.awaitsHosts() {
		return nil
	}
	if c.halt != "" || c.verdict != nil {
		c.end()
	}
	return nil
}
