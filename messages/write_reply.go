package messages

import (
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// plain says whether a reply is a placement with no hardware, explanation or warning.
func (r *Reply) plain() bool {
	return r != nil && r.RequestID != "" && len(r.Selections) > 0 && r.Error == nil && r.Explanation == nil && len(r.Warnings) == 0 &&
		!slices.ContainsFunc(r.Selections, func(s Selection) bool { return s.Alternates == nil || s.NUMA != nil || len(s.PCI) > 0 })
}

// writePlain writes what reflection would, which took an eighth of a busy worker's loop.
// The encoder must write to memory, where nothing fails.
func (r *Reply) writePlain(enc *msgpack.Encoder) {
	texts := func(texts ...string) {
		for _, text := range texts {
			_ = enc.EncodeString(text)
		}
	}
	_ = enc.EncodeMapLen(2)
	texts("request_id", r.RequestID, "selections")
	_ = enc.EncodeArrayLen(len(r.Selections))
	for _, s := range r.Selections {
		_ = enc.EncodeMapLen(5)
		texts("instance_uuid", s.InstanceUUID, "host", s.Host, "node", s.Node, "weight")
		_ = enc.EncodeFloat64(s.Weight)
		texts("alternates")
		_ = enc.EncodeArrayLen(len(s.Alternates))
		for _, alternate := range s.Alternates {
			_ = enc.EncodeMapLen(2)
			texts("host", alternate.Host, "node", alternate.Node)
		}
	}
}
