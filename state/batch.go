package state

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

const batchMagic = "NSJ"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is what a worker appends.
type Batch struct {
	// Worker and Number, which counts from 1, identify a batch. They are empty for a report.
	Worker string
	Number uint64
	// Config is the ID of the Config that the worker decides by.
	Config uint64
	// Opened is the fold's clock when the worker began the batch, or 0.
	Opened int64
	Ops    []Op
	// Format is the stored format that the batch is written in. 0 means 1.
	Format int
}

// AppendOp appends an operation's encoding in the batch's format. It panics on
// an operation that came with a later format, and on a report, which is stored
// as the node sent it and never in a batch.
func (b *Batch) AppendOp(buf []byte, op Op) []byte {
	c := codec{format: b.Format, buf: buf}
	c.op(&op)
	return c.buf
}

// Encode returns the payload of a batch whose operations AppendOp encoded in ops.
func (b *Batch) Encode(ops []byte) []byte {
	c := codec{buf: append(make([]byte, 0, len(ops)+80), batchMagic...)}
	c.uint(new(uint64(max(1, b.Format))))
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
	c.uint(&version)
	if version > NewestFormat {
		return Batch{}, fmt.Errorf("journal format %d: %w", version, ErrNewerFormat)
	}
	var b Batch
	if version > 1 {
		b.Format, c.format = int(version), int(version)
	}
	for c.batchHeader(&b); len(c.buf) > 0; {
		if c.operationAhead() == nil {
			return Batch{}, fmt.Errorf("%w: operation %d is unknown", ErrDamaged, c.buf[0])
		}
		b.Ops = append(b.Ops, nil)
		c.op(&b.Ops[len(b.Ops)-1])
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
