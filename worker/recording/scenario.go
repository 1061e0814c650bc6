package recording

import (
	"io"
	"reflect"
	"time"

	"github.com/novasched/novasched/messages"
)

// Scenario writes a scenario. After its first error it writes nothing more.
type Scenario struct{ writer *writer }

// NewScenario gives every line the same time, so that a request added without one finds the hosts up.
func NewScenario(out io.Writer, prefix messages.Prefix, at time.Time) *Scenario {
	w := newWriter(out, prefix)
	w.time = at
	return &Scenario{writer: w}
}

// Add writes a message on its subject. It takes a pointer to a NodeReport, a Heartbeat, a Request or a change.
func (s *Scenario) Add(message any) {
	if !IsSent(message) {
		s.writer.fail(errNoRow(message))
	}
	if s.writer.err == nil {
		o := operationsByType[reflect.TypeOf(message)]
		s.writer.value(o.topic, o.host(message), message)
	}
}

// Err returns the first error so far.
func (s *Scenario) Err() error { return s.writer.err }

// Flush writes what is buffered, and returns the first error.
func (s *Scenario) Flush() error { return s.writer.flush() }
