// Package report turns a replay into one self-contained HTML page. It counts
// every request and samples the rest, so that its memory and the page's size
// follow the fleet, not the file. docs/console.md describes the page.
package report

import (
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
)

// The most that a page holds, besides the fleet at the end.
const (
	maxPoints    = 300 // on each axis
	maxFrames    = 24
	maxDecisions = 300
)

// Wording puts things as the terminal does. The page takes what it returns as text.
type Wording struct {
	Size      func(*messages.Request) string
	Verdict   func(*messages.Reply) string
	RefusedBy func(*messages.Error) string
	// Notes is asked only about an answer that has an explanation.
	Notes func(*fleet.Answer) []string
}

// Report gathers a page while a file is played.
type Report struct {
	// Partial says that play may end well before the file does. Set it before the first answer.
	Partial bool

	player    *replay.Player
	decisions decisions
	// began is the first time at which the fleet was seen to have a node.
	began             time.Time
	byRequest, byTime sample[point]
	frames            sample[frame]

	// warnings holds the first few of warningCount.
	warnings     []string
	warningCount int
}

// Open is replay.Open for a file that is reported on. The caller plays it, and
// hands each answer to Add. The report takes over options.Explain.
func Open(path string, options replay.Options, wording Wording) (*replay.Player, *Report, error) {
	r := &Report{decisions: decisions{Wording: wording}}
	watched := options
	watched.Explain = r.decisions.pick
	watched.Warn = func(text string) {
		r.warn(text)
		if options.Warn != nil {
			options.Warn(text)
		}
	}
	watched.Progress = func(share float64) {
		if !r.Partial {
			r.decisions.played = share
		}
		r.betweenAnswers()
		if options.Progress != nil {
			options.Progress(share)
		}
	}
	var err error
	r.player, err = replay.Open(path, watched)
	return r.player, r, err
}

// Add takes the answer that the player has just given.
func (r *Report) Add(a *fleet.Answer) {
	r.decisions.add(a)
	number := int64(r.decisions.Requests - 1)
	r.byRequest.offer(number, r.point)
	r.byRequest.thin(maxPoints)
	r.frames.offer(number, r.frame)
	r.frames.thin(maxFrames)
	r.sampleTime()
}

// betweenAnswers follows the fleet through hours without a request. It leaves
// out the first moment, in which a scenario is still bringing its nodes.
func (r *Report) betweenAnswers() {
	switch fleet := r.player.Fleet().State(); {
	case fleet.Len() == 0:
	case r.began.IsZero():
		r.began = fleet.Time()
	case fleet.Time().After(r.began):
		r.sampleTime()
	}
}

func (r *Report) sampleTime() {
	r.byTime.offer(r.player.Fleet().State().Time().UnixMilli(), r.point)
	r.byTime.thin(maxPoints)
}

func (r *Report) warn(text string) {
	const most = 10
	r.warningCount++
	if r.warningCount <= most {
		r.warnings = append(r.warnings, plain(text))
	}
}
