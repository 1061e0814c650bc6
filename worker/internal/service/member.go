package service

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/roster"
)

// pendingBytes is how much a subscription may hold before its handler sees it.
// nats.go drops what exceeds that without a reply, and its default is only 64 MiB.
// A handler that falls behind refuses without decoding, and so catches up.
const pendingBytes = 4 * maxQueuedBytes

var release = regexp.MustCompile(`^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)`)

// join enters the queue group, and takes the requests that other workers forward to the session of that ID.
func (s *Service) join(id string) error {
	s.membership.Lock()
	defer s.membership.Unlock()
	if s.member != nil {
		return nil
	}
	member, err := s.announce(id, false)
	if err != nil {
		return err
	}
	s.member = member
	s.heartbeats, err = s.nc.QueueSubscribe(s.prefix.Heartbeat(">"), messages.QueueGroup, s.receiveHeartbeat)
	if err != nil {
		return err
	}
	s.forwarded, err = s.nc.Subscribe(s.forwardSubject(id), s.receiveForwarded)
	if err != nil {
		return err
	}
	if err := s.forwarded.SetPendingLimits(nats.DefaultSubPendingMsgsLimit, pendingBytes); err != nil {
		return err
	}
	if err := s.addRPCs(member, false); err != nil {
		return err
	}
	_ = s.nc.FlushTimeout(time.Second) // if NATS is away, the subscriptions are sent when it is back
	s.setTrouble(nil)
	s.startedOnce.Do(func() { close(s.started) })
	return nil
}

// changeRPCs has a member yield, or stop yielding. NATS's service API cannot take an RPC away, so the worker
// is announced anew. It listens under the new announcement before it ends the old one.
func (s *Service) changeRPCs(id string, yielding bool) error {
	s.membership.Lock()
	defer s.membership.Unlock()
	if s.member == nil {
		return nil
	}
	next, err := s.announce(id, false)
	if err != nil {
		return err
	}
	defer s.member.Stop() //nolint:errcheck // it fails only with the connection, which ends it too
	s.member = next
	return s.addRPCs(next, yielding)
}

func (s *Service) addRPCs(member micro.Service, yielding bool) error {
	for _, method := range messages.Methods() {
		if yielding && isYielded(method) {
			continue
		}
		handler := micro.HandlerFunc(func(r micro.Request) {
			s.receiveRPC(method, r.Reply(), r.Headers().Get(messages.ChangeIDHeader), r.Data())
		})
		err := member.AddEndpoint(string(method), handler,
			micro.WithEndpointSubject(s.prefix.RPC(method)), micro.WithEndpointPendingLimits(nats.DefaultSubPendingMsgsLimit, pendingBytes))
		if err != nil {
			return err
		}
	}
	return nil
}

// announce makes the worker known to NATS's service discovery, as yet with no RPC.
func (s *Service) announce(id string, standby bool) (micro.Service, error) {
	hostname, _ := os.Hostname() // without it, the worker is still known by its id
	self := roster.Worker{ID: id, Hostname: hostname, Format: state.NewestFormat, Standby: standby}
	return micro.AddService(s.nc, micro.Config{
		Name: roster.ServiceName, Description: "Nova's filter scheduler", QueueGroup: messages.QueueGroup,
		Version:  cmp.Or(release.FindString(strings.TrimPrefix(s.Version, "v")), "0.0.0"),
		Metadata: self.Metadata(s.prefix),
	})
}

// leave quits the queue group. What was already sent to this worker still arrives.
func (s *Service) leave(why error) {
	s.membership.Lock()
	defer s.membership.Unlock()
	s.setTrouble(cmp.Or(why, errors.New("it is stopping")))
	if s.member != nil {
		// These fail only with the connection, which ends the subscriptions too.
		_ = s.member.Stop()
		_ = s.heartbeats.Drain()
		_ = s.forwarded.Drain()
		s.member = nil
	}
}

// newWorkerID names one session in the journal. Its random part has only letters and the digits from 2 to 7.
func (s *Service) newWorkerID() string {
	id := strings.ToLower(rand.Text()[:16])
	switch {
	case !s.Settings.Bool(options.SingleDecider):
		return id
	case s.Embeds:
		return core.PreferredPrefix + id
	default:
		return core.DeciderPrefix + id
	}
}
