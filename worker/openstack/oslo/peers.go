package oslo

import (
	"context"
	"crypto/rand"
	"log/slog"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// peersExchange ends with the last bridge. Its name, like those of the queues, is within the rights that the scheduler's own need.
const peersExchange = "scheduler_novasched_peers"

// Meet lets the bridges of a cloud hear of each other, until the context ends. At each interval it sends the name that
// own gives, unless that is empty. It passes each name that it hears to heard, its own among them.
func (b *Broker) Meet(ctx context.Context, interval time.Duration, own func() string, heard func(name string)) error {
	quiet := slog.New(slog.DiscardHandler) // the server's connection tells of a broker that is away
	return b.keep(ctx, quiet, func(conn *amqp.Connection, begun func()) error {
		ch, deliveries, err := joinPeers(conn)
		if err != nil {
			return err
		}
		begun()
		for ticks := time.Tick(interval); err == nil; {
			select {
			case <-ctx.Done():
				return nil
			case delivery, open := <-deliveries:
				if !open {
					return errLost
				}
				heard(string(delivery.Body))
			case <-ticks:
				if name := own(); name != "" {
					err = ch.PublishWithContext(ctx, peersExchange, "", false, false, amqp.Publishing{Body: []byte(name)})
				}
			}
		}
		return err
	})
}

func joinPeers(conn *amqp.Connection) (*amqp.Channel, <-chan amqp.Delivery, error) {
	ch, err := conn.Channel()
	if err != nil {
		return nil, nil, err
	}
	if err := ch.ExchangeDeclare(peersExchange, amqp.ExchangeFanout, false, true, false, false, nil); err != nil {
		return nil, nil, err
	}
	queue, err := ch.QueueDeclare(peersExchange+"_"+rand.Text(), false, true, true, false, amqp.Table{"x-max-length": int64(64)})
	if err != nil {
		return nil, nil, err
	}
	if err := ch.QueueBind(queue.Name, "", peersExchange, false, nil); err != nil {
		return nil, nil, err
	}
	deliveries, err := ch.Consume(queue.Name, "", true, false, false, false, nil)
	return ch, deliveries, err
}
