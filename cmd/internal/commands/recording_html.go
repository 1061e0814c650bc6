package commands

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/novasched/novasched/cmd/internal/report"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view"
)

// open returns a report too, if --html asks for one.
func (f *replayFlags) open(path string, options replay.Options) (*replay.Player, *report.Report, error) {
	if f.html == "" {
		player, err := replay.Open(path, options)
		return player, nil, err
	}
	if err := report.CheckPath(f.html, path); err != nil {
		return nil, nil, err
	}
	player, page, err := report.Open(path, options, Wording())
	if err == nil {
		page.Partial = f.until != ""
	}
	return player, page, err
}

// Wording has a page put decisions as explain does.
func Wording() report.Wording {
	return report.Wording{Size: view.Size, Verdict: view.Verdict, RefusedBy: view.RefusedBy, Notes: notesOn}
}

func notesOn(a *fleet.Answer) []string {
	e := explained{Selections: a.Reply.Selections, Explanation: a.Explanation, DecidedBy: decidingWeigher(a.Explanation.Ranking)}
	return e.notes()
}

// reporting makes visit hand each answer to the report too.
func (r *run) reporting(visit func(*fleet.Answer) error) func(*fleet.Answer) error {
	if r.report == nil {
		return visit
	}
	return func(a *fleet.Answer) error {
		r.report.Add(a)
		return visit(a)
	}
}

// writePage is called only after a replay that succeeded, so a failed one leaves an older page alone.
func (r *run) writePage(played string) error {
	name := filepath.Base(played)
	if played == "-" {
		name = "standard input"
	}
	var page bytes.Buffer
	if err := r.report.Write(&page, name); err != nil {
		return err
	}
	if err := os.WriteFile(r.html, page.Bytes(), 0o666); err != nil {
		return err
	}
	fmt.Fprintf(r.command.ErrOrStderr(), "Wrote %s.\n", view.Safe(r.html))
	return nil
}
