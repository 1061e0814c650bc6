// Package replies holds what a worker and a router do alike when they answer a message.
package replies

import (
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/novasched/novasched/messages"
)

// ownSubjects follow a deployment's prefix in every subject on which it acts or announces something.
var ownSubjects = []string{".compute.", ".scheduler.", ".journal.", ".events.", ".refusals.", ".router."}

// Forbidden says whether a reply to this subject would let a caller publish, with
// the answerer's permissions, to the server's API or to a subject of the deployment.
func Forbidden(prefix messages.Prefix, subject string) bool {
	if strings.HasPrefix(subject, "$") {
		return true
	}
	rest, ours := strings.CutPrefix(subject, string(prefix))
	// A companion in a worker's process, such as the OpenStack bridge, has only the worker's role, and takes its replies here.
	if !ours || strings.HasPrefix(rest, ".journal.inbox.companion.") {
		return false
	}
	for _, own := range ownSubjects {
		if strings.HasPrefix(rest, own) {
			return true
		}
	}
	return false
}

// ErrorHeader returns the headers of a reply that holds this error.
func ErrorHeader(failure *messages.Error) nats.Header {
	return nats.Header{
		micro.ErrorHeader:     {headerText(failure.Message)},
		micro.ErrorCodeHeader: {strconv.Itoa(failure.Code.Status())},
	}
}

// headerText keeps users' text within one short line of printable ASCII.
func headerText(text string) string {
	const most = 400
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text[:min(len(text), most)])
}
