package service

import (
	"cmp"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/pauses"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// maxQueuedBytes bounds the payloads held, and is enough for 1,024 requests of the largest size.
const maxQueuedBytes = 1024 * messages.MaxRequestBytes

// receiveRPC runs in its subscription's goroutine, and never waits.
func (s *Service) receiveRPC(method messages.Method, replyTo, changeID string, payload []byte) {
	if s.forbidden(replyTo) {
		return
	}
	arrived := time.Now()
	t := &core.Task{Encoding: messages.EncodingOf(payload), Payload: payload, ChangeID: changeID, ArrivedAfter: s.pauseDetector.ArrivedAfter(arrived)}
	s.admit(method, "", t, func(message any) {
		err := s.reply(replyTo, t.Encoding, message)
		s.Metrics.Answered(method, t.Job != nil && t.Job.Request.DryRun, err, time.Since(arrived))
	})
}

// admit decodes a task's payload and queues it for the loop, or answers it at
// once. requestID, if set, is what another worker has named a request that has no id.
func (s *Service) admit(method messages.Method, requestID string, t *core.Task, reply func(any)) {
	now, size := time.Now(), int64(len(t.Payload))
	t.Deadline = now.Add(taskPatience)
	t.Reply = func(message any) {
		s.queued.Add(-1)
		s.queuedBytes.Add(-size)
		reply(message)
	}
	queued, bytes := s.queued.Add(1), s.queuedBytes.Add(size)
	if s.pauseDetector.Stale(now) {
		t.Fail(pauses.ErrStale)
		return
	}
	switch invalid := decode(method, requestID, t); {
	case invalid != nil:
		t.Reply(invalid)
	case queued > s.queueLength || bytes > maxQueuedBytes:
		t.Fail(messages.Errorf(messages.Unavailable, "the worker is overloaded, with %d requests queued; nothing changed, so retry later", queued-1))
	default:
		s.tasks <- t
	}
}

// decode fills in a task, or returns the reply to a payload that is not valid.
func decode(method messages.Method, requestID string, t *core.Task) *messages.Reply {
	message, change := method.NewPayload()
	request, isRequest := message.(*messages.Request)
	if err := messages.Unmarshal(t.Payload, message); err != nil {
		invalid := new(messages.Reply)
		invalid.Error, _ = errors.AsType[*messages.Error](err)
		if isRequest {
			invalid.RequestID = request.RequestID
		}
		return invalid
	}
	switch {
	case isRequest:
		request.RequestID = cmp.Or(request.RequestID, requestID)
		if request.RequestID == "" {
			request.RequestID = "req-" + nuid.Next()
		}
		t.Job = scheduler.NewJob(request)
	case change && (len(t.ChangeID) > messages.MaxNameBytes || !utf8.ValidString(t.ChangeID)):
		return &messages.Reply{Error: messages.Errorf(messages.InvalidRequest, "%s: must be UTF-8 of at most %d bytes", messages.ChangeIDHeader, messages.MaxNameBytes)}
	case change:
		t.Op = message
	case method == messages.MethodHosts:
		t.List = (*core.HostsQuery)(message.(*messages.Query))
	case method == messages.MethodClaims:
		t.List = (*core.ClaimsQuery)(message.(*messages.Query))
	default:
		t.List = message
	}
	return nil
}

func (s *Service) receiveHeartbeat(msg *nats.Msg) {
	host := strings.TrimPrefix(msg.Subject, s.prefix.Heartbeat(""))
	now := time.Now()
	t := &core.Task{Op: &messages.Heartbeat{Host: host}, Deadline: now.Add(taskPatience)}
	encoding, acknowledge := messages.EncodingOf(msg.Data), msg.Reply != "" && !s.forbidden(msg.Reply)
	err := messages.CheckHeartbeat(host, msg.Data)
	if err != nil {
		dropped := state.Dropped(host, err)
		s.Metrics.DroppedHeartbeats.Inc()
		s.Log.Warn("dropped a heartbeat", "host", dropped.Host, "cause", dropped.Cause)
		dropped.Cause = "heartbeat: " + dropped.Cause
		t.Op = dropped
	}
	if acknowledge {
		t.Reply = func(message any) {
			if invalid, ok := errors.AsType[*messages.Error](err); ok {
				message = &messages.Reply{Error: invalid}
			}
			_ = s.reply(msg.Reply, encoding, message)
		}
	}
	// An old heartbeat would bring up a host that has since died.
	if s.pauseDetector.Stale(now) {
		s.Metrics.DroppedHeartbeats.Inc()
		t.Fail(pauses.ErrStale)
		return
	}
	select {
	case s.events <- t:
	default:
		s.Metrics.DroppedHeartbeats.Inc()
		t.Fail(messages.Errorf(messages.Unavailable, "the worker is overloaded"))
	}
}
