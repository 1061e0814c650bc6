package messages

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// AppendJSON appends the event as it is published. It gives what reflection would, but
// faster, which matters because a busy worker publishes two events for each placement.
func (e *Event) AppendJSON(out []byte) []byte {
	out = append(out, `{"kind":"`...)
	out = append(out, e.Kind...)
	out = append(out, `","seq":`...)
	out = strconv.AppendUint(out, e.Seq, 10)
	out = append(out, `,"time":"`...)
	out = e.Time.AppendFormat(out, time.RFC3339Nano)
	out = append(out, '"')
	out = appendText(out, `,"request_id":`, e.RequestID)
	out = appendText(out, `,"instance_uuid":`, e.InstanceUUID)
	out = appendText(out, `,"name":`, e.Name)
	out = appendText(out, `,"host":`, e.Host)
	out = appendText(out, `,"node":`, e.Node)
	out = appendText(out, `,"project_id":`, e.ProjectID)
	out = appendText(out, `,"flavor":`, e.Flavor)
	out = appendCount(out, `,"vcpus":`, e.VCPUs)
	out = appendCount(out, `,"memory_mb":`, e.MemoryMB)
	out = appendText(out, `,"reservation":`, e.Reservation)
	out = appendCount(out, `,"short":`, e.Short)
	out = appendText(out, `,"filter":`, e.Filter)
	out = appendText(out, `,"reason":`, e.Reason)
	return append(out, '}')
}

// appendText appends a member, unless its text is empty.
func appendText(out []byte, label, text string) []byte {
	if text == "" {
		return out
	}
	out, _ = jsontext.AppendQuote(append(out, label...), text) // bad UTF-8 is replaced, and the text is still written
	return out
}

// appendCount appends a member, unless it is 0.
func appendCount(out []byte, label string, count int64) []byte {
	if count == 0 {
		return out
	}
	return strconv.AppendInt(append(out, label...), count, 10)
}
