package replay

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// formatVersion covers the types of this file and of format_claim.go. docs/debugging.md describes them.
const formatVersion = 2

// id is 64 bits, written in hexadecimal because many JSON tools round large numbers.
type id uint64

func (n id) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(n)), nil }

func (n *id) UnmarshalText(text []byte) error {
	parsed, err := strconv.ParseUint(string(text), 16, 64)
	*n = id(parsed)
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

// batchData heads the lines of one record that a worker appended. A report is
// a record too; it needs no heading, as its sequence follows the one before.
type batchData struct {
	Seq        uint64    `json:"seq"`
	Worker     string    `json:"worker,omitempty"`
	Number     uint64    `json:"number,omitempty"`
	Config     id        `json:"configuration,omitempty"`
	Opened     time.Time `json:"opened,omitzero"`
	Operations int       `json:"operations"`
	// Format is the batch's stored format. It is absent for format 1.
	Format int `json:"format,omitempty"`
	// Lag is how many records lie between the oldest basis of its decisions and itself.
	Lag uint64 `json:"lag,omitempty"`

	time time.Time // of its line
	void bool      // the fold has refused it
}

type configData struct {
	ID       id              `json:"id"`
	Settings plugin.Settings `json:"settings"`
}

type droppedData struct {
	Host  string `json:"host"`
	Cause string `json:"cause"`
}

type deadNodeData struct {
	Host      string        `json:"host"`
	Node      string        `json:"node"`
	ReportSeq uint64        `json:"report_seq"`
	Silence   time.Duration `json:"silence_ns"`
}

// decisionData is one attempt at a request. The attempt that gave the caller a
// new answer has Reply, and follows its request's line. Any other holds its
// request itself, so that the lines on the request's subject match the replies.
type decisionData struct {
	RequestID     string          `json:"request_id"`
	Outcome       state.Status    `json:"outcome"`
	Reply         *messages.Reply `json:"reply,omitempty"`
	Request       json.RawMessage `json:"request,omitempty"`
	RequestBase64 []byte          `json:"request_base64,omitempty"`

	Basis    uint64          `json:"basis"`
	Serial   uint64          `json:"serial"`
	InFlight uint64          `json:"in_flight"`
	Digest   id              `json:"digest"`
	Seed     id              `json:"seed"`
	Claim    *claimData      `json:"claim,omitempty"`
	Refusal  *messages.Error `json:"refusal,omitempty"`
}

func newDecisionData(d *state.Decision) *decisionData {
	return &decisionData{
		RequestID: d.RequestID, Basis: d.Basis, Serial: d.Serial, InFlight: d.InFlight,
		Digest: id(d.Digest), Seed: id(d.Seed), Claim: newClaimData(d.Claim), Refusal: d.Refusal,
	}
}

func (d *decisionData) decision() *state.Decision {
	return &state.Decision{
		RequestID: d.RequestID, Basis: d.Basis, Serial: d.Serial, InFlight: d.InFlight,
		Digest: uint64(d.Digest), Seed: uint64(d.Seed), Claim: d.Claim.claim(), Refusal: d.Refusal,
	}
}

// newChange returns the zero message of a topic that changes the state, or nil.
func newChange(t topic) state.Op {
	if message, change := messages.Method(strings.TrimPrefix(string(t), rpcTopics)).NewPayload(); change {
		return message
	}
	return nil
}

// withID makes a change count once, if its line gives it an id.
func withID(change state.Op, l line) state.Op {
	if l.changeID == "" {
		return change
	}
	return &state.Once{ID: l.changeID, Op: change}
}

// inputTopic is the topic and host of an operation that a client sent, or "".
func inputTopic(op state.Op) (t topic, host string) {
	switch op := op.(type) {
	case *messages.NodeReport:
		return topicReport, op.Host
	case *messages.Heartbeat:
		return topicHeartbeat, op.Host
	}
	if method := messages.MethodOfChange(op); method != "" {
		return topic(rpcTopics + method), ""
	}
	return "", ""
}
