package oslo

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// maxMessageBytes is far above the largest call, which is one for a server group with thousands of members.
const maxMessageBytes = 16 << 20

// Message is a call or a cast, with the few fields of its context that are no secret.
type Message struct {
	Method  string `json:"method"`
	Version string `json:"version"`
	// Args may hold passwords: decode the fields that are needed, and never print it.
	Args json.RawMessage `json:"args"`

	// ID and ReplyQueue are empty in a cast.
	ID         string `json:"_msg_id"`
	ReplyQueue string `json:"_reply_q"`
	UniqueID   string `json:"_unique_id"`
	// Timeout is how many seconds the caller waits for a reply or a heartbeat.
	Timeout float64 `json:"_timeout"`

	RequestID string `json:"_context_request_id"`
	UserID    string `json:"_context_user_id"`
	// Began is when the API took the request that led to this message.
	Began string `json:"_context_timestamp"`

	// Late says that the call waited in the queue for so long that its caller may have given up.
	Late bool `json:"-"`

	// text is the whole message, with its secrets.
	text string
}

type envelope struct {
	Version string `json:"oslo.version"`
	Message string `json:"oslo.message"`
}

// Decode reads the body of an AMQP message. With an error it returns the fields
// that it could read, which may be enough to tell the caller.
func Decode(body []byte) (*Message, error) {
	var outer envelope
	m := new(Message)
	if len(body) > maxMessageBytes {
		return m, fmt.Errorf("it is larger than %d MiB", maxMessageBytes>>20)
	}
	if json.Unmarshal(body, &outer) != nil || outer.Message == "" {
		return m, errors.New("it is not in oslo.messaging's envelope")
	}
	if err := json.Unmarshal([]byte(outer.Message), m); err != nil {
		return m, Malformed(err)
	}
	m.text = outer.Message
	if outer.Version != "2.0" {
		return m, fmt.Errorf("its envelope has the version %.16q, not 2.0", outer.Version)
	}
	return m, nil
}

// Malformed words an error of package json without the text that it quotes, which may be a secret.
func Malformed(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("its field %.200s has the wrong type", wrong.Field)
	}
	return errors.New("it is not the JSON that was expected")
}

// Encode puts a message in the envelope.
func Encode(message any) ([]byte, error) {
	inner, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Version: "2.0", Message: string(inner)})
}

// patience is how long the caller waits without a sign of life. The default is oslo.messaging's.
func (m *Message) patience() time.Duration {
	if m.Timeout < 1 || m.Timeout > 86400 {
		return time.Minute
	}
	return time.Duration(m.Timeout * float64(time.Second))
}

// overdue says whether the caller may have given up. A call has no time of
// sending, so this goes by the API's request, which came a little earlier.
func (m *Message) overdue(now time.Time) bool {
	began, err := time.Parse("2006-01-02T15:04:05.999999", m.Began)
	return err == nil && now.Sub(began) > m.patience()
}

// Failure is an exception that is raised in the caller.
type Failure struct {
	Class   string         `json:"class"`
	Module  string         `json:"module"`
	Message string         `json:"message"`
	Trace   []string       `json:"tb"`
	Args    []string       `json:"args"`
	Kwargs  map[string]any `json:"kwargs"`
}

// Fail returns a failure of the RPC layer. The caller does not know its module, and so raises a RemoteError.
func Fail(class, message string) *Failure {
	return &Failure{Class: class, Module: "novasched", Message: message, Trace: []string{}, Args: []string{message}, Kwargs: map[string]any{}}
}

// NoValidHost returns Nova's exception of that name. Its reason is shown to the server's owner.
func NoValidHost(reason string) *Failure {
	f := Fail("NoValidHost", "No valid host was found. "+reason)
	f.Module, f.Kwargs = "nova.exception", map[string]any{"reason": reason, "code": 500}
	return f
}

// reply answers a call. One that is not Ending is a heartbeat.
type reply struct {
	ID       string `json:"_msg_id"`
	UniqueID string `json:"_unique_id"`
	Result   any    `json:"result"`
	// Failure is the JSON text of a Failure.
	Failure *string `json:"failure"`
	Ending  bool    `json:"ending"`
}

func (m *Message) reply(result any, failure *Failure, ending bool) reply {
	r := reply{ID: m.ID, UniqueID: rand.Text(), Result: result, Ending: ending}
	if failure != nil {
		text, _ := json.Marshal(failure) // it holds only strings and numbers
		r.Result, r.Failure = nil, new(string(text))
	}
	return r
}
