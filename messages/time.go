package messages

import (
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// Time is a time that is an RFC 3339 string in MessagePack too.
type Time struct {
	time.Time
}

// EncodeMsgpack implements msgpack.CustomEncoder.
func (t *Time) EncodeMsgpack(enc *msgpack.Encoder) error {
	return enc.EncodeString(t.Format(time.RFC3339Nano))
}

// DecodeMsgpack implements msgpack.CustomDecoder.
func (t *Time) DecodeMsgpack(dec *msgpack.Decoder) (err error) {
	t.Time, err = dec.DecodeTime()
	return err
}
