package oslo

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// maxWaiting is how many notifications are kept while the broker is slow or away. Further ones are dropped.
	maxWaiting = 4096
	// lastSending is how long those that wait may still be sent once the notifier is told to stop.
	lastSending = 2 * time.Second
)

// Notification is one of the priority INFO.
type Notification struct {
	Topics           []string
	Publisher, Event string
	// Cause is the call whose user and request the notification names.
	Cause *Message
	// Payload is called just before the notification is sent, in another goroutine.
	Payload func() any

	at time.Time
}

// Notifier sends notifications on a connection of its own, so that no trouble of theirs reaches a call.
type Notifier struct {
	broker *Broker
	// enveloped tells the driver messagingv2 from the driver messaging.
	enveloped bool
	log       *slog.Logger
	waiting   chan Notification
	dropping  atomic.Bool
}

// NewNotifier connects to nothing yet.
func NewNotifier(broker *Broker, enveloped bool, log *slog.Logger) *Notifier {
	return &Notifier{broker: broker, enveloped: enveloped, log: log, waiting: make(chan Notification, maxWaiting)}
}

// Notify never waits, and may be called from any goroutine.
func (n *Notifier) Notify(note Notification) {
	note.at = time.Now()
	select {
	case n.waiting <- note:
	default:
		if !n.dropping.Swap(true) {
			n.log.Warn("dropping notifications, since RabbitMQ does not take them", "broker", n.broker.String())
		}
	}
}

// Run sends until the context ends, or until the broker refuses the account.
func (n *Notifier) Run(ctx context.Context) {
	err := n.broker.keep(ctx, n.log, func(conn *amqp.Connection, begun func()) error {
		// A broker that is short of memory blocks its publishers, and only closing the connection frees them.
		defer context.AfterFunc(ctx, func() {
			time.AfterFunc(lastSending, func() { _ = conn.CloseDeadline(time.Now()) })
		})()
		return n.send(ctx, conn, begun)
	})
	if err != nil {
		n.dropping.Store(true)
		n.log.Warn("this bridge cannot send notifications", "cause", err)
	}
}

func (n *Notifier) send(ctx context.Context, conn *amqp.Connection, begun func()) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	declared := map[string]bool{}
	for ctx.Err() == nil || len(n.waiting) > 0 {
		select {
		case <-ctx.Done():
		case cause := <-closed:
			return cmp.Or(cause, amqp.ErrClosed)
		case note := <-n.waiting:
			if err := n.publish(conn, ch, note, declared); err != nil {
				return err
			}
			begun()
			if len(n.waiting) == 0 {
				n.dropping.Store(false)
			}
		}
	}
	return nil
}

// publish first makes each topic's queue, as oslo.messaging does, so that a listener which comes later misses nothing.
func (n *Notifier) publish(conn *amqp.Connection, ch *amqp.Channel, note Notification, declared map[string]bool) error {
	body, err := note.Encode(n.enveloped)
	if err != nil {
		return err
	}
	for _, topic := range note.Topics {
		queue := topic + ".info"
		if !declared[queue] {
			if _, err := n.broker.declare(conn, queue); err != nil {
				return err
			}
			if err := ch.QueueBind(queue, queue, n.broker.exchange, false, nil); err != nil {
				return err
			}
			declared[queue] = true
		}
		message := amqp.Publishing{ContentType: "application/json", ContentEncoding: "utf-8", DeliveryMode: amqp.Persistent, Body: body}
		if err := ch.PublishWithContext(context.Background(), n.broker.exchange, queue, false, false, message); err != nil {
			return err
		}
	}
	return nil
}

// passedOn lists the fields of a call's context that its notifications get. The others may be secret.
var passedOn = []string{
	"request_id", "timestamp", "user", "user_id", "user_name", "user_domain", "user_identity",
	"project", "project_id", "project_name", "project_domain", "domain", "is_admin", "roles",
}

// Encode gives the body of the AMQP message.
func (note Notification) Encode(enveloped bool) ([]byte, error) {
	message := map[string]any{
		"message_id": newUUID(), "_unique_id": rand.Text(), "timestamp": note.at.UTC().Format("2006-01-02 15:04:05.000000"),
		"publisher_id": note.Publisher, "event_type": note.Event, "priority": "INFO", "payload": note.Payload(),
	}
	var cause map[string]json.RawMessage
	_ = json.Unmarshal([]byte(note.Cause.text), &cause) // Decode has read it before
	for _, name := range passedOn {
		message["_context_"+name] = cause["_context_"+name]
	}
	if enveloped {
		return Encode(message)
	}
	return json.Marshal(message)
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	b[6] = b[6]&0x0f | 0x40
	b[8] = b[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
