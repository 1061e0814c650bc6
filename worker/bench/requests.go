package bench

import (
	"bytes"

	"github.com/nats-io/nuid"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/workload"
)

const (
	// maxPrepared requests are encoded ahead. A longer run repeats them under new ids.
	maxPrepared = 50_000
	// serialDigits end each request id and instance id.
	serialDigits = 12
)

// requests hands out a workload's requests without encoding any during a run.
type requests struct {
	workload.Workload
	prepared []prepared
}

type prepared struct {
	payload []byte
	// The ends of the two ids in the payload.
	requestEnd, instanceEnd int
}

func prepare(w workload.Workload, count int) (*requests, error) {
	r := &requests{w, make([]prepared, min(count, maxPrepared))}
	id := "bench-" + nuid.Next() + "-000000000000"
	for n := range r.prepared {
		request := w.Request(n)
		request.RequestID = id
		payload, err := messages.MessagePack.Marshal(request)
		if err != nil {
			return nil, err
		}
		end := func(text string) int { return bytes.Index(payload, []byte(text)) + len(text) }
		r.prepared[n] = prepared{payload, end(id), end(w.Instance(n))}
	}
	return r, nil
}

// payload is the nth request, and is good until as many more as were prepared have been asked for.
func (r *requests) payload(n int) []byte {
	p := r.prepared[n%len(r.prepared)]
	for i := 1; i <= serialDigits; i, n = i+1, n/10 {
		digit := byte('0' + n%10)
		p.payload[p.requestEnd-i], p.payload[p.instanceEnd-i] = digit, digit
	}
	return p.payload
}

// request is what payload encodes, but for the request id.
func (r *requests) request(n int) *messages.Request {
	request := r.Request(n % len(r.prepared))
	request.InstanceUUIDs[0] = r.Instance(n)
	return request
}
