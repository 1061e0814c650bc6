package journal

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
)

// call makes a request of the JetStream API. The library's own methods decode
// the whole of a stream's configuration, which costs more than the round trip
// that every request waits for, and parse headers that we must not depend on.
func (j *Journal) call(ctx context.Context, operation string, request []byte, response any) error {
	msg, err := j.nc.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+operation, request)
	if err != nil {
		return fmt.Errorf("JetStream does not answer: %w", err)
	}
	var result struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(msg.Data, &result); err != nil {
		return err
	}
	switch {
	case result.Error == nil:
		return json.Unmarshal(msg.Data, response)
	case result.Error.ErrorCode == jetstream.JSErrCodeStreamNotFound:
		return fmt.Errorf("%w: the stream %s does not exist", ErrNotFound, j.name)
	default:
		return result.Error
	}
}
