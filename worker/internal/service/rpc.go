package service

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/nats-io/nuid"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// maxQueuedBytes bounds the payloads held, and is enough for 1,024 requests of the largest size.
const maxQueuedBytes = 1024 * messages.MaxRequestBytes

var release = regexp.MustCompile(`^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)`)

// join enters the queue group.
func (s *Service) join() error {
	s.membership.Lock()
	defer s.membership.Unlock()
	member, err := micro.AddService(s.nc, micro.Config{
		Name: "novasched", Description: "Nova's filter scheduler", QueueGroup: messages.QueueGroup,
		Version:  cmp.Or(release.FindString(strings.TrimPrefix(s.Version, "v")), "0.0.0"),
		Metadata: s.metadata(),
	})
	if err != nil {
		return err
	}
	s.member = member
	if s.heartbeats, err = s.nc.QueueSubscribe(s.prefix.Heartbeat(">"), messages.QueueGroup, s.receiveHeartbeat); err != nil {
		return err
	}
	for _, method := range messages.Methods() {
		handler := micro.HandlerFunc(func(r micro.Request) {
			s.receiveRPC(method, r.Reply(), r.Headers().Get(messages.ChangeIDHeader), r.Data())
		})
		if err := member.AddEndpoint(string(method), handler, micro.WithEndpointSubject(s.prefix.RPC(method))); err != nil {
			return err
		}
	}
	_ = s.nc.FlushTimeout(time.Second) // if NATS is away, the subscriptions are sent when it is back
	s.setTrouble(nil)
	s.startedOnce.Do(func() { close(s.started) })
	return nil
}

// metadata tells novasched journal which worker this is, and the newest stored format that it reads.
func (s *Service) metadata() map[string]string {
	hostname, _ := os.Hostname() // without it, the worker is still known by its id
	return map[string]string{"subject_prefix": string(s.prefix), "format": strconv.Itoa(state.NewestFormat), "hostname": hostname}
}

// leave quits the queue group. What was already sent to this worker still arrives.
func (s *Service) leave(why error) {
	s.membership.Lock()
	defer s.membership.Unlock()
	s.setTrouble(cmp.Or(why, errors.New("it is stopping")))
	if s.member != nil {
		// These fail only with the connection, which ends the subscriptions too.
		_, _ = s.member.Stop(), s.heartbeats.Drain()
		s.member = nil
	}
}

// receiveRPC runs in its subscription's goroutine, and never waits.
func (s *Service) receiveRPC(method messages.Method, replyTo, changeID string, payload []byte) {
	if s.forbidden(replyTo) {
		return
	}
	t := &core.Task{Encoding: messages.EncodingOf(payload), Payload: payload, ChangeID: changeID}
	arrived, size := time.Now(), int64(len(payload))
	t.Reply = func(message any) {
		s.queued.Add(-1)
		s.queuedBytes.Add(-size)
		err := s.reply(replyTo, t.Encoding, message)
		s.Metrics.Answered(method, t.Job != nil && t.Job.Request.DryRun, err, time.Since(arrived))
	}
	queued, bytes := s.queued.Add(1), s.queuedBytes.Add(size)
	switch invalid := decode(method, t); {
	case invalid != nil:
		t.Reply(invalid)
	case queued > s.queueLength || bytes > maxQueuedBytes:
		t.Fail(messages.Errorf(messages.Unavailable, "the worker is overloaded, with %d requests queued; nothing changed, so retry later", queued-1))
	default:
		s.tasks <- t
	}
}

// decode fills in a task, or returns the reply to a payload that is not valid.
func decode(method messages.Method, t *core.Task) *messages.Reply {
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
	t := &core.Task{Op: &messages.Heartbeat{Host: host}}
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
	select {
	case s.events <- t:
	default:
		s.Metrics.DroppedHeartbeats.Inc()
		t.Fail(messages.Errorf(messages.Unavailable, "the worker is overloaded"))
	}
}

// newWorkerID names one session in the journal.
func newWorkerID() string { return strings.ToLower(rand.Text()[:16]) }
