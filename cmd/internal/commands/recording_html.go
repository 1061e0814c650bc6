package commands

import (
	"io"
	"path/filepath"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/web/page"
)

// open returns a report too, if --html asks for one.
func (f *replayFlags) open(path string, options replay.Options) (*replay.Player, *page.Report, error) {
	if f.html == "" {
		player, err := replay.Open(path, options)
		return player, nil, err
	}
	if err := terminal.CheckPagePath(f.html, path); err != nil {
		return nil, nil, err
	}
	player, report, err := page.OpenReport(path, options)
	if err == nil {
		report.Partial = f.until != ""
	}
	return player, report, err
}

// writePage is called only after a replay that succeeded, so a failed one leaves an older page alone.
func (r *run) writePage(played string) error {
	name := filepath.Base(played)
	if played == "-" {
		name = "standard input"
	}
	return terminal.SavePage(r.command, r.html, func(out io.Writer) error { return r.report.Write(out, name) })
}
