package state

import (
	"fmt"
	"reflect"
	"time"

	"github.com/novasched/novasched/messages"
)

// Op is a *Decision, *DroppedEvent, *DeadNode, *Config, *HoldRoom or *Once; or, from package messages, a
// *NodeReport, a *Heartbeat, or the payload of an RPC that is a change. A worker turns a *messages.Reserve into a *HoldRoom.
type Op any

// DroppedEvent is a report or heartbeat that was not valid.
type DroppedEvent struct {
	Host  string `json:"host"`
	Cause string `json:"cause"`
}

// DeadNode proposes to remove a node. It is void if a newer report came, if
// the node holds a claim, or if it has not been silent for that long.
type DeadNode struct {
	Host      string        `json:"host"`
	Node      string        `json:"node"`
	ReportSeq uint64        `json:"report_seq"`
	Silence   time.Duration `json:"silence_ns"`
}

// operation is one kind of Op: how a batch holds it, and what the fold does with it.
type operation struct {
	// tag comes first in the encoding. It is 0 for a report, which no batch holds.
	tag byte
	// since is the first format that has the operation.
	since int
	typ   reflect.Type
	code  func(*codec, Op)
	apply func(*HostStateMap, Op) Outcome
}

var (
	operationsByType = map[reflect.Type]*operation{}
	operationsByTag  [256]*operation
)

// The table is filled here, and not where it is declared, because Once refers back to it.
func init() {
	define(0, 1, nil, (*HostStateMap).applyReport)
	define(1, 1, (*codec).decision, (*HostStateMap).applyDecision)
	define(2, 1, (*codec).release, (*HostStateMap).release)
	define(3, 1, (*codec).heartbeat, (*HostStateMap).heartbeat)
	define(4, 1, (*codec).droppedEvent, (*HostStateMap).noteDropped)
	define(5, 1, (*codec).updateAggregates, (*HostStateMap).updateAggregates)
	define(6, 1, (*codec).deleteAggregate, (*HostStateMap).deleteAggregate)
	define(7, 1, (*codec).updateService, (*HostStateMap).updateService)
	define(8, 1, (*codec).deleteNode, (*HostStateMap).deleteNodes)
	define(9, 1, (*codec).deadNode, (*HostStateMap).removeDeadNode)
	define(10, 1, (*codec).config, (*HostStateMap).storeConfig)
	define(11, 2, (*codec).describeInstances, (*HostStateMap).describeInstances)
	define(12, 2, (*codec).once, (*HostStateMap).applyOnce)
	// An upgrade has no content and no work: the format of the batch that holds it does all.
	define(13, 2, func(*codec, *messages.UpgradeJournal) {}, func(*HostStateMap, *messages.UpgradeJournal) Outcome { return done })
	define(14, 3, (*codec).holdRoom, (*HostStateMap).holdRoom)
	define(15, 3, (*codec).unreserve, (*HostStateMap).unreserve)
}

func define[T any](tag byte, since int, code func(*codec, *T), apply func(*HostStateMap, *T) Outcome) {
	o := &operation{
		tag: tag, since: since, typ: reflect.TypeFor[*T](),
		code:  func(c *codec, op Op) { code(c, op.(*T)) },
		apply: func(m *HostStateMap, op Op) Outcome { return apply(m, op.(*T)) },
	}
	operationsByType[o.typ] = o
	if tag != 0 {
		operationsByTag[tag] = o
	}
}

// applyOp calls an operation void if it is nil, or if the map's format does not have it.
func (m *HostStateMap) applyOp(op Op) Outcome {
	if o := operationsByType[reflect.TypeOf(op)]; o != nil && o.since <= m.format {
		return o.apply(m, op)
	}
	return Outcome{Status: Void}
}

// operationAhead is the kind of operation that a reader meets next, or nil if its format has none such.
func (c *codec) operationAhead() *operation {
	if len(c.buf) == 0 {
		return nil
	}
	if o := operationsByTag[c.buf[0]]; o != nil && o.since <= max(1, c.format) {
		return o
	}
	return nil
}

func (c *codec) op(op *Op) {
	if !c.reading {
		o := operationsByType[reflect.TypeOf(*op)]
		if o == nil || o.tag == 0 || o.since > max(1, c.format) {
			panic(fmt.Sprintf("state: a batch in format %d cannot hold a %T", max(1, c.format), *op))
		}
		c.buf = append(c.buf, o.tag)
		o.code(c, *op)
		return
	}
	o := c.operationAhead()
	if o == nil {
		c.fail()
		return
	}
	*op, c.buf = reflect.New(o.typ.Elem()).Interface(), c.buf[1:]
	o.code(c, *op)
}
