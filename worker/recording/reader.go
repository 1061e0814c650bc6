package recording

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/novasched/novasched/state"
)

// Reader turns a file's lines into steps.
type Reader struct {
	file     *file
	lines    *scanner
	splitter splitter
	warn     func(text string)

	// start is nil for a scenario. initial is the state at the start of either kind of file.
	start   *startData
	initial *state.HostStateMap
	// decoder reads reports in the format that holds at their place in the file.
	decoder  *state.Decoder
	seq      uint64
	time     time.Time
	wentBack bool
	steps    []Step
}

// Open reads a file, or standard input for "-", as far as the state at which it starts. It may be
// gzipped. Unless warn is nil, it is told of lines that look edited.
func Open(path string, warn func(text string)) (*Reader, error) {
	f, err := openFile(path)
	if err != nil {
		return nil, err
	}
	return newReader(f, warn)
}

func newReader(f *file, warn func(string)) (*Reader, error) {
	r := &Reader{file: f, lines: f.scan(), warn: warn}
	if err := r.begin(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	r.decoder = state.NewDecoder(r.initial.Format())
	return r, nil
}

// begin tells a recording from a scenario by its first line.
func (r *Reader) begin() error {
	first, err := r.line()
	if err == nil && first.topic == topicStart {
		r.initial, err = r.readStart(first)
		return err
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, ErrCut) {
		return err
	}
	r.time = first.time
	if r.time.IsZero() {
		r.time = firstTime(r.file)
	}
	r.lines = r.file.scan()
	r.initial = state.NewInFormat(state.NewestFormat)
	return nil
}

// firstTime is the time of the lines that come before any that has one.
func firstTime(f *file) time.Time {
	var s splitter
	lines := f.scan()
	for {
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

// Close releases the file.
func (r *Reader) Close() error { return r.file.Close() }

// Name is the file's, as errors give it.
func (r *Reader) Name() string { return r.file.name }

// IsRecording tells a recording from a scenario.
func (r *Reader) IsRecording() bool { return r.start != nil }

// Initial is the state at the file's start. It is the caller's, to fold the steps into.
func (r *Reader) Initial() *state.HostStateMap { return r.initial }

// Seq is the sequence of the last record that was read.
func (r *Reader) Seq() uint64 { return r.seq }

// Time is the time of the last record that was read, or else of the file's start.
func (r *Reader) Time() time.Time { return r.time }

// Line is the number of the last line that was read.
func (r *Reader) Line() int { return r.lines.number }

// Progress is the share of the file that was read, from 0 to 1.
func (r *Reader) Progress() float64 { return r.lines.progress() }

// ErrorAt returns a *LineError of this file.
func (r *Reader) ErrorAt(line int, err error) error { return r.file.errorAt(line, err) }

// WarnAt gives a warning that names the file and a line.
func (r *Reader) WarnAt(line int, text string) {
	if r.warn != nil {
		r.warn(r.ErrorAt(line, errors.New(text)).Error())
	}
}

// Next returns the steps of one more record, whole or not at all, in memory that the next call reuses.
// At the end it returns io.EOF, or ErrCut if the file is cut off. It must not be called after an error.
func (r *Reader) Next() ([]Step, error) {
	r.steps = r.steps[:0]
	l, err := r.line()
	switch {
	case err != nil:
	case l.topic == topicBatch && r.IsRecording():
		err = r.readBatch(l)
	default:
		err = r.readAlone(l)
	}
	if err != nil {
		return nil, err
	}
	return r.steps, nil
}

func (r *Reader) line() (line, error) {
	text, err := r.lines.next()
	if err != nil {
		return line{}, err
	}
	return r.split(text)
}

func (r *Reader) split(text []byte) (line, error) {
	l, err := r.splitter.split(text)
	l.number = r.lines.number
	switch {
	case err == nil:
		return l, nil
	case r.lines.unended && errors.Is(err, io.ErrUnexpectedEOF):
		return l, ErrCut
	default:
		return l, r.ErrorAt(l.number, err)
	}
}

// readAlone reads a line that is a record by itself.
func (r *Reader) readAlone(l line) error {
	if l.topic == topicStart {
		return r.ErrorAt(l.number, errors.New("a recording starts here, in the middle of the file; replay it by itself"))
	}
	o := operationsByTopic[l.topic]
	if o == nil || o.alone == nil {
		return r.ErrorAt(l.number, fmt.Errorf("a line on %s is out of place: the line that should head it is missing", l.topic))
	}
	r.seq++
	r.setTime(l)
	r.addStep(l, nil, o.alone(r, l))
	return nil
}

func (r *Reader) addStep(l line, batch *Batch, op any) {
	r.steps = append(r.steps, Step{Line: l.number, Seq: r.seq, Time: r.time, Batch: batch, Op: op})
}

// setTime lets a recording's time go back, as the journal's did: the fold's clock depends on it.
func (r *Reader) setTime(l line) {
	switch {
	case l.time.IsZero():
	case r.IsRecording() || !l.time.Before(r.time):
		r.time = l.time
	case !r.wentBack:
		r.wentBack = true
		r.WarnAt(l.number, fmt.Sprintf("its time is before %s; here and below, the clock does not go back", r.time.Format(time.RFC3339Nano)))
	}
}
