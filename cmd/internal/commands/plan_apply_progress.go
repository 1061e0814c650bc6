package commands

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/runner"
	"github.com/novasched/novasched/worker/runner/apply"
	"github.com/novasched/novasched/worker/view"
)

// runProgress prints a line for each event of a run. On a terminal, it keeps a summary of what is under way below those lines.
type runProgress struct {
	command *cobra.Command
	out     io.Writer
	json    bool
	// summary is what stands below the last line now.
	summary string
}

func newRunProgress(command *cobra.Command, json bool) *runProgress {
	return &runProgress{command: command, out: command.OutOrStdout(), json: json}
}

// writeJSON ignores errors, since a run must go on though nobody reads of it.
func (p *runProgress) writeJSON(value any) { _ = terminal.WriteJSON(p.out, value) }

func (p *runProgress) plan(run *apply.Run) {
	for _, warning := range run.Plan.Whole.Warnings {
		terminal.Warn(p.command, warning)
	}
	if p.json {
		p.writeJSON(map[string]any{"time": time.Now(), "event": "plan", "text": run.Plan.Whole.Summary, "plan": run.Plan.Whole})
	} else {
		writePlan(p.out, run.Plan.Whole)
	}
	for _, remark := range run.Remarks {
		fmt.Fprintln(p.command.ErrOrStderr(), view.Safe(remark))
	}
}

func (p *runProgress) show(notices []runner.Notice, status runner.Status) {
	var lines strings.Builder
	for _, notice := range notices {
		if p.json {
			p.writeJSON(notice)
			continue
		}
		if notice.Event == runner.Warning {
			notice.Text = "warning: " + notice.Text
		}
		fmt.Fprintln(&lines, notice.Time.Format(time.TimeOnly), view.Safe(notice.Text))
	}
	summary := ""
	if !p.json && terminal.IsTerminal(p.out) {
		summary = p.summarize(status)
	}
	p.draw(lines.String(), summary)
}

// draw erases the summary, and prints some lines and then the new summary.
func (p *runProgress) draw(lines, summary string) {
	if lines == "" && summary == p.summary {
		return
	}
	erase := ""
	if p.summary != "" {
		erase = fmt.Sprintf("\r\x1b[%dA\x1b[J", strings.Count(p.summary, "\n"))
	}
	fmt.Fprint(p.out, erase+lines+summary)
	p.summary = summary
}

// summarize keeps within the window, since lines that wrap or scroll away could not be erased.
func (p *runProgress) summarize(status runner.Status) string {
	width, height, _ := term.GetSize(int(p.out.(*os.File).Fd())) // A terminal that has no size gets the usual one.
	table := terminal.Table{Indent: "  "}
	for _, move := range status.UnderWay {
		table.Add(cmp.Or(move.Name, move.InstanceUUID), move.From.Host+" → "+move.To.Host, move.Kind, time.Since(move.Began).Truncate(time.Second))
	}
	for _, host := range status.InMaintenance {
		table.Add(host.Name, host.Stage)
	}
	var summary strings.Builder
	for line := range strings.Lines("\n" + status.String() + "\n" + table.String()) {
		if strings.Count(summary.String(), "\n") < cmp.Or(height, 24)-2 {
			fmt.Fprintln(&summary, terminal.Cut(strings.TrimSuffix(line, "\n"), cmp.Or(width, 80)-1))
		}
	}
	return summary.String()
}

// result prints how the run has ended. It returns an error unless the goal is reached.
func (p *runProgress) result(result runner.Result, statePath string) error {
	if result.Unfinished {
		result.Summary += " The same command goes on from here, by " + statePath + "."
	}
	if p.json {
		p.writeJSON(struct {
			Time  time.Time `json:"time"`
			Event string    `json:"event"`
			runner.Result
		}{time.Now(), "result", result})
		if !result.Reached {
			return errors.New(result.Summary)
		}
		return nil
	}
	p.draw("\n", "")
	if len(result.Left) > 0 {
		table := terminal.NewTable("LEFT", "HOST", "REASON")
		for _, left := range result.Left {
			table.Add(cmp.Or(left.Name, left.InstanceUUID), left.Host, left.Reason)
		}
		fmt.Fprintln(p.out, table)
	}
	fmt.Fprintln(p.out, view.Safe(result.Summary))
	if !result.Reached {
		return terminal.ErrReported
	}
	return nil
}
