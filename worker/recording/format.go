// Package recording reads and writes the two kinds of file that novasched plays. Both are
// JSON lines. A scenario holds messages that nobody has answered yet. A recording is a copy
// of a journal, and holds the workers' decisions too. docs/formats.md describes both.
package recording

import (
	"fmt"
	"strconv"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// fileFormat numbers the layout of a recording's lines. The stored format of the journal that
// it copies is another matter: the state at the start and each batch say which they are in.
const fileFormat = 2

// ID is 64 bits, written in hexadecimal because many JSON tools round large numbers.
type ID uint64

// MarshalText implements encoding.TextMarshaler.
func (n ID) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(n)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *ID) UnmarshalText(text []byte) error {
	parsed, err := strconv.ParseUint(string(text), 16, 64)
	*n = ID(parsed)
	return err
}

// startData is the first line of a recording.
type startData struct {
	Format int `json:"format"`
	// Seq is the last record that the state includes, in StateLines lines.
	Seq        uint64 `json:"seq"`
	StateLines int    `json:"state_lines"`
}

// stateData is a part of a gzipped snapshot.
type stateData struct {
	Snapshot []byte `json:"snapshot"`
}

type configData struct {
	ID       ID              `json:"id"`
	Settings plugin.Settings `json:"settings"`
}

// Step is one operation of a file, with the record that it is part of.
type Step struct {
	Line int
	Seq  uint64
	Time time.Time
	// Batch is nil for a line that no worker appended: a report, or any line of a scenario.
	Batch *Batch
	// Op is a state.Op, a *Batch, a *Request, an *Attempt or an *InvalidChange; or nil, which only moves the clock.
	Op any
}

// Batch heads the lines of one record that a worker appended. A report is
// a record too; it needs no heading, as its sequence follows the one before.
type Batch struct {
	Seq        uint64    `json:"seq"`
	Worker     string    `json:"worker,omitempty"`
	Number     uint64    `json:"number,omitempty"`
	Config     ID        `json:"configuration,omitempty"`
	Opened     time.Time `json:"opened,omitzero"`
	Operations int       `json:"operations"`
	// Format is the batch's stored format. It is absent for format 1.
	Format int `json:"format,omitempty"`
	// Lag is how many records lie between the oldest basis of its decisions and itself.
	Lag uint64 `json:"lag,omitempty"`
}

func headingOf(r *state.Record) *Batch {
	b := &Batch{Seq: r.Seq, Worker: r.Worker, Number: r.Number, Config: ID(r.Config), Operations: len(r.Ops), Format: r.Format}
	if r.Opened != 0 {
		b.Opened = time.Unix(0, r.Opened).UTC()
	}
	for _, op := range r.Ops {
		if d, ok := op.(*state.Decision); ok && d.Basis < r.Seq {
			b.Lag = max(b.Lag, r.Seq-1-d.Basis)
		}
	}
	return b
}

// Stored returns the batch as the journal held it, without its operations.
func (b *Batch) Stored() state.Batch {
	stored := state.Batch{Worker: b.Worker, Number: b.Number, Config: uint64(b.Config), Format: b.Format}
	if !b.Opened.IsZero() {
		stored.Opened = b.Opened.UnixNano()
	}
	return stored
}

// Request is a request that the file holds no decision for.
type Request struct {
	Request messages.Request
	// Invalid, unless nil, says what is wrong with it.
	Invalid error
}

// InvalidChange is a line with a change that a worker would refuse.
type InvalidChange struct{ Cause error }
