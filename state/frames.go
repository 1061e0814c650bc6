package state

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// No entry is longer than a few times the largest payload.
const maxFrameBytes = 64 << 20

// frameReader keeps the first error, and the checksum of what it has read.
type frameReader struct {
	in     *bufio.Reader
	format int
	sum    uint32
	buf    []byte
	codec  codec
	err    error
}

// read returns memory that the next call reuses.
func (r *frameReader) read(n int) []byte {
	if r.err == nil {
		r.buf = slices.Grow(r.buf[:0], n)[:n]
		_, r.err = io.ReadFull(r.in, r.buf)
		r.sum = crc32.Update(r.sum, castagnoli, r.buf)
	}
	return r.buf
}

func (r *frameReader) uvarint() (n uint64) {
	if r.err == nil {
		n, r.err = binary.ReadUvarint(r.in)
		r.buf = binary.AppendUvarint(r.buf[:0], n)
		r.sum = crc32.Update(r.sum, castagnoli, r.buf)
	}
	return n
}

// readFrames hands each entry to use, which says whether it makes sense. A later entry overwrites it.
func readFrames[T any](r *frameReader, count int64, decode func(*codec, *T), use func(*T) bool) {
	readRuns(r, count, decode, func([]T) {}, use)
}

// readRuns is readFrames that first shows each run of entries to prepare.
// Another goroutine decodes the next runs meanwhile, and owns r until it has closed decoded.
func readRuns[T any](r *frameReader, count int64, decode func(*codec, *T), prepare func([]T), use func(*T) bool) {
	const runLength, runsAhead = 256, 16
	decoded, spare := make(chan []T, runsAhead), make(chan []T, runsAhead)
	for range runsAhead {
		spare <- nil
	}
	go func() {
		defer close(decoded)
		for run := range spare {
			if count <= 0 || r.err != nil {
				return
			}
			n := int(min(count, runLength))
			count -= int64(n)
			decoded <- decodeRun(r, slices.Grow(run[:0], n)[:n], decode)
		}
	}()
	sound := true
	for run := range decoded {
		if !sound {
			continue
		}
		prepare(run)
		for i := 0; i < len(run) && sound; i++ {
			sound = use(&run[i])
		}
		if sound {
			spare <- run
		} else {
			close(spare)
		}
	}
	if !sound {
		r.err = errNoSense[T]()
	}
}

// decodeRun fills run with the next entries. It returns those before the first error.
func decodeRun[T any](r *frameReader, run []T, decode func(*codec, *T)) []T {
	clear(run)
	for i := range run {
		size := r.uvarint()
		if size > maxFrameBytes {
			r.err = fmt.Errorf("an entry claims to have %d bytes", size)
		}
		r.codec = codec{format: r.format, reading: true, buf: r.read(int(size))}
		if r.err != nil {
			return run[:i]
		}
		decode(&r.codec, &run[i])
		if r.codec.broken || len(r.codec.buf) > 0 {
			r.err = errNoSense[T]()
			return run[:i]
		}
	}
	return run
}

func errNoSense[T any]() error { return fmt.Errorf("an entry (%T) makes no sense", *new(T)) }
