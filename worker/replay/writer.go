package replay

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

const stateLineBytes = 45 << 10

// writer writes a recording. It keeps its first error, which flush returns.
type writer struct {
	out    *bufio.Writer
	prefix messages.Prefix
	time   time.Time
	err    error
	// changeID is written on the next line, and only on that.
	changeID string

	requests int
}

func newWriter(out io.Writer, prefix messages.Prefix) *writer {
	return &writer{out: bufio.NewWriterSize(out, 64<<10), prefix: prefix}
}

func (w *writer) flush() error { return cmp.Or(w.err, w.out.Flush()) }

// start writes the first line and the state. An empty state is at the given time.
func (w *writer) start(fleet *state.HostStateMap, at time.Time) {
	var zipped bytes.Buffer
	w.time = at
	if fleet.Seq() > 0 {
		zipper := gzip.NewWriter(&zipped)
		w.time, w.err = fleet.Time(), cmp.Or(fleet.Snapshot().Encode(zipper), zipper.Close())
	}
	parts := slices.Collect(slices.Chunk(zipped.Bytes(), stateLineBytes))
	w.value(topicStart, "", startData{Format: formatVersion, Seq: fleet.Seq(), StateLines: len(parts)})
	for _, part := range parts {
		w.value(topicState, "", stateData{part})
	}
}

// report writes a record that is a report, as its node sent it.
func (w *writer) report(at time.Time, host string, payload []byte) {
	w.time = at
	text := plain(payload, func(payload []byte) any {
		return []state.Op{state.ReportOp(host, payload), state.NewDecoder(state.NewestFormat).Report(host, payload)}
	})
	w.line(topicReport, host, text, payload)
}

// batch writes a record that a worker appended, and what the fold made of it.
func (w *writer) batch(r *state.Record, outcomes []state.Outcome) {
	head := batchData{Seq: r.Seq, Worker: r.Worker, Number: r.Number, Config: id(r.Config), Operations: len(r.Ops), Format: r.Format}
	if r.Opened != 0 {
		head.Opened = time.Unix(0, r.Opened).UTC()
	}
	for _, op := range r.Ops {
		if d, ok := op.(*state.Decision); ok && d.Basis < r.Seq {
			head.Lag = max(head.Lag, r.Seq-1-d.Basis)
		}
	}
	w.time = r.Time
	w.value(topicBatch, "", head)
	for i, op := range r.Ops {
		if once, ok := op.(*state.Once); ok {
			op, w.changeID = once.Op, once.ID
		}
		switch op := op.(type) {
		case *state.Decision:
			w.decision(op, outcomes[i])
		case *state.DroppedEvent:
			w.value(topicDropped, "", droppedData(*op))
		case *state.DeadNode:
			w.value(topicDeadNode, "", deadNodeData(*op))
		case *state.Config:
			// Text that is no settings is written as none, so that only its decisions cannot be reproduced.
			data := configData{ID: id(op.ID)}
			_ = json.Unmarshal([]byte(op.Text), &data.Settings)
			w.value(topicConfig, "", data)
		default:
			t, host := inputTopic(op)
			w.value(t, host, op)
		}
	}
}

func (w *writer) decision(d *state.Decision, outcome state.Outcome) {
	data := newDecisionData(d)
	data.Outcome = outcome.Status
	text := plain(d.Request, func(payload []byte) any {
		var request messages.Request
		err := messages.Unmarshal(payload, &request)
		return []any{request, err}
	})
	switch {
	case outcome.Status == state.Placed || outcome.Status == state.Refused || outcome.Status == state.Conflict:
		reply, _ := scheduler.Settle(messages.Reply{RequestID: d.RequestID, Error: d.Refusal}, outcome)
		data.Reply = &reply
		w.requests++
		w.line(topicSelect, "", text, d.Request)
	case text != nil:
		data.Request = text
	default:
		data.RequestBase64 = d.Request
	}
	w.value(topicDecision, "", data)
}

// plain returns a payload as JSON, or nil if that would be read differently.
func plain(payload []byte, read func([]byte) any) []byte {
	text, err := messages.ToJSON(payload)
	if err != nil || !bytes.Equal(text, payload) && !reflect.DeepEqual(read(text), read(payload)) {
		return nil
	}
	return text
}

func (w *writer) value(t topic, host string, data any) {
	text, err := messages.JSON.Marshal(data)
	if err != nil {
		w.err = cmp.Or(w.err, fmt.Errorf("writing a line on %s: %w", t, err))
		return
	}
	w.line(t, host, text, nil)
}

// line writes text as the data or, if that is nil, raw in base64.
func (w *writer) line(t topic, host string, text, raw []byte) {
	out := w.time.UTC().AppendFormat(append(w.out.AvailableBuffer(), `{"time":"`...), time.RFC3339Nano)
	out, _ = jsontext.AppendQuote(append(out, `","subject":`...), t.subject(w.prefix, host)) // it mends bad UTF-8
	if w.changeID != "" {
		out, _ = jsontext.AppendQuote(append(out, `,"change_id":`...), w.changeID)
		w.changeID = ""
	}
	if text != nil {
		out = append(append(out, `,"data":`...), text...)
	} else {
		out = append(base64.StdEncoding.AppendEncode(append(out, `,"data_base64":"`...), raw), '"')
	}
	_, err := w.out.Write(append(out, "}\n"...))
	w.err = cmp.Or(w.err, err)
}
