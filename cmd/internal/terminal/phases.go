package terminal

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
)

// Phases shows one phase after another, on a terminal only.
type Phases struct {
	out  io.Writer
	bar  *progressbar.ProgressBar
	done int
}

// NewPhases draws on the command's standard error.
func NewPhases(command *cobra.Command) *Phases { return &Phases{out: command.ErrOrStderr()} }

// Begin replaces the bar by that of a phase with so many steps.
func (p *Phases) Begin(phase string, steps int) {
	p.Clear()
	if steps > 0 && IsTerminal(p.out) {
		p.bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(p.out), progressbar.OptionSetWidth(30),
			progressbar.OptionSetDescription(phase), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
}

// Set says how many steps are done.
func (p *Phases) Set(done int) {
	if p.bar != nil && done != p.done {
		p.done = done
		_ = p.bar.Set(done)
	}
}

// Clear takes the bar away.
func (p *Phases) Clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.bar, p.done = nil, 0
}
