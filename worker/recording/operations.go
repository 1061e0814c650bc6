package recording

import (
	"fmt"
	"reflect"

	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// operation is one kind of line that stands for a state.Op or an RPC.
type operation struct {
	topic topic
	// typ is the type of the operation or the message that is written on the topic.
	typ reflect.Type
	// hostOf is set if the subject ends in the name of a host.
	hostOf func(op state.Op) string
	// sent says that a node, a caller or an operator sends it. The rest are a worker's own.
	sent bool

	// alone reads a line that is a record by itself, and returns a Step's Op.
	// It is nil if such a line belongs in a batch.
	alone func(*Reader, line) any
	// inBatch reads a line of a batch, and write writes one. They are nil if no batch holds such a line.
	inBatch func(*Reader, line) (any, error)
	write   func(*writer, *operation, state.Op, state.Outcome)
}

// The table of operations. It is filled in init because its functions refer back to it.
var (
	operationsByTopic = map[topic]*operation{}
	operationsByType  = map[reflect.Type]*operation{}
)

// Every kind of state.Op has a row here, but for state.Once, which is a change with a change_id.
// A new RPC gets its row from messages.Methods. A new operation of the workers' own needs one
// line of asIs, if its fields have JSON names. Writing an operation that has no row is an error.
func init() {
	define(operation{
		topic: topicReport, typ: reflect.TypeFor[*messages.NodeReport](), sent: true,
		hostOf: func(op state.Op) string { return op.(*messages.NodeReport).Host },
		alone:  func(r *Reader, l line) any { return r.decoder.Report(l.host, l.data) },
	})
	define(operation{
		topic: topicHeartbeat, typ: reflect.TypeFor[*messages.Heartbeat](), sent: true,
		hostOf:  func(op state.Op) string { return op.(*messages.Heartbeat).Host },
		alone:   readHeartbeat,
		inBatch: func(_ *Reader, l line) (any, error) { return &messages.Heartbeat{Host: l.host}, nil },
		write:   writeAsIs,
	})
	define(operation{topic: topicSelect, typ: reflect.TypeFor[*messages.Request](), sent: true, alone: readRequest, inBatch: (*Reader).readAttempt})
	define(operation{topic: topicDecision, typ: reflect.TypeFor[*state.Decision](), inBatch: (*Reader).readAttempt, write: writeDecision})
	define(operation{topic: topicConfig, typ: reflect.TypeFor[*state.Config](), inBatch: readConfig, write: writeConfig})
	define(asIs[state.DroppedEvent]("recording.dropped_event"))
	define(asIs[state.DeadNode]("recording.dead_node"))
	define(asIs[state.HoldRoom]("recording.hold_room"))
	for _, method := range messages.Methods() {
		if method != messages.MethodSelectDestinations {
			define(rpc(method))
		}
	}
}

func define(o operation) {
	operationsByTopic[o.topic] = &o
	if o.typ != nil {
		operationsByType[o.typ] = &o
	}
}

// asIs is the row of an operation of the workers' own, which is written by the JSON names of its fields.
func asIs[Op any](t topic) operation {
	read := func(r *Reader, l line) (any, error) {
		op := new(Op)
		return withID(op, l), r.decode(l, op)
	}
	return operation{topic: t, typ: reflect.TypeFor[*Op](), inBatch: read, write: writeAsIs}
}

// rpc is the row of a change, or of a query, which a file may hold and which only moves the clock.
func rpc(method messages.Method) operation {
	o := operation{topic: topic(rpcTopics + method)}
	sample, isChange := method.NewPayload()
	if !isChange {
		o.alone = func(*Reader, line) any { return nil }
		return o
	}
	o.typ = reflect.TypeOf(sample)
	o.sent = true
	o.write = writeAsIs
	o.alone = func(_ *Reader, l line) any {
		change, _ := method.NewPayload()
		if err := messages.Unmarshal(l.data, change); err != nil {
			return &InvalidChange{Cause: err}
		}
		return withID(change, l)
	}
	// A change in a batch is not held to the protocol's limits: it met them in the encoding that it came in.
	o.inBatch = func(r *Reader, l line) (any, error) {
		change, _ := method.NewPayload()
		return withID(change, l), r.decode(l, change)
	}
	return o
}

// IsSent says whether a node, a caller or an operator sends this kind of message.
// Workers make the other operations themselves.
func IsSent(op any) bool {
	o := operationsByType[reflect.TypeOf(op)]
	return o != nil && o.sent
}

// host is the host that ends the operation's subject, or "".
func (o *operation) host(op state.Op) string {
	if o.hostOf == nil {
		return ""
	}
	return o.hostOf(op)
}

func errNoRow(op any) error { return fmt.Errorf("a %T has no place in this kind of file", op) }

// withID makes a change count once, if its line gives it an id.
func withID(change state.Op, l line) state.Op {
	if l.changeID == "" {
		return change
	}
	return &state.Once{ID: l.changeID, Op: change}
}

func writeAsIs(w *writer, o *operation, op state.Op, _ state.Outcome) {
	w.value(o.topic, o.host(op), op)
}

func readHeartbeat(_ *Reader, l line) any {
	if err := messages.CheckHeartbeat(l.host, l.data); err != nil {
		return state.Dropped(l.host, err)
	}
	return &messages.Heartbeat{Host: l.host}
}

func readRequest(_ *Reader, l line) any {
	r := new(Request)
	r.Invalid = messages.Unmarshal(l.data, &r.Request)
	return r
}

func readConfig(r *Reader, l line) (any, error) {
	var data configData
	if err := r.decode(l, &data); err != nil {
		return nil, err
	}
	text, err := jsonv1.Marshal(data.Settings)
	return &state.Config{ID: uint64(data.ID), Text: string(text)}, err
}

func writeConfig(w *writer, o *operation, op state.Op, _ state.Outcome) {
	config := op.(*state.Config)
	data := configData{ID: ID(config.ID)}
	// Text that is no settings is written as none, so that only its decisions cannot be reproduced.
	_ = jsonv1.Unmarshal([]byte(config.Text), &data.Settings)
	w.value(o.topic, "", data)
}
