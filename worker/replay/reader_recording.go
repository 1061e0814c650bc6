package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/klauspost/compress/gzip"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

var decoding = json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.AllowDuplicateNames(true))

func (r *reader) decode(l line, data any) error {
	if err := json.Unmarshal(l.data, data, decoding); err != nil {
		return r.file.errorAt(l.number, err)
	}
	return nil
}

func (r *reader) readStart(first line) (*state.HostStateMap, error) {
	var version struct {
		Format int `json:"format"`
	}
	if err := r.decode(first, &version); err != nil {
		return nil, err
	}
	if version.Format > formatVersion {
		return nil, r.file.errorAt(first.number, fmt.Errorf("recording format %d: %w", version.Format, state.ErrNewerFormat))
	}
	r.start, r.time = new(startData), first.time
	if err := r.decode(first, r.start); err != nil || r.start.StateLines == 0 {
		return state.New(), err
	}
	r.seq = r.start.Seq
	return r.readState()
}

func (r *reader) readState() (*state.HostStateMap, error) {
	var zipped bytes.Buffer
	for range r.start.StateLines {
		var part stateData
		l, err := r.line()
		if errors.Is(err, errCut) || errors.Is(err, io.EOF) {
			err = r.file.errorAt(r.number, errors.New("the file is cut off within the state at its start, so nothing can be replayed"))
		} else if err == nil {
			err = r.decode(l, &part)
		}
		if err != nil {
			return nil, err
		}
		zipped.Write(part.Snapshot)
	}
	var fleet *state.HostStateMap
	snapshot, err := gzip.NewReader(&zipped)
	if err == nil {
		fleet, err = state.Restore(snapshot)
	}
	if err != nil {
		return nil, r.file.errorAt(r.number, fmt.Errorf("the state that ends here cannot be read: %w", err))
	}
	return fleet, nil
}

func (r *reader) readBatch(head line) error {
	batch := new(batchData)
	if err := r.decode(head, batch); err != nil {
		return err
	}
	if batch.Format > state.NewestFormat {
		return r.file.errorAt(head.number, fmt.Errorf("journal format %d: %w", batch.Format, state.ErrNewerFormat))
	}
	r.decoder.Saw(batch.Format)
	if batch.Seq != r.seq+1 {
		r.warn(head.number, fmt.Sprintf("this is record %d, but %d was due: lines before it were removed or added", batch.Seq, r.seq+1))
	}
	r.seq = batch.Seq
	r.setTime(head)
	batch.time = r.time
	r.queue = append(r.queue, step{line: head.number, seq: r.seq, time: r.time, batch: batch, op: batch})
	for range batch.Operations {
		l, err := r.lineOfBatch()
		if err != nil {
			return err
		}
		op, err := r.readOp(l, batch)
		if err != nil {
			return err
		}
		r.queue = append(r.queue, step{line: l.number, seq: r.seq, time: r.time, batch: batch, op: op})
	}
	return nil
}

func (r *reader) lineOfBatch() (line, error) {
	l, err := r.line()
	if errors.Is(err, io.EOF) {
		err = errCut
	}
	return l, err
}

// readOp does not hold changes to the protocol's limits: they met them in the encoding that they came in.
func (r *reader) readOp(l line, batch *batchData) (any, error) {
	switch l.topic {
	case topicSelect, topicDecision:
		return r.readAttempt(l, batch)
	case topicHeartbeat:
		return &messages.Heartbeat{Host: l.host}, nil
	case topicDropped:
		data := new(droppedData)
		return (*state.DroppedEvent)(data), r.decode(l, data)
	case topicDeadNode:
		data := new(deadNodeData)
		return (*state.DeadNode)(data), r.decode(l, data)
	case topicConfig:
		var data configData
		if err := r.decode(l, &data); err != nil {
			return nil, err
		}
		text, err := jsonv1.Marshal(data.Settings)
		return &state.Config{ID: uint64(data.ID), Text: string(text)}, err
	}
	if change := newChange(l.topic); change != nil {
		return withID(change, l), r.decode(l, change)
	}
	return nil, r.file.errorAt(l.number, fmt.Errorf("record %d should go on here: some of its %d operations were removed", batch.Seq, batch.Operations))
}

// readAttempt reads a decision, and before it its request, if that has a line of its own.
func (r *reader) readAttempt(l line, batch *batchData) (_ *attempt, err error) {
	a := &attempt{line: l.number, batch: batch}
	apart := l.topic == topicSelect
	if apart {
		a.invalid = messages.Unmarshal(l.data, &a.request)
		l, err = r.lineOfBatch()
		if err != nil {
			return nil, err
		}
		if l.topic != topicDecision {
			return nil, r.file.errorAt(l.number, errors.New("the decision of the request above should be here"))
		}
	}
	var data decisionData
	if err := r.decode(l, &data); err != nil {
		return nil, err
	}
	if apart != (data.Reply != nil) {
		return nil, r.file.errorAt(l.number, errors.New("a decision must have a reply if, and only if, it follows its request"))
	}
	if !apart {
		a.invalid = messages.Unmarshal(append(data.Request, data.RequestBase64...), &a.request)
	}
	a.decision = data.decision()
	a.outcome = data.Outcome
	a.reply = data.Reply
	a.request.RequestID = data.RequestID
	return a, nil
}
