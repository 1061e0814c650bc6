package recording

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

const stateLineBytes = 45 << 10

// writer writes lines. It keeps its first error, which flush returns.
type writer struct {
	out    *bufio.Writer
	prefix messages.Prefix
	// time is that of the next line.
	time time.Time
	err  error
	// changeID is written on the next line, and only on that.
	changeID string
	// decoder reads a report as a Reader will at this place in the file.
	decoder *state.Decoder

	requests int
}

func newWriter(out io.Writer, prefix messages.Prefix) *writer {
	return &writer{out: bufio.NewWriterSize(out, 64<<10), prefix: prefix}
}

func (w *writer) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *writer) flush() error {
	w.fail(w.out.Flush())
	return w.err
}

// start writes a recording's first line and its state. An empty state is at the given time.
func (w *writer) start(m *state.HostStateMap, at time.Time) {
	w.time = at
	w.decoder = state.NewDecoder(m.Format())
	var zipped bytes.Buffer
	if m.Seq() > 0 {
		w.time = m.Time()
		zipper := gzip.NewWriter(&zipped)
		w.fail(errors.Join(m.Snapshot().Encode(zipper), zipper.Close()))
	}
	parts := slices.Collect(slices.Chunk(zipped.Bytes(), stateLineBytes))
	w.value(topicStart, "", startData{Format: fileFormat, Seq: m.Seq(), StateLines: len(parts)})
	for _, part := range parts {
		w.value(topicState, "", stateData{part})
	}
}

// report writes a record that is a report, as its node sent it.
func (w *writer) report(at time.Time, host string, payload []byte) {
	w.time = at
	text := sameInJSON(payload, func(payload []byte) any { return w.decoder.Report(host, payload) })
	w.line(topicReport, host, text, payload)
}

// batch writes a record that a worker appended, and what the fold made of it.
func (w *writer) batch(r *state.Record, outcomes []state.Outcome) {
	w.time = r.Time
	w.decoder.Saw(r.Format)
	w.value(topicBatch, "", headingOf(r))
	for i, op := range r.Ops {
		if once, ok := op.(*state.Once); ok {
			op = once.Op
			w.changeID = once.ID
		}
		o := operationsByType[reflect.TypeOf(op)]
		if o == nil || o.write == nil {
			w.fail(errNoRow(op))
			return
		}
		o.write(w, o, op, outcomes[i])
	}
}

// sameInJSON returns a payload as JSON, or nil if that would be read differently.
func sameInJSON(payload []byte, read func([]byte) any) []byte {
	text, err := messages.ToJSON(payload)
	if err != nil || !bytes.Equal(text, payload) && !reflect.DeepEqual(read(text), read(payload)) {
		return nil
	}
	return text
}

func (w *writer) value(t topic, host string, data any) {
	text, err := messages.JSON.Marshal(data)
	if err != nil {
		w.fail(fmt.Errorf("writing a line on %s: %w", t, err))
		return
	}
	w.line(t, host, text, nil)
}

// line writes text as the data or, if that is nil, raw in base64.
func (w *writer) line(t topic, host string, text, raw []byte) {
	out := append(w.out.AvailableBuffer(), `{"time":"`...)
	out = w.time.UTC().AppendFormat(out, time.RFC3339Nano)
	out = append(out, `","subject":`...)
	out, _ = jsontext.AppendQuote(out, t.subject(w.prefix, host)) // it mends bad UTF-8
	if w.changeID != "" {
		out = append(out, `,"change_id":`...)
		out, _ = jsontext.AppendQuote(out, w.changeID)
		w.changeID = ""
	}
	if text != nil {
		out = append(out, `,"data":`...)
		out = append(out, text...)
	} else {
		out = append(out, `,"data_base64":"`...)
		out = base64.StdEncoding.AppendEncode(out, raw)
		out = append(out, '"')
	}
	_, err := w.out.Write(append(out, "}\n"...))
	w.fail(err)
}
