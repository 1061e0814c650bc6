package messages

import (
	"bytes"
	"encoding/json"

	"github.com/vmihailenco/msgpack/v5"
)

// The protocol's limits.
const (
	MaxRequestBytes = 256 << 10
	MaxPayloadBytes = 1 << 20
	MaxInstances    = 1000
	MaxNameBytes    = 255
	MaxCount        = 1 << 40
	MaxRatio        = 1e6

	maxDepth = 32
)

// Encoding is the syntax of a payload.
type Encoding int

// The encodings.
const (
	JSON Encoding = iota
	MessagePack
)

// EncodingOf tells a payload's encoding, which is also that of its reply.
func EncodingOf(payload []byte) Encoding {
	if text := trimJSON(payload); len(text) == 0 || text[0] == '{' {
		return JSON
	}
	return MessagePack
}

func trimJSON(payload []byte) []byte {
	return bytes.TrimLeft(bytes.TrimPrefix(payload, []byte("\ufeff")), " \t\r\n")
}

// Marshal writes a message.
func (e Encoding) Marshal(message any) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, 448))
	if e == JSON {
		enc := json.NewEncoder(buffer)
		enc.SetEscapeHTML(false)
		err := enc.Encode(message)
		return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
	}
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(buffer)
	if reply, _ := message.(*Reply); reply.plain() {
		reply.writePlain(enc)
		return buffer.Bytes(), nil
	}
	enc.SetCustomStructTag("json")
	enc.UseCompactInts(true)
	err := enc.Encode(message)
	return buffer.Bytes(), err
}

// input is a message that a worker reads, by the protocol's rules.
type input interface {
	read(value)
}

// Unmarshal reads a payload in either encoding into a pointer to a zero
// message. What a worker reads (requests, changes, queries, events) is
// validated, and the error is then an *Error that names the field. Any payload
// is read in time and memory proportional to its length.
func Unmarshal(payload []byte, message any) error {
	in, checked := message.(input)
	limit := MaxPayloadBytes
	if _, ok := message.(*Request); ok {
		limit = MaxRequestBytes
	}
	if checked && len(payload) > limit {
		return Errorf(InvalidRequest, "payload: must be at most %d bytes, not %d", limit, len(payload))
	}
	if text := trimJSON(payload); !checked && len(text) > 0 && text[0] == '{' {
		return json.Unmarshal(text, message)
	}
	doc := parse(payload)
	defer doc.free()
	switch {
	case doc.err != nil:
	case checked:
		in.read(doc.root())
	case EncodingOf(payload) == MessagePack:
		dec := msgpack.GetDecoder()
		defer msgpack.PutDecoder(dec)
		dec.Reset(bytes.NewReader(payload))
		dec.SetCustomStructTag("json")
		return dec.Decode(message)
	}
	if doc.err != nil {
		return doc.err
	}
	return nil
}

// ToJSON rewrites a payload of either encoding as one line of JSON with the
// same members. The result may be longer than the protocol's limits allow.
func ToJSON(payload []byte) ([]byte, error) {
	doc := parse(payload)
	defer doc.free()
	var text []byte
	if doc.err == nil {
		text = doc.root().appendJSON(nil)
	}
	if doc.err != nil {
		return nil, doc.err
	}
	return text, nil
}
