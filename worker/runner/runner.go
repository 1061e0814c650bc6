package runner

import (
	"context"
	"time"
)

// Runner performs a core's actions, one at a time.
type Runner struct {
	Site   Site
	Driver Driver
	// Commands may be nil if the core's options name no command.
	Commands Commands
	// Plan reads the fleet as it is now, and plans for the run's goal.
	Plan func(ctx context.Context, wish Wish) (*Plan, error)
	// Save stores a record durably.
	Save  func(Record) error
	Clock Clock
	// Show is called before each action, with what has happened since the last call.
	Show func(notices []Notice, status Status)
}

// Clock is the passing of time.
type Clock interface {
	Now() time.Time
	Sleep(d time.Duration)
}

// callTimeout bounds each action but planning, which takes as long as the fleet is large.
const callTimeout = 2 * time.Minute

// Run steps the core to its end. If ctx ends, the run starts nothing more, but what is under way is seen through.
func (r *Runner) Run(ctx context.Context, core *Core) Result {
	var event Event
	for {
		if ctx.Err() != nil {
			core.Interrupt(r.Clock.Now())
		}
		action := core.Step(r.Clock.Now(), event)
		r.Show(core.Notices(), core.Status())
		if exit, over := action.(Exit); over {
			return exit.Result
		}
		event = r.perform(ctx, action)
	}
}

func (r *Runner) perform(interruptible context.Context, action Action) (event Event) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(interruptible), callTimeout)
	defer cancel()
	switch a := action.(type) {
	case Save:
		event.Err = r.Save(a.Record)
	case Look:
		r.Clock.Sleep(a.Pause)
		event.Sight, event.Err = r.look(ctx, a)
	case MakePlan:
		event.Plan, event.Err = r.Plan(interruptible, a.Wish)
	case SetService:
		event.Err = r.Site.SetService(ctx, a.Update)
	case Claim:
		event.Move = a.Move
		event.Err = r.Site.Claim(ctx, &event.Move)
		if event.Err == nil {
			event.Err = r.Driver.Prepare(ctx, &event.Move)
		}
	case StartMove:
		event.Err = r.Driver.Start(ctx, a.Move)
	case AbortMove:
		event.Err = r.Driver.Abort(ctx, a.Move)
	case CleanUp:
		event.Err = r.Driver.CleanUp(ctx, a.Move)
	case Release:
		event.Err = r.Site.Release(ctx, a.Move)
	case StartCommand:
		event.Err = r.Commands.Start(a.Command)
	case AbortCommand:
		event.Err = r.Commands.Abort(a.Command)
	}
	return event
}

func (r *Runner) look(ctx context.Context, look Look) (*Sight, error) {
	hosts, err := r.Site.Hosts(ctx, look.Hosts)
	if err != nil {
		return nil, err
	}
	sight := &Sight{Hosts: hosts, Moves: map[string]MoveSight{}, Commands: map[Command]Progress{}}
	for _, command := range look.Commands {
		sight.Commands[command], err = r.Commands.Follow(command)
		if err != nil {
			return nil, err
		}
	}
	// One hypervisor that does not answer must not keep the other moves from being seen.
	for _, move := range look.Moves {
		var seen MoveSight
		seen.Progress, seen.Err = r.Driver.Follow(ctx, move)
		if seen.Err == nil && seen.Progress.Phase != Running {
			seen.Place, seen.Err = r.Site.Locate(ctx, move.InstanceUUID)
		}
		sight.Moves[move.ID] = seen
	}
	return sight, nil
}
