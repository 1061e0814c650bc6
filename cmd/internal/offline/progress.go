package offline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/settings"
	"github.com/novasched/novasched/worker/replay"
)

// progress shows warnings and, on a terminal, a bar on standard error.
type progress struct {
	out io.Writer
	bar *progressbar.ProgressBar
}

const barSteps = 1000

func newProgress(command *cobra.Command) *progress {
	p := &progress{out: command.ErrOrStderr()}
	if cli.IsTerminal(p.out) {
		p.bar = progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(p.out), progressbar.OptionSetWidth(30),
			progressbar.OptionSetDescription(command.Name()), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish())
	}
	return p
}

func (p *progress) set(share float64) {
	if p.bar != nil {
		_ = p.bar.Set(min(int(share*barSteps), barSteps-1))
	}
}

// clear must precede any other output. The next set draws the bar again.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

func (p *progress) warn(text string) {
	p.clear()
	fmt.Fprintln(p.out, "warning:", cli.Safe(text))
}

// options returns what every command plays a file with.
func (p *progress) options(command *cobra.Command, flags *settings.Flags) (options replay.Options, err error) {
	options.Warn, options.Progress = p.warn, p.set
	if flags.Given() {
		options.Settings, err = flags.Load(command)
		options.Amend = !command.Flag("config").Changed
	}
	return options, err
}

// errEnough ends play early, without an error.
var errEnough = errors.New("enough was played")

// play hands each answer to visit.
func (p *progress) play(ctx context.Context, player *replay.Player, visit func(*replay.Answer) error) error {
	defer p.clear()
	for {
		answer, err := player.Next(ctx)
		if err == nil {
			err = visit(answer)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z07:00") }
