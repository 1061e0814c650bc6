// Package replay plays a scenario or a recording onto a fleet, through the scheduler and the
// fold that workers use. It can verify a recording, or decide its requests by other settings.
// Its memory follows the fleet, not the file.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/recording"
)

// Options says how to play a file. The zero value plays a scenario by the
// default settings, and a recording as it happened.
type Options struct {
	// Settings, unless nil, decide every request. A recording is then a what-if:
	// each request is decided on the state that really held, and changes nothing.
	Settings plugin.Settings
	// Amend makes Settings change only their own options of a recording's configurations.
	Amend bool
	// Verify decides each recorded request again. Next fails with a *Difference if it must.
	Verify bool
	// Confirm has the nodes of a scenario start each instance at once, and add it to their reports until it is released.
	Confirm bool
	// Until, unless zero, ends the file at that time.
	Until time.Time
	// Explain picks the answers that get an Explanation. For a recording it is
	// asked ahead of time, in no order, and maybe twice. In a what-if it sees the new reply.
	Explain func(*fleet.Answer) bool
	// Instance is the instance to explain, in a request that places it among others. The default is the first.
	Instance string
	// Further is how many of the instances after a request's first get an Explanation of their own.
	Further int
	// Host is the host whose failures an Explanation lists.
	Host string

	// Warn is told of lines that a worker would drop, and of a file that is cut off.
	Warn func(text string)
	// Progress is told now and then what share of the file has been played, from 0 to 1.
	Progress func(share float64)
}

// ForFleet returns the options that also apply to a fleet which is not played from a file.
func (o Options) ForFleet() fleet.Options {
	return fleet.Options{Settings: o.Settings, Amend: o.Amend, Warn: o.Warn}
}

// Player plays one file. It is not safe for concurrent use.
type Player struct {
	options Options
	reader  *recording.Reader
	queue   queue
	fleet   *fleet.Fleet
	// state is the fleet's.
	state *state.HostStateMap
	// history is nil unless recorded requests are decided again.
	history *history
	sweeper sweeper
	tending tending
	standIn standIn
	// voidBatch is the last batch that the fold has refused.
	voidBatch *recording.Batch

	steps    int
	tally    Tally
	diverged bool
}

// Open begins to play a file, or standard input for "-". It may be gzipped.
func Open(path string, options Options) (*Player, error) {
	reader, err := recording.Open(path, options.Warn)
	if err != nil {
		return nil, err
	}
	return newPlayer(reader, options)
}

// OpenJournal begins to play what a journal holds now. Journal.Load is quicker
// for a caller that needs the last state and not the history.
func OpenJournal(ctx context.Context, j fleet.Journal, options Options) (*Player, error) {
	j.Warn = options.Warn
	j.Progress = options.Progress
	reader, err := recording.OpenJournal(ctx, j, options.Until)
	if err != nil {
		return nil, err
	}
	return newPlayer(reader, options)
}

// newPlayer closes the reader if it fails.
func newPlayer(reader *recording.Reader, options Options) (*Player, error) {
	options.Amend = options.Amend && reader.IsRecording() // a scenario has no settings to amend
	played, err := fleet.New(reader.Initial(), options.ForFleet())
	if start := reader.Time(); err == nil && !options.Until.IsZero() && options.Until.Before(start) {
		err = fmt.Errorf("%s starts at %s, after %s", reader.Name(), start.Format(time.RFC3339Nano), options.Until.Format(time.RFC3339Nano))
	}
	if err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	p := &Player{options: options, reader: reader, queue: queue{reader: reader}, fleet: played, state: played.State()}
	if p.IsRecording() && (options.Verify || options.Settings != nil || options.Explain != nil) {
		p.history = newHistory(p)
	}
	return p, nil
}

// Load plays a file to its end, or to Options.Until. The player's Fleet then answers
// further requests, by Options.Settings or else by the last recorded ones. It needs no Close.
func Load(ctx context.Context, path string, options Options) (*Player, error) {
	p, err := Open(path, options)
	if err != nil {
		return nil, err
	}
	return p, p.Finish(ctx)
}

// Finish plays the rest of the file without deciding recorded requests again, unless to verify them, and closes it.
func (p *Player) Finish(ctx context.Context) (err error) {
	if !p.options.Verify {
		p.history = nil
	}
	for err == nil {
		_, err = p.Next(ctx)
	}
	if errors.Is(err, io.EOF) {
		return p.Close()
	}
	_ = p.Close()
	return err
}

// Close releases the file. The fleet can still be asked.
func (p *Player) Close() error { return p.reader.Close() }

