package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// CallTimeout bounds one call.
	CallTimeout = 2 * time.Second
	// askAgain is how long a question may be unanswered before it is put again.
	askAgain = 150 * time.Millisecond
)

// ask takes the first answer to a question that changes nothing. One that is
// put during an election is never answered, and one to a slow server is answered
// late, so ask repeats it without giving up on the earlier tries.
func (j *Journal) ask(ctx context.Context, subject string, question []byte) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	type answer struct {
		msg *nats.Msg
		err error
	}
	first := make(chan answer, 1)
	again := time.NewTicker(askAgain)
	defer again.Stop()
	for {
		go func() {
			msg, err := j.nc.RequestWithContext(ctx, subject, question)
			select {
			case first <- answer{msg, err}:
			default:
			}
		}()
		select {
		case a := <-first:
			return a.msg, a.err
		case <-again.C:
		}
	}
}

// call asks the JetStream API. The library's own methods decode
// the whole of a stream's configuration, which costs more than the round trip
// that every request waits for, and parse headers that we must not depend on.
func (j *Journal) call(ctx context.Context, operation, stream string, request []byte, response any) error {
	msg, err := j.ask(ctx, jetstream.DefaultAPIPrefix+operation+"."+stream, request)
	if errors.Is(err, nats.ErrReconnectBufExceeded) {
		return nats.ErrConnectionReconnecting
	}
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
		return fmt.Errorf("%w: the stream %s does not exist", ErrNotFound, stream)
	default:
		return result.Error
	}
}
