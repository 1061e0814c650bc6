// Package replay plays scenarios and recordings through the scheduler and the
// fold that workers use, and makes recordings from a journal. Its memory
// follows the fleet, not the file. docs/debugging.md describes both kinds of file.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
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
	Explain func(*Answer) bool
	// Instance is the instance to explain, in a request that places it among others. The default is the first.
	Instance string
	// Host is the host whose failures an Explanation lists.
	Host string

	// Warn is told of lines that a worker would drop, and of a file that is cut off.
	Warn func(text string)
	// Progress is told now and then what share of the file has been played, from 0 to 1.
	Progress func(share float64)
}

// Answer is a request and its final reply.
type Answer struct {
	Line int
	Time time.Time
	// Request may be incomplete if it was invalid.
	Request *messages.Request
	Reply   messages.Reply
	// Recorded is the reply in the recording, or nil. Only in a what-if does Reply differ from it.
	Recorded    *messages.Reply
	Explanation *Explanation
}

// Concerns says whether the id is the request's, or one of its instances'.
func (a *Answer) Concerns(id string) bool {
	placed := func(s messages.Selection) bool { return s.InstanceUUID == id }
	return a.Reply.RequestID == id || slices.Contains(a.Request.InstanceUUIDs, id) || slices.ContainsFunc(a.Reply.Selections, placed) ||
		a.Recorded != nil && slices.ContainsFunc(a.Recorded.Selections, placed)
}

// Player plays one file. It is not safe for concurrent use.
type Player struct {
	options    Options
	file       *file
	reader     *reader
	fleet      *state.HostStateMap
	schedulers schedulers
	// history is nil unless recorded requests are decided again.
	history *history
	sweeper sweeper
	standIn standIn

	steps, typedRequests int
	tally                Tally
	diverged             bool
}

// Open begins to play a file, or standard input for "-". It may be gzipped.
func Open(path string, options Options) (*Player, error) {
	f, err := openFile(path)
	if err != nil {
		return nil, err
	}
	return newPlayer(f, options)
}

func newPlayer(f *file, options Options) (_ *Player, err error) {
	p := &Player{options: options, file: f}
	p.reader, p.fleet, err = newReader(f, p.warn)
	if err == nil {
		err = p.schedulers.init(p.fleet, options.Settings, options.Amend && p.IsRecording())
	}
	if start := p.reader.time; err == nil && !options.Until.IsZero() && options.Until.Before(start) {
		err = fmt.Errorf("%s starts at %s, after %s", f.name, start.Format(time.RFC3339Nano), options.Until.Format(time.RFC3339Nano))
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if p.IsRecording() && (options.Verify || options.Settings != nil || options.Explain != nil) {
		p.history = newHistory(p)
	}
	return p, nil
}

// Load plays a file to its end, or to Options.Until. The player then answers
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
func (p *Player) Close() error { return p.file.Close() }

// IsRecording tells a recording from a scenario.
func (p *Player) IsRecording() bool { return p.reader.start != nil }

// IsWhatIf says whether recorded requests get new replies.
func (p *Player) IsWhatIf() bool {
	return p.IsRecording() && p.options.Settings != nil && !p.options.Verify
}

// Fleet is the state just after the last answer, or at the end. The caller must not change it.
func (p *Player) Fleet() *state.HostStateMap { return p.fleet }

// Settings are those given, else those recorded last, else the defaults.
func (p *Player) Settings() plugin.Settings { return p.schedulers.settingsNow() }

// Hosts lists the nodes of Fleet as the hosts RPC does.
func (p *Player) Hosts() []messages.HostRow {
	settings := p.Settings()
	downTime, ratios := settings.DownTime(), settings.Ratios()
	rows := make([]messages.HostRow, p.fleet.Len())
	for i, h := range p.fleet.Nodes() {
		rows[i] = h.Row(downTime, ratios)
	}
	return rows
}

// Next plays as far as the next answer. After the last it returns io.EOF.
func (p *Player) Next(ctx context.Context) (*Answer, error) {
	for {
		if err := p.pace(ctx); err != nil {
			return nil, err
		}
		s, err := p.nextStep()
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
		p.options.Progress(p.reader.progress())
	}
	return ctx.Err()
}

func (p *Player) nextStep() (step, error) {
	if p.history != nil {
		p.history.readAhead()
	}
	s, err := p.reader.peek()
	if until := p.options.Until; err == nil && !until.IsZero() && s.time.After(until) {
		if last := (step{seq: p.fleet.Seq(), time: until}); p.IsRecording() {
			p.apply(&last, nil)
		} else {
			p.advance(&last)
		}
		err = io.EOF
	}
	if err != nil {
		return step{}, err
	}
	if p.history != nil {
		p.history.decideBefore(s.seq)
	}
	return p.reader.take(), nil
}

func (p *Player) play(s *step) (*Answer, error) {
	_, typed := s.op.(*typedRequest)
	if typed || !p.IsRecording() {
		p.advance(s)
	}
	switch op := s.op.(type) {
	case *batchData:
		p.admit(s)
		return nil, nil
	case *typedRequest:
		return p.playTyped(s, op)
	case *attempt:
		return p.playAttempt(s, op)
	case error:
		p.warn(s.line, "it changes nothing: "+op.Error())
		return nil, nil
	case *state.DroppedEvent:
		p.warn(s.line, fmt.Sprintf("an event of %q is dropped: %s", op.Host, op.Cause))
	case *state.Config:
		p.schedulers.learn(op)
	}
	if outcome := p.applyLine(s); outcome.Status == state.OverLimit {
		p.warn(s.line, "it changes nothing: "+outcome.Limit)
	} else if len(outcome.Unknown) > 0 && !p.IsRecording() {
		p.warn(s.line, fmt.Sprintf("%d of the instances that it describes are left out, since no node lists them yet; the first is %q", len(outcome.Unknown), outcome.Unknown[0]))
	}
	return nil, nil
}

// probe is an operation that changes nothing, so its outcome shows only whether its batch is void.
func probe() state.Op { return new(messages.Release) }

// admit folds a batch's heading. Its operations then fold singly as they would together.
func (p *Player) admit(s *step) {
	b := s.batch
	head := state.Batch{Worker: b.Worker, Number: b.Number, Config: uint64(b.Config), Format: b.Format, Ops: []state.Op{probe()}}
	if !b.Opened.IsZero() {
		head.Opened = b.Opened.UnixNano()
	}
	outcomes, _ := p.fleet.Apply(&state.Record{Seq: s.seq, Time: s.time, Batch: head})
	b.void = outcomes[0].Status == state.Void
}

// apply folds one operation. With nil it only moves the clock.
func (p *Player) apply(s *step, op state.Op) state.Outcome {
	if s.batch != nil && s.batch.void {
		return state.Outcome{Status: state.Void}
	}
	// The fold calls an operation that it does not know void.
	outcomes, _ := p.fleet.Apply(&state.Record{Seq: s.seq, Time: s.time, Batch: state.Batch{Ops: []state.Op{op}}})
	return outcomes[0]
}

func (p *Player) warn(line int, text string) {
	if p.options.Warn != nil {
		p.options.Warn(p.file.errorAt(line, errors.New(text)).Error())
	}
}
