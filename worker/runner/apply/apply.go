// Package apply puts a run together from what the operator has asked for: a site, a driver, the commands and the state file.
package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
	"github.com/novasched/novasched/worker/runner/libvirt"
	"github.com/novasched/novasched/worker/runner/shell"
)

// The names of the drivers.
const (
	ViaOpenStack = "openstack"
	ViaLibvirt   = "libvirt"
	ViaExec      = "exec"
)

// Options are the flags of --apply, under their names.
type Options struct {
	Via                                    string
	MoveCommand, HostCommand, FenceCommand string
	DoneHosts                              string
	LibvirtURI, MigrateURI                 string
	OSCloud                                string
	State                                  string
	Parallel, PerHost                      int
	MoveTimeout, HostTimeout, BusyTimeout  time.Duration
	AllowDiskLoss                          bool
}

// Check fills in Via where that is plain, and finds the options that cannot work together.
// cloudInEnvironment says that the OS_* variables name a cloud.
func (o *Options) Check(goal planner.Goal, cloudInEnvironment bool) error {
	switch {
	case o.Via != "":
	case o.MoveCommand != "":
		o.Via = ViaExec
	case o.LibvirtURI != "":
		o.Via = ViaLibvirt
	case o.OSCloud != "" || cloudInEnvironment:
		o.Via = ViaOpenStack
	default:
		return config.Mistakef("--apply needs a way to move instances: the OS_* variables or --os-cloud for OpenStack, --libvirt-uri for libvirt, or --move-command")
	}
	switch {
	case !slices.Contains([]string{ViaOpenStack, ViaLibvirt, ViaExec}, o.Via):
		return config.Mistakef("--via must be openstack, libvirt or exec, not %q", o.Via)
	case (o.Via == ViaExec) != (o.MoveCommand != ""):
		return config.Mistakef("--via exec needs --move-command, and no other driver takes it")
	case (o.Via == ViaLibvirt) != (o.LibvirtURI != "") || o.Via != ViaLibvirt && o.MigrateURI != "":
		return config.Mistakef("--via libvirt needs --libvirt-uri, and no other driver takes that or --migrate-uri")
	case o.Via != ViaOpenStack && o.OSCloud != "":
		return config.Mistakef("--os-cloud is only for --via openstack")
	case o.Via == ViaLibvirt && (goal == planner.GoalFailure || o.FenceCommand != ""):
		return config.Mistakef("libvirt cannot restart the guests of a host that is off, since their definitions are on it; use --move-command")
	case !slices.Contains([]string{"", keepDone, repeatDone}, o.DoneHosts):
		return config.Mistakef("--done-hosts must be keep or repeat, not %q", o.DoneHosts)
	case o.Parallel < 1 || o.PerHost < 1:
		return config.Mistakef("--parallel and --per-host must be at least 1")
	case o.MoveTimeout <= 0 || o.HostTimeout <= 0 || o.BusyTimeout < 0:
		return config.Mistakef("--move-timeout and --host-timeout must be above 0, and --busy-timeout at least 0")
	case o.Via == ViaLibvirt && !libvirt.IsPattern(o.LibvirtURI):
		return config.Mistakef("--libvirt-uri must be a URI with {host} in it, such as qemu+ssh://root@{host}/system")
	case o.MigrateURI != "" && !libvirt.IsPattern(o.MigrateURI):
		return config.Mistakef("--migrate-uri must be a URI with {host} in it, such as tcp://{host}.migration.example")
	}
	return nil
}

// Run is a task that has been planned, and has changed nothing yet. It must be closed.
type Run struct {
	// Plan is the first plan, for the operator to see.
	Plan *runner.Plan
	// Remarks are what the operator should know beside it.
	Remarks []string

	options Options
	site    *Site
	task    runner.Task
	state   *shell.State
	core    *runner.Core
}

// Prepare opens the state file, and plans on the fleet, which must have been read from the site.
// chosen is how the operator has named the task's hosts.
func Prepare(ctx context.Context, o Options, site *Site, first *fleet.Fleet, task planner.Task, chosen fleet.Selection) (*Run, error) {
	state, err := shell.OpenState(o.State, describe(task.Goal, chosen, site))
	if err != nil {
		return nil, err
	}
	r := &Run{
		options: o, site: site, state: state,
		task: runner.Task{Task: task, CanFence: o.FenceCommand != "", AllowDiskLoss: o.AllowDiskLoss},
	}
	record, err := o.resume(state.Record, task.Goal, state.Path, time.Now())
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.core = runner.NewCore(runner.Options{
		Goal: task.Goal, Parallel: o.Parallel, PerHost: o.PerHost,
		MoveTimeout: o.MoveTimeout, HostTimeout: o.HostTimeout, BusyTimeout: o.BusyTimeout,
		HostCommand: o.HostCommand != "", FenceCommand: o.FenceCommand != "", Poll: polls[o.Via], Lag: lag,
	}, record)
	r.Plan, err = r.task.Plan(ctx, first, r.core.Wish())
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.core.Propose(r.Plan)
	excuse(r.Plan.Whole, record.Moves)
	r.remark(record)
	return r, nil
}

