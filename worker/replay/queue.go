package replay

import (
	"errors"
	"io"

	"github.com/novasched/novasched/worker/recording"
)

// queue holds the steps that were read and not yet played.
type queue struct {
	reader *recording.Reader
	steps  []recording.Step
	// end is what comes after the steps, once the reader has met it.
	end error
}

// playable returns a step's Op, with an *attempt in place of a *recording.Attempt.
func playable(s recording.Step) any {
	if recorded, ok := s.Op.(*recording.Attempt); ok {
		return &attempt{Attempt: recorded, line: s.Line, time: s.Time, batch: s.Batch}
	}
	return s.Op
}

// readRecord queues the steps of one more record, and returns them. At the end it returns nil.
func (q *queue) readRecord() []recording.Step {
	if q.end != nil {
		return nil
	}
	steps, err := q.reader.Next()
	if err != nil {
		q.end = err
		return nil
	}
	before := len(q.steps)
	for _, s := range steps {
		s.Op = playable(s)
		q.steps = append(q.steps, s)
	}
	return q.steps[before:]
}

// peek returns the next step without taking it, or io.EOF after the last.
func (q *queue) peek() (*recording.Step, error) {
	if len(q.steps) > 0 || q.readRecord() != nil {
		return &q.steps[0], nil
	}
	if errors.Is(q.end, recording.ErrCut) {
		q.reader.WarnAt(q.reader.Line(), "the file is cut off here; it was read up to the cut")
		q.end = io.EOF
	}
	return nil, q.end
}

func (q *queue) take() recording.Step {
	s := q.steps[0]
	q.steps[0] = recording.Step{} // lets the garbage collector have what it points to
	if len(q.steps) == 1 {
		q.steps = q.steps[:0] // keeps the memory for the next record
	} else {
		q.steps = q.steps[1:]
	}
	return s
}