// IsRecording tells a recording from a scenario.
func (p *Player) IsRecording() bool { return p.reader.IsRecording() }

// IsWhatIf says whether recorded requests get new replies.
func (p *Player) IsWhatIf() bool {
	return p.IsRecording() && p.options.Settings != nil && !p.options.Verify
}

// Fleet is the fleet just after the last answer, or at the end. The caller must not change it before the end.
func (p *Player) Fleet() *fleet.Fleet { return p.fleet }

func (p *Player) focus() fleet.Focus {
	return fleet.Focus{Instance: p.options.Instance, Host: p.options.Host, Further: p.options.Further}
}

// Next plays as far as the next answer. After the last it returns io.EOF.
func (p *Player) Next(ctx context.Context) (*fleet.Answer, error) {
	for {
		if err := p.pace(ctx); err != nil {
			return nil, err
		}
		s, err := p.nextStep()
		if errors.Is(err, io.EOF) && !p.IsRecording() {
			err = cmp.Or(p.fleet.TendReservations(fleet.Position{Seq: p.state.Seq(), Time: p.state.Time()}), err)
		}
		if err != nil {
			return nil, err
		}
		if answer, err := p.play(&s); answer != nil || err != nil {
			return answer, err
		}
	}
}

// pace reports progress, and heeds the context, every so many steps.
func (p *Player) pace(ctx context.Context) error {
	p.steps++
	if p.steps%64 != 0 {
		return nil
	}
	if p.options.Progress != nil {
		p.options.Progress(p.reader.Progress())
	}
	return ctx.Err()
}

func (p *Player) nextStep() (recording.Step, error) {
	if p.history != nil {
		p.history.readAhead()
	}
	s, err := p.queue.peek()
	if err != nil {
		return recording.Step{}, err
	}
	if until := p.options.Until; !until.IsZero() && s.Time.After(until) {
		last := &recording.Step{Seq: p.state.Seq(), Time: until}
		if p.IsRecording() {
			p.apply(last, nil)
		} else {
			p.advance(last)
		}
		return recording.Step{}, io.EOF
	}
	if p.history != nil {
		p.history.decideBefore(s.Seq)
	}
	return p.queue.take(), nil
}

func (p *Player) play(s *recording.Step) (*fleet.Answer, error) {
	_, undecided := s.Op.(*recording.Request)
	if undecided || !p.IsRecording() {
		p.advance(s)
	}
	if asked, changeID := askedReservation(s.Op); asked != nil {
		return nil, p.playReservation(s, changeID, asked)
	}
	switch op := s.Op.(type) {
	case *recording.Batch:
		p.admit(s)
		return nil, nil
	case *recording.Request:
		return p.playRequest(s, op)
	case *attempt:
		return p.playAttempt(s, op)
	case *recording.InvalidChange:
		p.reader.WarnAt(s.Line, "it changes nothing: "+op.Cause.Error())
		return nil, nil
	case *state.DroppedEvent:
		p.reader.WarnAt(s.Line, fmt.Sprintf("an event of %q is dropped: %s", op.Host, op.Cause))
	case *state.Config:
		p.fleet.Configs().Learn(op)
	}
	if outcome := p.applyLine(s); outcome.Status == state.OverLimit {
		p.reader.WarnAt(s.Line, "it changes nothing: "+outcome.Limit)
	} else if _, describes := changeOf(s.Op).(*messages.DescribeInstances); describes && len(outcome.Unknown) > 0 && !p.IsRecording() {
		p.reader.WarnAt(s.Line, fmt.Sprintf("%d of the instances that it describes are left out, since no node lists them yet; the first is %q",
			len(outcome.Unknown), outcome.Unknown[0]))
	}
	return nil, nil
}

// admit folds a batch's heading. Its operations then fold singly as they would together.
func (p *Player) admit(s *recording.Step) {
	heading := s.Batch.Stored()
	// An empty release changes nothing, so its outcome shows only whether the batch is void.
	heading.Ops = []state.Op{new(messages.Release)}
	outcomes, _ := p.state.Apply(&state.Record{Seq: s.Seq, Time: s.Time, Batch: heading})
	if outcomes[0].Status == state.Void {
		p.voidBatch = s.Batch
	}
}

// apply folds one operation at a step's position. With nil it only moves the clock.
func (p *Player) apply(s *recording.Step, op state.Op) state.Outcome {
	if s.Batch != nil && s.Batch == p.voidBatch {
		return state.Outcome{Status: state.Void}
	}
	return p.fleet.Apply(positionOf(s), op)
}

func positionOf(s *recording.Step) fleet.Position { return fleet.Position{Seq: s.Seq, Time: s.Time} }
