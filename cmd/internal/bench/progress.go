package bench

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/novasched/novasched/cmd/internal/terminal"
)

// progress shows one phase after another, on a terminal only.
type progress struct {
	out  io.Writer
	bar  *progressbar.ProgressBar
	done int
}

func (p *progress) begin(phase string, steps int) {
	p.clear()
	if steps > 0 && terminal.IsTerminal(p.out) {
		p.bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(p.out), progressbar.OptionSetWidth(30),
			progressbar.OptionSetDescription(phase), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
}

func (p *progress) set(done int) {
	if p.bar != nil && done != p.done {
		p.done = done
		_ = p.bar.Set(done)
	}
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.bar, p.done = nil, 0
}
