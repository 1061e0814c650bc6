package oslo

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// maxCalls is how many calls are worked on at once. Further ones wait in the broker.
	maxCalls = 256
	// remembered is how many message ids are kept, to notice a message that its sender published twice.
	remembered = 1024
	// lastWork is how long the calls in progress may go on once the server is told to stop.
	lastWork = 10 * time.Second
	// ableEvery is how often the server asks whether it is still, or again, able to answer.
	ableEvery = 100 * time.Millisecond
)

// A Handler answers a call with a result or a failure. Its caller gets heartbeats meanwhile.
type Handler func(ctx context.Context, call *Message) (result any, failure *Failure)

// HandBack is the failure of a handler that has done nothing about its call, and leaves it to another server.
var HandBack = new(Failure)

// Server answers the calls of one topic. Several may share the topic's queue.
type Server struct {
	Broker *Broker
	Topic  string
	Handle Handler
	// Able says why no call can be answered now, or returns nil. The server takes calls only while it returns nil.
	Able func() error
	Log  *slog.Logger
	// Malformed is told of each message that never reached Handle.
	Malformed func()

	// sender belongs to the newest connection, so that a reply outlives the connection that its call came on.
	sender atomic.Pointer[sender]
	slots  chan struct{}
	calls  sync.WaitGroup
	// mu guards seen, which holds the newest message ids.
	mu   sync.Mutex
	seen []string
}

// Run serves until the context ends, and then answers the calls that it has taken.
func (s *Server) Run(ctx context.Context) error {
	s.slots = make(chan struct{}, maxCalls)
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer s.calls.Wait()
	defer abandon()
	return s.Broker.keep(ctx, s.Log, func(conn *amqp.Connection, begun func()) error {
		err := s.consume(ctx, work, conn, begun)
		if ctx.Err() != nil {
			defer time.AfterFunc(lastWork, abandon).Stop()
			s.calls.Wait()
		}
		return err
	})
}

// consume takes calls until ctx ends or the connection fails. They are handled under the context work.
func (s *Server) consume(ctx, work context.Context, conn *amqp.Connection, begun func()) error {
	if _, err := s.Broker.declare(conn, s.Topic); err != nil {
		return err
	}
	if err := s.Broker.keepFanout(conn, s.Topic); err != nil {
		s.Log.Warn("cannot keep the exchange for Nova's casts; a change to an aggregate may fail once after nova-scheduler has stopped", "cause", err)
	}
	out, err := newSender(conn)
	if err != nil {
		return err
	}
	s.sender.Store(out)
	for ctx.Err() == nil {
		if err := s.waitUntilAble(ctx, out); err != nil {
			return err
		}
		if err := s.takeCalls(ctx, work, conn, begun); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) waitUntilAble(ctx context.Context, out *sender) error {
	for logged := false; ; logged = true {
		cause := s.Able()
		if cause == nil {
			return nil
		}
		s.Broker.setTrouble(cause)
		if !logged {
			s.Log.Warn("leaving Nova's calls to other schedulers", "cause", cause)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-out.closed:
			return errLost
		case <-time.After(ableEvery):
		}
	}
}

// takeCalls returns nil when ctx ends, or when the server is no longer able to answer.
func (s *Server) takeCalls(ctx, work context.Context, conn *amqp.Connection, begun func()) error {
	backlog, err := s.Broker.declare(conn, s.Topic)
	if err != nil {
		return err
	}
	ch, deliveries, err := s.Broker.listen(conn, func(*amqp.Channel) (string, error) { return s.Topic, nil }, s.Topic)
	if err != nil {
		return err
	}
	defer func() { _ = ch.Close() }() // the broker hands what we have not acknowledged to another consumer
	begun()
	s.Log.Info("answering Nova's calls", "broker", s.Broker.String(), "queue", s.Topic)
	for checks := time.Tick(ableEvery); s.Able() == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-checks:
		case <-s.sender.Load().closed:
			return errLost
		case delivery, open := <-deliveries:
			if !open {
				return errLost
			}
			waited := backlog > 0 || delivery.Redelivered || len(s.slots) == maxCalls
			backlog--
			select {
			case s.slots <- struct{}{}:
			case <-ctx.Done():
				return nil
			}
			// A call that was delivered again would find its own allocation, so it is acknowledged before any work.
			if err := delivery.Ack(false); err != nil {
				<-s.slots
				return err
			}
			s.take(work, delivery.Body, waited)
		}
	}
	return nil
}

