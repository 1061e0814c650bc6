package messages

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Code classifies an error reply.
type Code string

// The error codes.
const (
	// InvalidRequest: the message names the field and what it must be. Nothing changed.
	InvalidRequest Code = "InvalidRequest"
	// NoValidHost: an instance found no host. Nothing was claimed.
	NoValidHost Code = "NoValidHost"
	// Superseded: a repeat of a request whose claims were since replaced or ended.
	Superseded Code = "Superseded"
	// Unavailable: the outcome may be unknown. Retry with the same request id.
	Unavailable Code = "Unavailable"
)

// Status is the value of the Nats-Service-Error-Code header.
func (c Code) Status() int {
	switch c {
	case InvalidRequest:
		return 400
	case NoValidHost:
		return 409
	case Superseded:
		return 410
	default:
		return 503
	}
}

// Error is the error member of a reply.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Filters, with NoValidHost, lists the filters that ran, up to the one that left no host.
	Filters []FilterCount `json:"filters,omitempty"`
	// Cause is set if Filters end with the zone, a trait or a switch, though some nodes pass that. It counts
	// again with those first, as Nova has Placement do, and so ends with the filter that is really to blame.
	Cause []FilterCount `json:"cause,omitempty"`
}

// Counts returns the counts that explain a refusal: Cause if there is one, and otherwise Filters.
func (e *Error) Counts() []FilterCount {
	if len(e.Cause) > 0 {
		return e.Cause
	}
	return e.Filters
}

// Blamed names the filter that left no node, or is "" if there was no node to begin with.
func (e *Error) Blamed() string {
	counts := e.Counts()
	if len(counts) == 0 || counts[len(counts)-1].Start == 0 {
		return ""
	}
	return counts[len(counts)-1].Name
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Nearest returns the known name that is most like name, or "" if none is known.
func Nearest(name string, known []string) string {
	name = strings.ToLower(name[:min(len(name), MaxNameBytes)])
	best, least := "", 0
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		distance := 2 * levenshtein.ComputeDistance(name, lower)
		if len(name) >= 3 && strings.Contains(lower, name) {
			// "zone" means availability_zone, though it is fewer edits from other names.
			distance = min(distance, 3)
		}
		if best == "" || distance < least {
			best, least = candidate, distance
		}
	}
	return best
}
