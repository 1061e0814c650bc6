package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// step is one operation of a file, with the record that it is part of.
type step struct {
	line int
	seq  uint64
	time time.Time
	// batch is nil for a line that no worker appended: a report, or any line of a scenario.
	batch *batchData
	// op is a state.Op, a *batchData, a *typedRequest, an *attempt or an error; or nil, which only moves the clock.
	op any
}

// typedRequest is a request that the file holds no decision for. If err is set, it is invalid.
type typedRequest struct {
	request messages.Request
	err     error
}

// reader turns a file's lines into steps.
type reader struct {
	*scanner
	splitter splitter
	warn     func(line int, text string)

	// start is nil for a scenario.
	start *startData
	// decoder reads reports in the format that holds at their place in the file.
	decoder  *state.Decoder
	seq      uint64
	time     time.Time
	wentBack bool
	// queue holds the steps that were read and not yet taken, and end what comes after them.
	queue []step
	end   error
}

// newReader reads as far as the state at which the file starts.
func newReader(f *file, warn func(int, string)) (*reader, *state.HostStateMap, error) {
	r := &reader{scanner: f.scan(), warn: warn}
	first, err := r.line()
	if err == nil && first.topic == topicStart {
		fleet, err := r.readStart(first)
		if err == nil {
			r.decoder = state.NewDecoder(fleet.Format())
		}
		return r, fleet, err
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, errCut) {
		return r, nil, err
	}
	r.time = first.time
	if r.time.IsZero() {
		r.time = firstTime(f)
	}
	r.scanner, r.decoder = f.scan(), state.NewDecoder(state.NewestFormat)
	return r, state.NewInFormat(state.NewestFormat), nil
}

// firstTime is the time of the lines that come before any that has one.
func firstTime(f *file) time.Time {
	var s splitter
	for lines := f.scan(); ; {
		text, err := lines.next()
		if err != nil {
			return f.modified.UTC().Truncate(time.Second)
		}
		if bytes.Contains(text, []byte(`"time"`)) {
			if l, err := s.split(text); err == nil && !l.time.IsZero() {
				return l.time
			}
		}
	}
}

func (r *reader) line() (line, error) {
	text, err := r.next()
	if err != nil {
		return line{}, err
	}
	return r.split(text)
}

func (r *reader) split(text []byte) (line, error) {
	l, err := r.splitter.split(text)
	l.number = r.number
	switch {
	case err == nil:
		return l, nil
	case r.unended && errors.Is(err, io.ErrUnexpectedEOF):
		return l, errCut
	default:
		return l, r.file.errorAt(l.number, err)
	}
}

// peek returns the next step without taking it, or io.EOF after the last.
func (r *reader) peek() (*step, error) {
	if len(r.queue) == 0 && r.readRecord() == nil {
		if errors.Is(r.end, errCut) {
			r.warn(r.number, "the file is cut off here; it was read up to the cut")
			r.end = io.EOF
		}
		return nil, r.end
	}
	return &r.queue[0], nil
}

func (r *reader) take() step {
	s := r.queue[0]
	r.queue[0] = (step{})
	if len(r.queue) == 1 {
		r.queue = r.queue[:0]
	} else {
		r.queue = r.queue[1:]
	}
	return s
}

// readRecord queues the steps of one more record, whole or not at all, and returns them.
func (r *reader) readRecord() []step {
	if r.end != nil {
		return nil
	}
	before := len(r.queue)
	l, err := r.line()
	if err == nil && l.topic == topicBatch && r.start != nil {
		err = r.readBatch(l)
	} else if err == nil {
		err = r.readAlone(l)
	}
	r.end = err
	if err != nil {
		r.queue = r.queue[:before]
		return nil
	}
	return r.queue[before:]
}

// readAlone reads a line that is a record by itself.
func (r *reader) readAlone(l line) error {
	var op any
	switch l.topic {
	case topicReport:
		op = r.decoder.Report(l.host, l.data)
	case topicHeartbeat:
		op = &messages.Heartbeat{Host: l.host}
		if err := messages.CheckHeartbeat(l.host, l.data); err != nil {
			op = state.Dropped(l.host, err)
		}
	case topicSelect:
		typed := new(typedRequest)
		op, typed.err = typed, messages.Unmarshal(l.data, &typed.request)
	case topicStart:
		return r.file.errorAt(l.number, errors.New("a recording starts here, in the middle of the file; replay it by itself"))
	case topicState, topicBatch, topicConfig, topicDecision, topicDropped, topicDeadNode:
		return r.file.errorAt(l.number, fmt.Errorf("a line on %s is out of place: the line that should head it is missing", l.topic))
	default:
		if change := newChange(l.topic); change != nil {
			op = withID(change, l)
			if err := messages.Unmarshal(l.data, change); err != nil {
				op = err
			}
		}
	}
	r.seq++
	r.setTime(l)
	r.queue = append(r.queue, step{line: l.number, seq: r.seq, time: r.time, op: op})
	return nil
}

// setTime lets a recording's time go back, as the journal's did: the fold's clock depends on it.
func (r *reader) setTime(l line) {
	switch {
	case l.time.IsZero():
	case r.start != nil || !l.time.Before(r.time):
		r.time = l.time
	case !r.wentBack:
		r.wentBack = true
		r.warn(l.number, fmt.Sprintf("its time is before %s; here and below, the clock does not go back", r.time.Format(time.RFC3339Nano)))
	}
}
