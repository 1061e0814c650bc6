package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/novasched/novasched/messages"
)

// formatVersion covers how batches and snapshots are written, how a report is
// read, and every rule of the fold. See docs/formats.md.
const formatVersion = 1

const batchMagic = "NSJ"

var (
	// ErrNewerFormat means that a later release wrote the data. It must not be skipped.
	ErrNewerFormat = errors.New("written in a newer format than this release reads; upgrade novasched")
	// ErrDamaged means that the data is not what any release wrote.
	ErrDamaged = errors.New("damaged")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// The operations' tags in a batch.
const (
	tagDecision = iota + 1
	tagRelease
	tagHeartbeat
	tagDroppedEvent
	tagUpdateAggregates
	tagDeleteAggregate
	tagUpdateService
	tagDeleteNode
	tagDeadNode
	tagConfig
)

// AppendOp appends an operation's encoding. It panics on a report, which is
// stored as the node sent it and never in a batch.
func AppendOp(buf []byte, op Op) []byte {
	c := codec{buf: buf}
	c.op(op)
	return c.buf
}

// Encode returns the payload of a batch whose operations AppendOp encoded in ops.
func (b *Batch) Encode(ops []byte) []byte {
	c := codec{buf: append(make([]byte, 0, len(ops)+80), batchMagic...)}
	c.uint(new(uint64(formatVersion)))
	c.batchHeader(b)
	c.buf = append(c.buf, ops...)
	return binary.BigEndian.AppendUint32(c.buf, crc32.Checksum(c.buf, castagnoli))
}

// DecodeBatch reads a batch, which shares the payload's memory.
func DecodeBatch(payload []byte) (Batch, error) {
	end := len(payload) - 4
	if end < len(batchMagic) || !bytes.HasPrefix(payload, []byte(batchMagic)) ||
		binary.BigEndian.Uint32(payload[end:]) != crc32.Checksum(payload[:end], castagnoli) {
		return Batch{}, fmt.Errorf("%w: no batch, or a wrong checksum", ErrDamaged)
	}
	c := codec{reading: true, buf: payload[len(batchMagic):end]}
	var version uint64
	if c.uint(&version); version > formatVersion {
		return Batch{}, fmt.Errorf("journal format %d: %w", version, ErrNewerFormat)
	}
	var b Batch
	for c.batchHeader(&b); len(c.buf) > 0; {
		op := newOp(c.buf[0])
		if op == nil {
			return Batch{}, fmt.Errorf("%w: operation %d is unknown", ErrDamaged, c.buf[0])
		}
		c.op(op)
		b.Ops = append(b.Ops, op)
	}
	if c.broken {
		return Batch{}, fmt.Errorf("%w: the batch ends too soon", ErrDamaged)
	}
	return b, nil
}

func (c *codec) batchHeader(b *Batch) {
	c.str(&b.Worker)
	c.uint(&b.Number)
	c.fixed(&b.Config)
	c.int(&b.Opened)
}

func newOp(tag byte) Op {
	switch tag {
	case tagDecision:
		return new(Decision)
	case tagRelease:
		return new(messages.Release)
	case tagHeartbeat:
		return new(messages.Heartbeat)
	case tagDroppedEvent:
		return new(DroppedEvent)
	case tagUpdateAggregates:
		return new(messages.UpdateAggregates)
	case tagDeleteAggregate:
		return new(messages.DeleteAggregate)
	case tagUpdateService:
		return new(messages.UpdateService)
	case tagDeleteNode:
		return new(messages.DeleteNode)
	case tagDeadNode:
		return new(DeadNode)
	case tagConfig:
		return new(Config)
	}
	return nil
}

func (c *codec) tag(tag uint64) { c.uint(&tag) }

func (c *codec) op(op Op) {
	switch op := op.(type) {
	case *Decision:
		c.tag(tagDecision)
		c.decision(op)
	case *messages.Release:
		c.tag(tagRelease)
		c.strs(&op.InstanceUUIDs)
		c.str(&op.RequestID)
	case *messages.Heartbeat:
		c.tag(tagHeartbeat)
		c.str(&op.Host)
	case *DroppedEvent:
		c.tag(tagDroppedEvent)
		c.str(&op.Host)
		c.str(&op.Cause)
	case *messages.UpdateAggregates:
		c.tag(tagUpdateAggregates)
		list(c, &op.Aggregates, (*codec).aggregate)
	case *messages.DeleteAggregate:
		c.tag(tagDeleteAggregate)
		c.str(&op.Name)
	case *messages.UpdateService:
		c.tag(tagUpdateService)
		c.str(&op.Host)
		optional(c, &op.Disabled, (*codec).bool)
		optional(c, &op.DisabledReason, (*codec).str)
		optional(c, &op.ForcedDown, (*codec).bool)
	case *messages.DeleteNode:
		c.tag(tagDeleteNode)
		c.nodeName(&op.Host, &op.Node)
	case *DeadNode:
		c.tag(tagDeadNode)
		c.nodeName(&op.Host, &op.Node)
		c.uint(&op.ReportSeq)
		c.int((*int64)(&op.Silence))
	case *Config:
		c.tag(tagConfig)
		c.fixed(&op.ID)
		c.str(&op.Text)
	default:
		panic(fmt.Sprintf("state: a batch cannot hold a %T", op))
	}
}
