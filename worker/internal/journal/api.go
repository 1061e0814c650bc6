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

// pace says how long a question may be unanswered before it is put again, by what
// factor that wait grows, and when to give up.
type pace struct {
	first   time.Duration
	growth  int
	timeout time.Duration
}

var (
	// brief is for small answers, which should come at once when an election ends.
	brief = pace{first: askAgain, growth: 1, timeout: CallTimeout}
	// bulky is for answers of up to a whole message. On a slow link each needless
	// repeat delays the next answer, and asking as often as brief does would fill the link.
	bulky = pace{first: time.Second, growth: 2, timeout: 15 * time.Second}
)

// ask takes the first answer to a question that changes nothing. One that is
// put during an election is never answered, and one to a slow server is answered
// late, so ask repeats it without giving up on the earlier tries.
func (j *Journal) ask(ctx context.Context, p pace, subject string, question []byte) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	type answer struct {
		msg *nats.Msg
		err error
	}
	first := make(chan answer, 1)
	for wait := p.first; ; wait *= time.Duration(p.growth) {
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
		case <-time.After(wait):
		}
	}
}

// apiSubject is the subject of one of JetStream's operations on a stream.
func (j *Journal) apiSubject(operation, stream string) string {
	if j.options.Domain != "" {
		return "$JS." + j.options.Domain + ".API." + operation + "." + stream
	}
	return jetstream.DefaultAPIPrefix + operation + "." + stream
}

// call asks the JetStream API. The library's own methods decode
// the whole of a stream's configuration, which costs more than the round trip
// that every request waits for, and parse headers that we must not depend on.
func (j *Journal) call(ctx context.Context, p pace, operation, stream string, request []byte, response any) error {
	msg, err := j.ask(ctx, p, j.apiSubject(operation, stream), request)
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
