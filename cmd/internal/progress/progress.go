// Package progress shows how far a command's long work has come.
package progress

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
)

// Bar shows warnings and, on a terminal, a bar on standard error.
type Bar struct {
	out io.Writer
	bar *progressbar.ProgressBar
}

const barSteps = 1000

// New returns a bar that is labelled with the command's name.
func New(command *cobra.Command) *Bar {
	b := &Bar{out: command.ErrOrStderr()}
	if cli.IsTerminal(b.out) {
		b.bar = progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(b.out), progressbar.OptionSetWidth(30),
			progressbar.OptionSetDescription(command.Name()), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish())
	}
	return b
}

// Set draws the bar for a share of the work, from 0 to 1.
func (b *Bar) Set(share float64) {
	if b.bar != nil {
		_ = b.bar.Set(min(int(share*barSteps), barSteps-1))
	}
}

// Clear must precede any other output. The next Set draws the bar again.
func (b *Bar) Clear() {
	if b.bar != nil {
		_ = b.bar.Clear()
	}
}

// Hide keeps the bar from being drawn, for a command whose output goes on beside its work.
func (b *Bar) Hide() { b.bar = nil }

// Warn prints a warning on a line of its own.
func (b *Bar) Warn(text string) {
	b.Clear()
	fmt.Fprintln(b.out, "warning:", cli.Safe(text))
}