// describe tells a run from others. It leaves out whatever only says how to go about the goal, so that the operator may change that and go on.
func describe(goal planner.Goal, chosen fleet.Selection, site *Site) string {
	words := append([]string{string(goal)}, slices.Sorted(slices.Values(chosen.Names))...)
	for _, aggregate := range slices.Sorted(slices.Values(chosen.Aggregates)) {
		words = append(words, "--aggregate", aggregate)
	}
	for _, zone := range slices.Sorted(slices.Values(chosen.Zones)) {
		words = append(words, "--zone", zone)
	}
	return strings.Join(words, " ") + ", in " + site.name
}

// polls holds the time between two looks, by what a look costs with each driver.
var polls = map[string]time.Duration{ViaExec: 20 * time.Millisecond, ViaLibvirt: 250 * time.Millisecond, ViaOpenStack: time.Second}

// lag is longer than an agent takes to report a change, and than Nova's scheduler takes from reading a service to claiming its host.
const lag = 3 * time.Second

func (r *Run) remark(record runner.Record) {
	switch {
	case record.Unfinished:
		r.Remarks = append(r.Remarks, fmt.Sprintf("This goes on with the run of %s, from %s. Moves under way: %d. Hosts done: %d.",
			date(record.Began), r.state.Path, len(record.Moves), len(record.Done)))
	case len(record.Done) > 0:
		r.Remarks = append(r.Remarks, fmt.Sprintf("By %s, the run of %s has done this maintenance. Delete that file to do it again.",
			r.state.Path, date(record.Began)))
	}
	names := map[string]string{}
	for _, move := range r.Plan.Moves {
		names[move.InstanceUUID] = cmp.Or(move.Name, move.InstanceUUID)
	}
	for _, id := range slices.Sorted(maps.Keys(r.Plan.Obstacles)) {
		r.Remarks = append(r.Remarks, fmt.Sprintf("%s will not be moved: %s.", names[id], r.Plan.Obstacles[id]))
	}
}

// ChangesNothing says that the run has nothing to do, and will only say so.
func (r *Run) ChangesNothing() bool {
	return r.Plan.Reached && len(r.Plan.Moves)+len(r.Plan.Hosts) == 0 && !r.state.Record.Unfinished
}

// StatePath names the state file.
func (r *Run) StatePath() string { return r.state.Path }

// Carry carries the task out. If ctx ends, it starts nothing more, and returns once what is under way has ended.
func (r *Run) Carry(ctx context.Context, show func([]runner.Notice, runner.Status)) runner.Result {
	var output []runner.Notice
	tell := func(notice runner.Notice) { output = append(output, notice) }
	texts := map[runner.Role]string{runner.HostCommand: r.options.HostCommand, runner.FenceCommand: r.options.FenceCommand}
	machine := runner.Runner{
		Site: r.site.site, Driver: r.driver(tell), Commands: shell.NewCommands(r.state, texts, tell), Save: r.state.Save, Clock: wallClock{},
		Plan: func(ctx context.Context, wish runner.Wish) (*runner.Plan, error) {
			current, err := r.site.Read(ctx)
			if err != nil {
				return nil, err
			}
			return r.task.Plan(ctx, current, wish)
		},
		Show: func(notices []runner.Notice, status runner.Status) {
			show(append(output, notices...), status)
			output = nil
		},
	}
	return machine.Run(ctx, r.core)
}

func (r *Run) driver(tell func(runner.Notice)) runner.Driver {
	switch r.options.Via {
	case ViaLibvirt:
		return libvirt.New(r.options.LibvirtURI, r.options.MigrateURI)
	case ViaExec:
		return shell.NewDriver(r.state, r.options.MoveCommand, tell)
	}
	return r.site.driver
}

// Close lets go of the state file.
func (r *Run) Close() error { return r.state.Close() }

type wallClock struct{}

func (wallClock) Now() time.Time        { return time.Now() }
func (wallClock) Sleep(d time.Duration) { time.Sleep(d) }
