package recording

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/klauspost/compress/gzip"

	"github.com/novasched/novasched/state"
)

var decoding = json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.AllowDuplicateNames(true))

func (r *Reader) decode(l line, data any) error {
	if err := json.Unmarshal(l.data, data, decoding); err != nil {
		return r.ErrorAt(l.number, err)
	}
	return nil
}

// readStart reads a recording's first line, and the state that follows it.
func (r *Reader) readStart(first line) (*state.HostStateMap, error) {
	// A later format may give the other fields other types, so the number is read by itself.
	var version struct {
		Format int `json:"format"`
	}
	if err := r.decode(first, &version); err != nil {
		return nil, err
	}
	if version.Format > fileFormat {
		return nil, r.ErrorAt(first.number, fmt.Errorf("recording format %d: %w", version.Format, state.ErrNewerFormat))
	}
	r.start = new(startData)
	r.time = first.time
	if err := r.decode(first, r.start); err != nil || r.start.StateLines == 0 {
		return state.New(), err
	}
	r.seq = r.start.Seq
	return r.readState()
}

func (r *Reader) readState() (*state.HostStateMap, error) {
	var zipped bytes.Buffer
	for range r.start.StateLines {
		var part stateData
		l, err := r.line()
		if errors.Is(err, ErrCut) || errors.Is(err, io.EOF) {
			err = r.ErrorAt(r.Line(), errors.New("the file is cut off within the state at its start, so nothing can be replayed"))
		} else if err == nil {
			err = r.decode(l, &part)
		}
		if err != nil {
			return nil, err
		}
		zipped.Write(part.Snapshot)
	}
	var m *state.HostStateMap
	snapshot, err := gzip.NewReader(&zipped)
	if err == nil {
		m, err = state.Restore(snapshot)
	}
	if err != nil {
		return nil, r.ErrorAt(r.Line(), fmt.Errorf("the state that ends here cannot be read: %w", err))
	}
	return m, nil
}

func (r *Reader) readBatch(heading line) error {
	batch := new(Batch)
	if err := r.decode(heading, batch); err != nil {
		return err
	}
	if batch.Format > state.NewestFormat {
		return r.ErrorAt(heading.number, fmt.Errorf("journal format %d: %w", batch.Format, state.ErrNewerFormat))
	}
	r.decoder.Saw(batch.Format)
	if batch.Seq != r.seq+1 {
		r.WarnAt(heading.number, fmt.Sprintf("this is record %d, but %d was due: lines before it were removed or added", batch.Seq, r.seq+1))
	}
	r.seq = batch.Seq
	r.setTime(heading)
	r.addStep(heading, batch, batch)
	for range batch.Operations {
		l, err := r.lineOfBatch()
		if err != nil {
			return err
		}
		o := operationsByTopic[l.topic]
		if o == nil || o.inBatch == nil {
			return r.ErrorAt(l.number, fmt.Errorf("record %d should go on here: some of its %d operations were removed", batch.Seq, batch.Operations))
		}
		op, err := o.inBatch(r, l)
		if err != nil {
			return err
		}
		r.addStep(l, batch, op)
	}
	return nil
}

func (r *Reader) lineOfBatch() (line, error) {
	l, err := r.line()
	if errors.Is(err, io.EOF) {
		err = ErrCut
	}
	return l, err
}

// Preview makes a quick pass over the whole recording, apart from the reader's own. It shows visit every
// configuration, and the steps of each batch with at least this lag. It stops in silence at an error, which Next will meet.
func (r *Reader) Preview(lag uint64, visit func(Step)) {
	ahead := &Reader{file: r.file, lines: r.file.scan(), start: r.start, decoder: state.NewDecoder(1)}
	for {
		text, err := ahead.lines.next()
		if err != nil {
			return
		}
		if !bytes.Contains(text, []byte(topicBatch)) && !bytes.Contains(text, []byte(topicConfig)) {
			continue
		}
		l, err := ahead.split(text)
		if err != nil {
			return
		}
		for _, step := range ahead.preview(l, lag) {
			visit(step)
		}
	}
}

// preview returns the steps that begin at a line, if Preview shows them.
func (r *Reader) preview(l line, lag uint64) []Step {
	if l.topic == topicConfig {
		config, err := readConfig(r, l)
		if err != nil {
			return nil
		}
		return []Step{{Line: l.number, Op: config}}
	}
	var batch Batch
	if l.topic != topicBatch || r.decode(l, &batch) != nil || batch.Lag < lag {
		return nil
	}
	r.steps = r.steps[:0]
	if err := r.readBatch(l); err != nil {
		return nil
	}
	return r.steps
}