var errLost = errors.New("the connection was lost")

// listen binds the queue that declare names to the exchange, and consumes from it.
func (b *Broker) listen(conn *amqp.Connection, declare func(*amqp.Channel) (string, error), keys ...string) (*amqp.Channel, <-chan amqp.Delivery, error) {
	ch, err := conn.Channel()
	if err != nil {
		return nil, nil, err
	}
	queue, err := declare(ch)
	for _, key := range keys {
		if err == nil {
			err = ch.QueueBind(queue, key, b.exchange, false, nil)
		}
	}
	if err == nil {
		err = ch.Qos(32, 0, false)
	}
	if err != nil {
		return nil, nil, err
	}
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	return ch, deliveries, err
}

// take starts the work on a message, and frees its slot when that is done.
func (s *Server) take(ctx context.Context, body []byte, waited bool) {
	call, err := Decode(body)
	if s.isRepeat(call.UniqueID) {
		<-s.slots
		return
	}
	handle := s.Handle
	switch {
	case err != nil:
		handle = s.refuse(Fail("MalformedMessage", "the message is malformed: "+err.Error()))
	case call.ID == "" || call.ReplyQueue == "" || len(call.ReplyQueue) > 255:
		call.ID, handle = "", s.refuse(Fail("MalformedMessage", "the message names no queue for its reply"))
	}
	call.Late = waited && call.overdue(time.Now())
	s.calls.Go(func() {
		defer func() { <-s.slots }()
		s.answer(ctx, call, body, handle)
	})
}

// isRepeat also remembers the id.
func (s *Server) isRepeat(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id == "" || len(id) > 64 {
		return false
	}
	if slices.Contains(s.seen, id) {
		return true
	}
	s.seen = append(s.seen[max(0, len(s.seen)+1-remembered):], id)
	return false
}

// handBack puts a call at the end of the queue. It may come to this server again, so its id is forgotten.
func (s *Server) handBack(ctx context.Context, call *Message, body []byte) {
	s.mu.Lock()
	s.seen = slices.DeleteFunc(s.seen, func(id string) bool { return id == call.UniqueID })
	s.mu.Unlock()
	if err := s.deliver(ctx, call, s.Topic, body); err != nil {
		s.Log.Error("a call could not be handed back, and gets no answer", "cause", err)
	}
}

func (s *Server) refuse(failure *Failure) Handler {
	s.Log.Warn("refused a message", "cause", failure.Message)
	s.Malformed()
	return func(context.Context, *Message) (any, *Failure) { return nil, failure }
}

func (s *Server) answer(ctx context.Context, call *Message, body []byte, handle Handler) {
	if call.ID == "" || call.ReplyQueue == "" || len(call.ReplyQueue) > 255 {
		return
	}
	working, done := context.WithCancel(ctx)
	var heart sync.WaitGroup
	heart.Go(func() {
		for beats := time.Tick(call.patience() / 3); ; {
			select {
			case <-working.Done():
				return
			case <-beats:
				_ = s.reply(working, call, call.reply(nil, nil, false)) // the reply says if the caller is gone
			}
		}
	})
	result, failure := handle(ctx, call)
	done()
	heart.Wait()
	if failure == HandBack {
		s.handBack(ctx, call, body)
		return
	}
	if err := s.reply(ctx, call, call.reply(result, failure, true)); err != nil {
		s.Log.Warn("a reply reached no caller", "cause", err)
	}
}

func (s *Server) reply(ctx context.Context, call *Message, r reply) error {
	body, err := Encode(r)
	if err != nil {
		return err
	}
	return s.deliver(ctx, call, call.ReplyQueue, body)
}

// deliver tries for as long as the caller waits. After a broker's restart, we
// may be back before the caller has made its reply queue again.
func (s *Server) deliver(ctx context.Context, call *Message, queue string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, min(call.patience(), time.Minute))
	defer cancel()
	for {
		err := s.sender.Load().send(ctx, queue, rand.Text(), body)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(reconnectPause):
		}
	}
}
