package commands

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/web/page"
)

// planFormat is the value of --format.
type planFormat string

const (
	formatTable     planFormat = "table"
	formatJSON      planFormat = "json"
	formatOpenStack planFormat = "openstack"
)

func (f *planFormat) String() string { return string(*f) }

// Type implements pflag.Value.
func (*planFormat) Type() string { return "table|json|openstack" }

// Set implements pflag.Value.
func (f *planFormat) Set(value string) error {
	*f = planFormat(value)
	if *f != formatTable && *f != formatJSON && *f != formatOpenStack {
		return errors.New("must be table, json or openstack")
	}
	return nil
}

// planFlags are the flags of every goal. Each goal binds the selection itself.
type planFlags struct {
	source    flags.Source
	selection fleet.Selection
	options   planner.Options
	format    planFormat
	html      string
	applying  applyFlags
}

func (f *planFlags) bind(command *cobra.Command) {
	set := command.Flags()
	f.format = formatTable
	set.Var(&f.format, "format", "table for people, json for programs, or openstack for a shell script to review and run")
	set.StringVar(&f.html, "html", "", "also write the plan as a web page to this `file`")
	set.BoolVar(&f.options.AllowCold, "allow-cold", false, "stop a running instance for its move, if it cannot migrate live")
	set.BoolVar(&f.options.CrossZones, "cross-zones", false, "let instances that were not placed by zone move to another zone")
	set.BoolVar(&f.options.MoveGroups, "move-groups", false, "move all members of an affinity group to one host")
	set.BoolVar(&f.options.OneCPUModel, "one-cpu-model", false, "all guests see one fixed CPU model, so they migrate live between unlike CPUs")
	f.applying.bind(command)
	f.source.Bind(command)
	f.source.BindWhatIf(command)
}

// run makes one plan and prints it, or carries it out.
func (f *planFlags) run(command *cobra.Command, task planner.Task) error {
	task.Options = f.options
	if err := f.applying.check(command, f.format); err != nil {
		return err
	}
	if f.applying.wanted {
		return f.apply(command, task)
	}
	var plan *planner.Plan
	err := f.withPlanner(command, &task, func(p *planner.Planner) (err error) {
		plan, err = p.Plan(command.Context(), task)
		if errors.As(err, new(*messages.Error)) {
			return terminal.Usagef("%w", err)
		}
		return err
	})
	if err != nil {
		return err
	}
	return f.show(command, plan)
}

func (f *planFlags) runFailures(command *cobra.Command, task planner.Task) error {
	task.Options = f.options
	if f.applying.wanted {
		return terminal.Usagef("--apply is for one failure that has happened; name the hosts that are lost")
	}
	if err := f.applying.check(command, f.format); err != nil {
		return err
	}
	var failures *planner.Failures
	err := f.withPlanner(command, &task, func(p *planner.Planner) (err error) {
		failures, err = p.Failures(command.Context(), task)
		return err
	})
	if err != nil {
		return err
	}
	return f.write(command, planOutput{
		value: failures, reached: failures.Reached, summary: failures.Summary, warnings: failures.Warnings,
		text: func(out io.Writer) { writeFailures(out, failures) },
		page: func(out io.Writer) error { return page.WriteFailures(out, failures) },
	})
}

// withPlanner reads the fleet, chooses the task's hosts, and shows the progress of work.
func (f *planFlags) withPlanner(command *cobra.Command, task *planner.Task, work func(*planner.Planner) error) error {
	if command.Flags().Changed("html") {
		if err := terminal.CheckPagePath(f.html, f.source.Path); err != nil {
			return err
		}
	}
	loaded, err := f.source.Load(command)
	if err != nil {
		return err
	}
	if err := f.choose(command, loaded, task); err != nil {
		return err
	}
	p, err := loaded.Planner()
	if err != nil {
		return err
	}
	bar := terminal.NewProgress(command)
	defer bar.Clear()
	p.Progress = bar.Set
	return work(p)
}

// choose gives the task the hosts that the arguments and the flags select.
func (f *planFlags) choose(command *cobra.Command, loaded *fleet.Fleet, task *planner.Task) error {
	hosts, err := f.selection.WholeHosts(loaded, func(text string) { terminal.Warn(command, text) })
	task.Hosts = hosts
	return err
}

// show prints a plan. It returns an error if the plan does not reach its goal.
func (f *planFlags) show(command *cobra.Command, plan *planner.Plan) error {
	text := func(out io.Writer) { writePlan(out, plan) }
	if f.format == formatOpenStack {
		if command.Flags().Changed("add-hosts") {
			plan.Warnings = append(plan.Warnings, "the commands may name hosts of --add-hosts, which do not exist")
		}
		script, err := plan.OpenStackScript()
		if err != nil {
			return err
		}
		text = func(out io.Writer) { fmt.Fprint(out, script) }
	}
	return f.write(command, planOutput{
		value: plan, reached: plan.Reached, summary: plan.Summary, warnings: plan.Warnings, text: text,
		page: func(out io.Writer) error { return page.WritePlan(out, plan) },
	})
}

// planOutput is a plan or a check of failures, with its ways of being shown.
type planOutput struct {
	value    any
	reached  bool
	summary  string
	warnings []string
	text     func(io.Writer)
	page     func(io.Writer) error
}

func (f *planFlags) write(command *cobra.Command, o planOutput) (err error) {
	for _, warning := range o.warnings {
		terminal.Warn(command, warning)
	}
	out := bufio.NewWriter(command.OutOrStdout())
	if f.format == formatJSON {
		err = terminal.WriteJSON(out, o.value)
	} else {
		o.text(out)
	}
	err = errors.Join(err, out.Flush())
	if err == nil && f.html != "" {
		err = terminal.SavePage(command, f.html, o.page)
	}
	switch {
	case err != nil || o.reached:
		return err
	case f.format == formatTable:
		return terminal.ErrReported
	}
	// The other formats usually go to a file, so the reason for the exit code is repeated.
	return errors.New(o.summary)
}
