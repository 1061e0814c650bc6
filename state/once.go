package state

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/novasched/novasched/messages"
)

// How long, and for how many changes, a second try is still recognised.
const (
	changeLife = int64(10 * time.Minute)
	maxChanges = 200_000
)

// Once is a change with the id that its caller gave to every try. Only the
// first try that the fold meets takes effect, so a late one cannot undo newer
// work.
type Once struct {
	ID string
	Op Op
}

// madeChange stands for a change's id and content. Other content under the same id is another change.
type madeChange struct {
	digest uint64
	at     int64
}

func (m *HostStateMap) changeDigest(op *Once) uint64 {
	c := codec{format: m.format, hashing: true, buf: m.scratch[:0]}
	c.once(op)
	m.scratch = c.buf
	return xxhash.Sum64(c.buf)
}

// Made says whether another try of a change has taken effect.
func (m *HostStateMap) Made(op *Once) bool {
	_, made := m.changeDigests[m.changeDigest(op)]
	return made
}

func (m *HostStateMap) applyOnce(op *Once) Outcome {
	digest := m.changeDigest(op)
	if _, made := m.changeDigests[digest]; made {
		outcome := Outcome{Status: Repeated}
		switch change := op.Op.(type) {
		case *messages.Release:
			outcome.Released = []string{}
		case *messages.DescribeInstances:
			outcome.Unknown = m.unknownInstances(change)
		}
		return outcome
	}
	outcome := m.applyOp(op.Op)
	if outcome.Status == Done {
		m.rememberChange(madeChange{digest, m.clock})
	}
	return outcome
}

func (m *HostStateMap) rememberChange(change madeChange) {
	m.changes = append(m.changes, change)
	m.changeDigests[change.digest] = struct{}{}
	m.forgetChanges()
}

func (m *HostStateMap) forgetChanges() {
	for len(m.changes) > maxChanges || len(m.changes) > 0 && m.clock-m.changes[0].at > changeLife {
		delete(m.changeDigests, m.changes[0].digest)
		m.changes = m.changes[1:]
	}
}
