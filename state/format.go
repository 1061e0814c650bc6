package state

import (
	"errors"

	"github.com/novasched/novasched/messages"
)

// NewestFormat is the newest stored format that this release reads and writes.
// A format covers how batches and snapshots are written, how a report is read,
// and every rule of the fold. See docs/formats.md.
const NewestFormat = 2

var (
	// ErrNewerFormat means that a later release wrote the data. It must not be skipped.
	ErrNewerFormat = errors.New("written in a newer format than this release reads; upgrade novasched")
	// ErrDamaged means that the data is not what any release wrote.
	ErrDamaged = errors.New("damaged")
)

// Format is the highest format of any batch that the map has folded. The fold
// follows that format's rules, and a snapshot is written in it.
func (m *HostStateMap) Format() int { return m.format }

// Decoder turns a journal's entries into operations. A report does not say
// which format it is in, so the Decoder remembers that from the batches before
// it, just as the map will when it folds them. It serves only the engine.
type Decoder struct {
	format int
}

// NewDecoder returns a Decoder for the entries that follow a state in this format.
func NewDecoder(format int) *Decoder { return &Decoder{format} }

// Batch is DecodeBatch for the journal's next entry.
func (d *Decoder) Batch(payload []byte) (Batch, error) {
	b, err := DecodeBatch(payload)
	d.Saw(b.Format)
	return b, err
}

// Saw tells the Decoder of a batch that came some other way, such as from a recording.
func (d *Decoder) Saw(format int) { d.format = max(d.format, format) }

// Report reads the report that came on a host's subject. It returns a
// *messages.NodeReport, or a *DroppedEvent that says what is wrong with it.
func (d *Decoder) Report(host string, payload []byte) Op {
	report, err := messages.UnmarshalStoredReport(d.format, host, payload)
	if err != nil {
		return Dropped(host, err)
	}
	return report
}

// ReportOp is Decoder.Report in format 1.
func ReportOp(host string, payload []byte) Op { return NewDecoder(1).Report(host, payload) }

// Dropped describes an event that failed validation.
func Dropped(host string, err error) *DroppedEvent {
	event := &DroppedEvent{Host: host[:min(len(host), messages.MaxNameBytes+1)], Cause: err.Error()}
	if invalid, ok := err.(*messages.Error); ok { //nolint:errorlint // a wrapped error keeps its whole text
		event.Cause = invalid.Message
	}
	return event
}

// NeedsUpgrade is the error for what a deployment in format 1 cannot do. It serves only the engine.
func NeedsUpgrade(what string) *messages.Error {
	return messages.Errorf(messages.InvalidRequest,
		"%s needs stored format 2, and this deployment is in format 1; upgrade every worker, then run: novasched journal upgrade", what)
}
