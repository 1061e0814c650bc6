package commands

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/report"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/view"
)

// format is the value of --format.
type format string

const (
	formatTable     format = "table"
	formatJSON      format = "json"
	formatOpenStack format = "openstack"
)

func (f *format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*format) Type() string { return "table|json|openstack" }

// Set implements pflag.Value.
func (f *format) Set(value string) error {
	*f = format(value)
	if *f != formatTable && *f != formatJSON && *f != formatOpenStack {
		return errors.New("must be table, json or openstack")
	}
	return nil
}

// flags are those of every kind of plan.
type planFlags struct {
	source flags.Source
	format format
	html   string
}

func (f *planFlags) bind(command *cobra.Command) {
	f.format = formatTable
	command.Flags().Var(&f.format, "format", "table for people, json for programs, or openstack for a shell script to review and run")
	command.Flags().StringVar(&f.html, "html", "", "also write the plan as a web page to this `file`")
	f.source.Bind(command)
	f.source.BindWhatIf(command)
}

// plan reads the fleet, and shows the progress of what work does with it.
func (f *planFlags) plan(command *cobra.Command, work func(*fleet.Fleet, *planner.Planner) error) error {
	if command.Flags().Changed("html") {
		if err := report.CheckPath(f.html, f.source.Path); err != nil {
			return err
		}
	}
	loaded, err := f.source.Load(command)
	if err != nil {
		return err
	}
	if loaded.State().Len() == 0 {
		return errors.New("no node has reported, so there is nothing to plan")
	}
	if loaded.State().Format() < 2 {
		terminal.Warn(command, "the fleet is stored in format 1, which describes no instance; see 'novasched journal upgrade'")
	}
	p, err := loaded.Planner()
	if err != nil {
		return err
	}
	bar := terminal.NewProgress(command)
	defer bar.Clear()
	p.Progress = bar.Set
	return work(loaded, p)
}

// run makes one plan and prints it.
func (f *planFlags) run(command *cobra.Command, work func(*fleet.Fleet, *planner.Planner) (*planner.Plan, error)) error {
	var plan *planner.Plan
	err := f.plan(command, func(loaded *fleet.Fleet, p *planner.Planner) (err error) {
		plan, err = work(loaded, p)
		return err
	})
	if err != nil {
		return err
	}
	if f.format == formatOpenStack && command.Flags().Changed("add-hosts") {
		plan.Warnings = append(plan.Warnings, "the commands may name hosts of --add-hosts, which do not exist")
	}
	return f.write(command, outcome{
		value: plan, reached: plan.Reached, summary: plan.Summary, warnings: plan.Warnings,
		table:  func(out io.Writer) { writePlan(out, plan) },
		script: func(out io.Writer) { writeScript(out, plan) },
		page:   func(out io.Writer) error { return report.WritePlan(out, plan) },
	})
}

func (f *planFlags) runFailures(command *cobra.Command, each string) error {
	var failures *planner.Failures
	err := f.plan(command, func(_ *fleet.Fleet, p *planner.Planner) (err error) {
		failures, err = p.Failures(command.Context(), each)
		return err
	})
	if err != nil {
		return err
	}
	return f.write(command, outcome{
		value: failures, reached: failures.Reached, summary: failures.Summary, warnings: failures.Warnings,
		table: func(out io.Writer) { writeFailures(out, failures) },
		page:  func(out io.Writer) error { return report.WriteFailures(out, failures) },
	})
}

// outcome is a plan or a check of failures, with its ways of being shown.
type outcome struct {
	value         any
	reached       bool
	summary       string
	warnings      []string
	table, script func(io.Writer)
	page          func(io.Writer) error
}

func (f *planFlags) write(command *cobra.Command, o outcome) (err error) {
	for _, warning := range o.warnings {
		terminal.Warn(command, warning)
	}
	out := bufio.NewWriter(command.OutOrStdout())
	switch f.format {
	case formatJSON:
		err = terminal.WriteJSON(out, o.value)
	case formatOpenStack:
		o.script(out)
	default:
		o.table(out)
	}
	err = errors.Join(err, out.Flush())
	if err == nil && f.html != "" {
		err = f.writePage(command, o.page)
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

func (f *planFlags) writePage(command *cobra.Command, write func(io.Writer) error) error {
	var page bytes.Buffer
	if err := write(&page); err != nil {
		return err
	}
	if err := os.WriteFile(f.html, page.Bytes(), 0o666); err != nil {
		return err
	}
	fmt.Fprintf(command.ErrOrStderr(), "Wrote %s.\n", view.Safe(f.html))
	return nil
}
