package terminal

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/worker/view"
)

// Progress shows warnings and, on a terminal, a bar on standard error.
type Progress struct {
	out io.Writer
	bar *progressbar.ProgressBar
}

const barSteps = 1000

// NewProgress returns a bar that is labelled with the command's name.
func NewProgress(command *cobra.Command) *Progress {
	b := &Progress{out: command.ErrOrStderr()}
	if IsTerminal(b.out) {
		b.bar = progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(b.out), progressbar.OptionSetWidth(30),
			progressbar.OptionSetDescription(command.Name()), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish())
	}
	return b
}

// Set draws the bar for a share of the work, from 0 to 1.
func (b *Progress) Set(share float64) {
	if b.bar != nil {
		_ = b.bar.Set(min(int(share*barSteps), barSteps-1))
	}
}

// Clear must precede any other output. The next Set draws the bar again.
func (b *Progress) Clear() {
	if b.bar != nil {
		_ = b.bar.Clear()
	}
}

// Hide keeps the bar from being drawn, for a command whose output goes on beside its work.
func (b *Progress) Hide() { b.bar = nil }

// Warn prints a warning on a line of its own.
func (b *Progress) Warn(text string) {
	b.Clear()
	fmt.Fprintln(b.out, "warning:", view.Safe(text))
}
