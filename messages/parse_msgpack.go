package messages

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// msgpackError is a fault in our own words; see describeJSONError.
type msgpackError string

func (e msgpackError) Error() string { return string(e) }

// msgpackParser allocates nothing on the word of a length in the payload.
type msgpackParser struct {
	*document
	input *bytes.Reader
	dec   *msgpack.Decoder
}

func (d *document) parseMessagePack(payload []byte) error {
	if !isMap(payload[0]) {
		return errors.New("must be a map, in JSON or MessagePack")
	}
	p := msgpackParser{d, bytes.NewReader(payload), msgpack.GetDecoder()}
	defer msgpack.PutDecoder(p.dec)
	p.dec.Reset(p.input)
	err := p.value(-1, 1)
	if _, ours := errors.AsType[msgpackError](err); ours || errors.Is(err, errTooDeep) {
		return err
	}
	if err != nil {
		return fmt.Errorf("must be valid MessagePack, but breaks at byte %d", len(payload)-p.input.Len())
	}
	if p.input.Len() > 0 {
		return errors.New("must end after its map")
	}
	return nil
}

func isMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}

func isList(code byte) bool {
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}

func (p msgpackParser) value(parent int32, depth int) error {
	code, err := p.dec.PeekCode()
	if err != nil {
		return err
	}
	at := p.open(kindNull, parent)
	var k kind
	switch {
	case isMap(code):
		k, err = kindMap, p.members(at, p.dec.DecodeMapLen, 2, depth)
	case isList(code):
		k, err = kindList, p.members(at, p.dec.DecodeArrayLen, 1, depth)
	case code == msgpcode.Nil:
		err = p.dec.DecodeNil()
	case code == msgpcode.True || code == msgpcode.False:
		k, p.arena = kindBool, strconv.AppendBool(p.arena, code == msgpcode.True)
		err = p.dec.Skip()
	case msgpcode.IsString(code) || msgpcode.IsBin(code):
		k, err = kindText, p.string()
	case msgpcode.IsExt(code):
		k, err = kindText, p.timestamp()
	default:
		k, err = kindNumber, p.number(code)
	}
	p.tokens[at].kind = k
	p.close(at)
	return err
}

func (p msgpackParser) members(at int32, length func() (int, error), width, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	n, err := length()
	if err != nil || n < 0 || n > p.input.Len() {
		return io.ErrUnexpectedEOF
	}
	for i := range n * width {
		member := len(p.tokens)
		if err := p.value(at, depth+1); err != nil {
			return err
		}
		if width == 2 && i%2 == 0 && p.tokens[member].kind != kindText {
			return msgpackError("must have strings as its maps' keys")
		}
	}
	return nil
}

func (p msgpackParser) string() error {
	n, err := p.dec.DecodeBytesLen()
	if err != nil || n < 0 || n > p.input.Len() {
		return io.ErrUnexpectedEOF
	}
	start := len(p.arena)
	p.arena = slices.Grow(p.arena, n)[:start+n]
	if err := p.dec.ReadFull(p.arena[start:]); err != nil {
		return err
	}
	if !utf8.Valid(p.arena[start:]) {
		return msgpackError(fmt.Sprintf("must have its strings in UTF-8, not %q", p.arena[start:start+min(n, 32)]))
	}
	return nil
}

func (p msgpackParser) timestamp() error {
	const longest, other = 12, msgpackError("must hold no MessagePack extension but timestamps")
	start := *p.input
	if _, n, err := p.dec.DecodeExtHeader(); err != nil || n < 0 || n > longest {
		return other
	}
	*p.input = start
	t, err := p.dec.DecodeTime()
	if err != nil {
		return other
	}
	p.arena = t.UTC().AppendFormat(p.arena, time.RFC3339Nano)
	return nil
}

func (p msgpackParser) number(code byte) error {
	switch code {
	case msgpcode.Float, msgpcode.Double:
		f, err := p.dec.DecodeFloat64()
		bits := 64
		if code == msgpcode.Float {
			bits = 32
		}
		if f == math.Trunc(f) && math.Abs(f) < 1e16 {
			p.arena = strconv.AppendFloat(p.arena, f, 'f', 1, 64)
		} else {
			p.arena = strconv.AppendFloat(p.arena, f, 'g', -1, bits)
		}
		return err
	case msgpcode.Uint64:
		n, err := p.dec.DecodeUint64()
		p.arena = strconv.AppendUint(p.arena, n, 10)
		return err
	default:
		n, err := p.dec.DecodeInt64()
		p.arena = strconv.AppendInt(p.arena, n, 10)
		return err
	}
}
