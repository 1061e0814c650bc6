package client

import (
	"errors"
	"fmt"

	"github.com/novasched/novasched/messages"
)

// The protocol's error codes, for errors.Is. From an error that matches one,
// errors.As gets the *messages.Error with the details.
var (
	// ErrInvalidRequest: a field is wrong, and nothing changed.
	ErrInvalidRequest = errors.New("invalid request")
	// ErrNoValidHost: an instance found no host, and nothing was claimed.
	ErrNoValidHost = errors.New("no valid host")
	// ErrSuperseded: a repeat of a request whose claims were since replaced or ended.
	ErrSuperseded = errors.New("superseded")
	// ErrUnavailable: no attempt got a final answer, so the outcome is unknown.
	// The error also matches its causes, such as nats.ErrNoResponders,
	// nats.ErrTimeout or the context's error.
	ErrUnavailable = errors.New("unavailable")
)

var sentinels = map[messages.Code]error{
	messages.InvalidRequest: ErrInvalidRequest,
	messages.NoValidHost:    ErrNoValidHost,
	messages.Superseded:     ErrSuperseded,
	messages.Unavailable:    ErrUnavailable,
}

type codedError struct {
	details *messages.Error
	cause   error // nil when the error is a worker's reply
}

func (e codedError) Error() string        { return e.details.Error() }
func (e codedError) Is(target error) bool { return target == sentinels[e.details.Code] }

func (e codedError) Unwrap() []error {
	if e.cause == nil {
		return []error{e.details}
	}
	return []error{e.details, e.cause}
}

// coded gives a code to a failure on this side of the wire. It wraps as fmt.Errorf does.
func coded(code messages.Code, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return codedError{&messages.Error{Code: code, Message: cause.Error()}, cause}
}
