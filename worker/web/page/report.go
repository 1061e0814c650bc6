package page

import (
	"time"

	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
)

// The most that a report holds, besides the fleet at the end.
const (
	maxPoints    = 300 // on each axis
	maxFrames    = 24
	maxDecisions = 300
	maxWarnings  = 40
	// Besides its first instance, a request has up to maxFurther explained, and all requests together up to maxDecisions.
	maxFurther = 9
)

// Report gathers one page about a file while the file is played. It counts every request and
// samples the rest, so that its memory and the page's size follow the fleet, not the file.
type Report struct {
	// Partial says that play may end well before the file does. Set it before the first answer.
	Partial bool

	player  *replay.Player
	sampler sampler
	// began is the first time at which the fleet was seen to have a node.
	began             time.Time
	byRequest, byTime sample[point]
	frames            sample[frame]
	// classes lists the resource classes of the frames, in the order in which they were first seen.
	classes  []string
	warnings Warnings
}

// Warnings keeps the first warnings about a file, and counts the others.
type Warnings struct {
	First []string
	More  int
}

// Add takes one more warning.
func (w *Warnings) Add(text string) {
	if len(w.First) == maxWarnings {
		w.More++
		return
	}
	w.First = append(w.First, Plain(text))
}

// OpenReport is replay.Open for a file that is reported on. The caller plays it, and
// hands each answer to Add. The report takes over options.Explain and options.Further.
func OpenReport(path string, options replay.Options) (*replay.Player, *Report, error) {
	r := new(Report)
	watched := options
	watched.Explain = r.sampler.pick
	watched.Further = maxFurther
	watched.Warn = func(text string) {
		r.Warn(text)
		if options.Warn != nil {
			options.Warn(text)
		}
	}
	watched.Progress = func(share float64) {
		if !r.Partial {
			r.sampler.played = share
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

// Warn puts a warning on the page. Those of the player get there by themselves.
func (r *Report) Warn(text string) { r.warnings.Add(text) }

// Add takes the answer that the player has just given.
func (r *Report) Add(a *fleet.Answer) {
	r.sampler.add(a)
	number := int64(r.sampler.tally.Requests - 1)
	r.byRequest.offer(number, r.point)
	r.byRequest.thin(maxPoints)
	r.frames.offer(number, r.frame)
	r.frames.thin(maxFrames)
	r.sampleTime()
}

// betweenAnswers follows the fleet through hours without a request. It leaves
// out the first moment, in which a scenario is still bringing its nodes.
func (r *Report) betweenAnswers() {
	switch m := r.player.Fleet().State(); {
	case m.Len() == 0:
	case r.began.IsZero():
		r.began = m.Time()
	case m.Time().After(r.began):
		r.sampleTime()
	}
}

func (r *Report) sampleTime() {
	r.byTime.offer(r.player.Fleet().State().Time().UnixMilli(), r.point)
	r.byTime.thin(maxPoints)
}
