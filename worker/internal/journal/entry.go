package journal

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/state"
)

// Entry is one stored message: a node's report as it was sent, or a worker's batch.
type Entry struct {
	Seq  uint64
	Time time.Time
	// Host is the subject's host for a report, and "" for a batch.
	Host    string
	Payload []byte
}

// Record decodes the entry, which must be the next for the decoder. With an error that wraps state.ErrDamaged, the
// record is still to be folded: it has no operations. After
// state.ErrNewerFormat, folding must stop.
func (e Entry) Record(decoder *state.Decoder) (*state.Record, error) {
	r := &state.Record{Seq: e.Seq, Time: e.Time}
	if e.Host != "" {
		r.Ops = []state.Op{decoder.Report(e.Host, e.Payload)}
		return r, nil
	}
	var err error
	r.Batch, err = decoder.Batch(e.Payload)
	return r, err
}

// Mark identifies an entry, and with it all before it: the stream's timestamps
// count nanoseconds, so no other history has the same entry at the same place.
type Mark struct {
	Seq   uint64
	Stamp int64
	Hash  uint64
}

// Mark identifies the entry.
func (e Entry) Mark() Mark { return Mark{e.Seq, e.Time.UnixNano(), xxhash.Sum64(e.Payload)} }

func (j *Journal) entry(seq uint64, stamp time.Time, subject string, payload []byte) Entry {
	host, isReport := strings.CutPrefix(subject, j.prefix.Report(""))
	if !isReport {
		host = ""
	} else if !utf8.ValidString(host) {
		// The leader's JSON replaces each stray byte so, and every way of reading must give one entry.
		host = string([]rune(host))
	}
	return Entry{seq, stamp, host, payload}
}

// parse reads a message of the tail or of a direct read. The server puts its
// headers after the publisher's own, so the last of a name is the server's,
// provided that all of them were parsed. Where that is in doubt, parse fails,
// and the entry is fetched from the leader instead.
func (j *Journal) parse(msg *nats.Msg) (Entry, bool) {
	const mostHeaders = 24 // too few for their spacing to make up for lines that went missing
	size, count := len(msg.Subject)+len(msg.Reply)+len("NATS/1.0\r\n\r\n")+len(msg.Data), 0
	for name, values := range msg.Header {
		for _, value := range values {
			size, count = size+len(name)+len(": \r\n")+len(value), count+1
		}
	}
	last := func(name string) string {
		if values := msg.Header[name]; len(values) > 0 {
			return values[len(values)-1]
		}
		return ""
	}
	seq, seqErr := strconv.ParseUint(last("Nats-Sequence"), 10, 64)
	stamp, stampErr := time.Parse(time.RFC3339Nano, last("Nats-Time-Stamp"))
	if size != msg.Size() || count > mostHeaders || seqErr != nil || stampErr != nil || last("Nats-Stream") != j.name {
		return Entry{}, false
	}
	return j.entry(seq, stamp, last("Nats-Subject"), msg.Data), true
}
