package state

import (
	"errors"

	"github.com/novasched/novasched/messages"
)

// NewestFormat is the newest stored format that this release reads and writes.
// A format covers how batches and snapshots are written, how a report is read,
// and every rule of the fold. See docs/formats.md.
const NewestFormat = 3

var (
	// ErrNewerFormat means that a later release wrote the data. It must not be skipped.
	ErrNewerFormat = errors.New("written in a newer format than this release reads; upgrade novasched")
	// ErrDamaged means that the data is not what any release wrote.
	ErrDamaged = errors.New("damaged")
)

// Format is the highest format of any batch that the map has folded. The fold
// follows that format's rules, and a snapshot is written in it.
func (m *HostStateMap) Format() int { return m.format }

// raiseFormat makes the map follow the rules of a format from now on, unless it has a later one.
func (m *HostStateMap) raiseFormat(format int) {
	if m.format < 3 && format >= 3 {
		m.mergeSpellings()
	}
	m.format = max(m.format, format)
}

// Decoder turns a journal's entries into operations. A report does not say
// which format it is in, so the Decoder remembers that from the batches before
// it, just as the map will when it folds them.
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

// Dropped describes an event that failed validation.
func Dropped(host string, err error) *DroppedEvent {
	event := &DroppedEvent{Host: host[:min(len(host), messages.MaxNameBytes+1)], Cause: err.Error()}
	if invalid, ok := err.(*messages.Error); ok { //nolint:errorlint // a wrapped error keeps its whole text
		event.Cause = invalid.Message
	}
	return event
}
