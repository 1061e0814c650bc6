package oslo

import (
	"cmp"
	"context"
	"errors"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// sender publishes replies, and the calls that are handed back, on one channel, and learns whether each reached its queue.
type sender struct {
	channel *amqp.Channel
	closed  chan *amqp.Error
	// returns gets the messages that no queue took. The broker returns a message
	// before it confirms it, so whoever has a confirmation finds the return here or in returned.
	returns chan amqp.Return

	mu       sync.Mutex
	returned map[string]bool
}

func newSender(conn *amqp.Connection) (*sender, error) {
	ch, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	return &sender{
		channel: ch, closed: ch.NotifyClose(make(chan *amqp.Error, 1)),
		returns: ch.NotifyReturn(make(chan amqp.Return, 4*maxCalls)), returned: map[string]bool{},
	}, ch.Confirm(false)
}

func (s *sender) send(ctx context.Context, queue, id string, body []byte) error {
	confirmation, err := s.channel.PublishWithDeferredConfirmWithContext(ctx, "", queue, true, false, amqp.Publishing{
		ContentType: "application/json", ContentEncoding: "utf-8", DeliveryMode: amqp.Persistent, MessageId: id, Body: body,
	})
	if err != nil {
		return err
	}
	taken, err := confirmation.WaitContext(ctx)
	if s.wasReturned(id) {
		return errors.New("the queue " + queue + " is gone")
	}
	if !taken {
		return cmp.Or(err, errLost)
	}
	return nil
}

func (s *sender) wasReturned(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.returns) > 0 {
		s.returned[(<-s.returns).MessageId] = true
	}
	defer delete(s.returned, id)
	return s.returned[id]
}
