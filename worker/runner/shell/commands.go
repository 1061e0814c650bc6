package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
)

// Commands runs the operator's commands for hosts. It implements runner.Commands.
type Commands struct {
	state *State
	texts map[runner.Role]string
	tell  func(runner.Notice)
	jobs  map[runner.Command]*job
}

// NewCommands takes the text of each command. Each line of their output becomes a notice.
func NewCommands(state *State, texts map[runner.Role]string, tell func(runner.Notice)) *Commands {
	return &Commands{state: state, texts: texts, tell: tell, jobs: map[runner.Command]*job{}}
}

func (c *Commands) job(command runner.Command) *job {
	if c.jobs[command] == nil {
		c.jobs[command] = newJob(c.state.Folder(), c.state.Record.ID+" "+string(command.Role)+" "+command.Host, func(line string) {
			c.tell(runner.Notice{Time: time.Now(), Event: runner.CommandOutput, Host: command.Host, Text: command.Host + ": " + line})
		})
	}
	return c.jobs[command]
}

// Start gives the command its host in $NOVASCHED_HOST.
func (c *Commands) Start(command runner.Command) error {
	return c.job(command).start(c.texts[command.Role], []string{"NOVASCHED_HOST=" + command.Host}, nil)
}

// Follow implements runner.Commands.
func (c *Commands) Follow(command runner.Command) (runner.Progress, error) {
	return c.job(command).follow()
}

// Abort implements runner.Commands.
func (c *Commands) Abort(command runner.Command) error { return c.job(command).abort() }

// Driver makes each move by running the operator's command. It implements runner.Driver.
type Driver struct {
	state *State
	text  string
	tell  func(runner.Notice)
	jobs  map[string]*job
}

// NewDriver takes the text of the command. Each line of its output becomes a notice.
func NewDriver(state *State, text string, tell func(runner.Notice)) *Driver {
	return &Driver{state: state, text: text, tell: tell, jobs: map[string]*job{}}
}

func (d *Driver) job(move runner.Move) *job {
	if d.jobs[move.ID] == nil {
		name := cmp.Or(move.Name, move.InstanceUUID)
		d.jobs[move.ID] = newJob(d.state.Folder(), move.ID, func(line string) {
			d.tell(runner.Notice{Time: time.Now(), Event: runner.CommandOutput, Move: &move.Move, Text: name + ": " + line})
		})
	}
	return d.jobs[move.ID]
}

// Prepare has nothing to check: only the command knows what it can do.
func (d *Driver) Prepare(context.Context, *runner.Move) error { return nil }

// Start gives the command the move as one line of JSON on its standard input.
func (d *Driver) Start(_ context.Context, move runner.Move) error {
	input, err := json.Marshal(struct {
		planner.Move
		SharedStorage bool `json:"shared_storage"`
	}{move.Move, move.SharedStorage})
	if err != nil {
		return err
	}
	return d.job(move).start(d.text, nil, append(input, '\n'))
}

// Follow implements runner.Driver.
func (d *Driver) Follow(_ context.Context, move runner.Move) (runner.Progress, error) {
	return d.job(move).follow()
}

// Abort sends the command SIGTERM, and SIGKILL if it does not end.
func (d *Driver) Abort(_ context.Context, move runner.Move) error { return d.job(move).abort() }

// CleanUp removes the files of the move's command.
func (d *Driver) CleanUp(_ context.Context, move runner.Move) error {
	j := d.job(move)
	delete(d.jobs, move.ID)
	return j.remove()
}
