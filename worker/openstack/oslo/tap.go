package oslo

import (
	"context"
	"crypto/rand"
	"log/slog"

	amqp "github.com/rabbitmq/amqp091-go"
)

// tapBytes limits what the broker holds for a tap that has fallen behind.
const tapBytes = 64 << 20

// Tap gets a copy of each message that is sent under one of the routing keys, until the context ends.
//
// It cannot disturb the real receivers: it reads a queue of its own, which ends
// with its connection, and it publishes nothing. When that queue is full the broker
// drops its oldest message, so no sender is ever held up or refused.
func (b *Broker) Tap(ctx context.Context, log *slog.Logger, keys []string, see func(key string, m *Message)) error {
	return b.keep(ctx, log, func(conn *amqp.Connection, begun func()) error {
		_, deliveries, err := b.listen(conn, func(ch *amqp.Channel) (string, error) {
			queue, err := ch.QueueDeclare("novasched-shadow-"+rand.Text(), false, true, true, false,
				amqp.Table{"x-max-length-bytes": int64(tapBytes), "x-overflow": "drop-head"})
			return queue.Name, err
		}, keys...)
		if err != nil {
			return err
		}
		begun()
		log.Info("watching Nova's messages", "broker", b.String())
		for {
			select {
			case <-ctx.Done():
				return nil
			case delivery, open := <-deliveries:
				if !open {
					return errLost
				}
				if m, err := Decode(delivery.Body); err == nil {
					see(delivery.RoutingKey, m)
				}
				if err := delivery.Ack(false); err != nil {
					return err
				}
			}
		}
	})
}
