package service

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/journal"
)

// Requests travel to the decider on its own subject, many in one message, and
// their answers come back likewise. A message is a row of items:
//
//	a request   its task's ArrivedAfter, its id, and its payload as the caller sent it
//	an answer   the request's ticket, and the payload for the caller; or, for an error, "" and that payload
//
// The reply subject of a message of requests ends in their first and last tickets.
// A release that changes any of this must take another core.DeciderPrefix.

// forwardBytes is the size at which a message is cut, unless its first item is larger.
const forwardBytes = 256 << 10

func (s *Service) forwardSubject(worker string) string {
	return string(s.prefix) + ".journal.forward." + worker
}

// answersPrefix begins the subjects on which a worker takes the decider's answers.
func (s *Service) answersPrefix(worker string) string {
	return journal.InboxPrefix(s.prefix) + "." + worker + "."
}

func (s *Service) messageRoom() int { return int(min(forwardBytes, s.nc.MaxPayload())) }

func appendField[T string | []byte](message []byte, field T) []byte {
	return append(binary.AppendUvarint(message, uint64(len(field))), field...)
}

// cutField returns a nil rest if the message does not begin with a whole field.
func cutField(message []byte) (field, rest []byte) {
	size, n := binary.Uvarint(message)
	if n <= 0 || size > uint64(len(message)-n) {
		return nil, nil
	}
	end := n + int(size)
	return message[n:end:end], message[end:]
}

// tickets reads the end of a reply subject.
func tickets(subject string) (first, last uint64, ok bool) {
	_, err := fmt.Sscanf(subject[strings.LastIndexByte(subject, '.')+1:], "%d-%d", &first, &last)
	return first, last, err == nil
}

// Forward implements core.Relay.
func (ss *session) Forward(decider string, first uint64, tasks []*core.Task) {
	ss.Metrics.Forwarded.Add(float64(len(tasks)))
	room := ss.messageRoom()
	for len(tasks) > 0 {
		var message []byte
		n := 0
		for ; n < len(tasks); n++ {
			longer := binary.BigEndian.AppendUint64(message, tasks[n].ArrivedAfter)
			longer = appendField(longer, tasks[n].Job.Request.RequestID)
			longer = appendField(longer, tasks[n].Payload)
			if n > 0 && len(longer) > room {
				break
			}
			message = longer
		}
		from, to := first, first+uint64(n)-1
		if ss.nc.PublishRequest(ss.forwardSubject(decider), fmt.Sprint(ss.answersPrefix(ss.core.ID), from, "-", to), message) != nil {
			ss.helpers.Go(func() { ss.post(func() { ss.core.Undelivered(from, to) }) })
		}
		tasks, first = tasks[n:], to+1
	}
}

// forwardingDenied takes back what the server would not carry. Without that, each request would wait for the decider in vain.
func (s *Service) forwardingDenied() {
	if ss := s.current.Load(); ss != nil {
		go ss.post(func() { ss.core.Undelivered(0, math.MaxUint64) })
	}
}

// receiveAnswers hands the decider's answers to the core.
func (ss *session) receiveAnswers(msg *nats.Msg) {
	if len(msg.Data) == 0 {
		// The server says so when nobody listens on the decider's subject.
		if first, last, ok := tickets(msg.Subject); ok && msg.Header.Get("Status") == "503" {
			ss.post(func() { ss.core.Undelivered(first, last) })
		}
		return
	}
	ss.post(func() {
		for rest := msg.Data; len(rest) >= 8; {
			ticket := binary.BigEndian.Uint64(rest)
			var payload []byte
			payload, rest = cutField(rest[8:])
			if len(payload) > 0 {
				ss.core.Relayed(ticket, encoded(payload))
				continue
			}
			// An error is read, because the core, the metrics and the reply's headers all depend on it.
			failure := new(messages.Reply)
			payload, rest = cutField(rest)
			if messages.Unmarshal(payload, failure) == nil && failure.Error != nil {
				ss.core.Relayed(ticket, failure)
			}
		}
	})
}

// receiveForwarded submits another worker's requests as this one's own.
func (s *Service) receiveForwarded(msg *nats.Msg) {
	first, _, ok := tickets(msg.Reply)
	var tasks []*core.Task
	var ids []string
	for rest := msg.Data; ok && len(rest) >= 8; {
		arrivedAfter := binary.BigEndian.Uint64(rest)
		var id, payload []byte
		id, rest = cutField(rest[8:])
		payload, rest = cutField(rest)
		ok = rest != nil
		ids = append(ids, string(id))
		tasks = append(tasks, &core.Task{Encoding: messages.EncodingOf(payload), Payload: payload, Forwarded: true, ArrivedAfter: arrivedAfter})
	}
	if !ok || !strings.HasPrefix(msg.Reply, journal.InboxPrefix(s.prefix)+"."+core.DeciderPrefix) {
		s.complain(slog.LevelWarn, "ignored a forwarded message that no worker sent", "reply", msg.Reply)
		return
	}
	answers := &answers{Service: s, to: msg.Reply, awaited: len(tasks)}
	for i, t := range tasks {
		s.admit(messages.MethodSelectDestinations, ids[i], t, func(reply any) { answers.add(first+uint64(i), t.Encoding, reply) })
	}
}

// answers collects the replies to one message of requests, and sends them once all are there.
type answers struct {
	*Service
	to string

	mu      sync.Mutex
	awaited int
	message []byte
}

func (a *answers) add(ticket uint64, encoding messages.Encoding, reply any) {
	payload, _ := encoding.Marshal(reply) // without a payload the answer is ignored, and the forwarder decides by itself
	a.mu.Lock()
	defer a.mu.Unlock()
	const framing = 16
	if len(a.message) > 0 && len(a.message)+framing+len(payload) > a.messageRoom() {
		a.send()
	}
	a.message = binary.BigEndian.AppendUint64(a.message, ticket)
	if failureOf(reply) != nil || len(payload) == 0 {
		a.message = appendField(a.message, "")
	}
	a.message = appendField(a.message, payload)
	a.awaited--
	if a.awaited == 0 {
		a.send()
	}
}

func (a *answers) send() {
	_ = a.nc.Publish(a.to, a.message) // a forwarder that gets no answer decides by itself
	a.message = a.message[:0]
}
