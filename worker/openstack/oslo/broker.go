// Package oslo speaks oslo.messaging over RabbitMQ: as a server of calls, as a sender of
// notifications, and as a tap that only listens. Messages carry tokens and passwords, so this package
// picks out fields, and never logs or returns a message's text.
package oslo

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/novaconf"
)

const (
	dialTimeout    = 5 * time.Second
	reconnectPause = 500 * time.Millisecond
)

// Broker is a virtual host of a RabbitMQ cluster.
type Broker struct {
	url      novaconf.URL
	options  novaconf.Options
	exchange string
	tls      *tls.Config // nil without TLS
	// trouble says why there is no working connection, and holds a nil error while there is one.
	trouble atomic.Pointer[error]
}

// NewBroker reads a transport URL, and the options of [oslo_messaging_rabbit] that its query does not overrule.
func NewBroker(conf config.Nova, transportURL string) (*Broker, error) {
	u, err := novaconf.ParseURL(transportURL)
	if err != nil {
		return nil, err
	}
	if u.Scheme != "rabbit" && u.Scheme != "kombu" {
		return nil, fmt.Errorf("must begin with rabbit://, not %s://", u.Scheme)
	}
	section := novaconf.Section(conf, "oslo_messaging_rabbit")
	b := &Broker{
		url: u, exchange: cmp.Or(novaconf.Section(conf, "DEFAULT")("control_exchange"), "nova"),
		options: func(name string) string { return cmp.Or(u.Query.Get(name), section(name)) },
	}
	b.setTrouble(errors.New("not connected yet"))
	if b.options.Bool("ssl") || b.options.Bool("rabbit_use_ssl") {
		b.tls, err = b.options.TLS("ssl_ca_file", "ssl_cert_file", "ssl_key_file")
	}
	return b, err
}

// String names the hosts and the virtual host, without the accounts.
func (b *Broker) String() string {
	var addresses []string
	for _, host := range b.url.Hosts {
		addresses = append(addresses, host.Address("5672"))
	}
	return strings.Join(addresses, ",") + "/" + b.url.Path
}

// Ready returns nil while messages are being consumed, and otherwise says why they are not.
func (b *Broker) Ready() error {
	if err := *b.trouble.Load(); err != nil {
		return fmt.Errorf("RabbitMQ at %s: %w", b, err)
	}
	return nil
}

func (b *Broker) setTrouble(err error) { b.trouble.Store(&err) }

// Dial connects to the first host that answers.
func (b *Broker) Dial() (conn *amqp.Connection, err error) {
	for _, host := range b.url.Hosts {
		c := amqp.Config{
			SASL:  []amqp.Authentication{&amqp.PlainAuth{Username: cmp.Or(host.User, "guest"), Password: cmp.Or(host.Password, "guest")}},
			Vhost: cmp.Or(b.url.Path, "/"), Heartbeat: 10 * time.Second, Dial: amqp.DefaultDial(dialTimeout),
			Properties: amqp.Table{"connection_name": "novasched"},
		}
		if b.options("rabbit_login_method") == "EXTERNAL" {
			c.SASL = []amqp.Authentication{&amqp.ExternalAuth{}}
		}
		scheme := "amqp://"
		if b.tls != nil {
			scheme, c.TLSClientConfig = "amqps://", b.tls.Clone()
		}
		conn, err = amqp.DialConfig(scheme+host.Address("5672"), c)
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// keep runs a session on one connection after another until the context ends.
// The session calls begun once it consumes. If the broker refuses the account
// before that has ever happened, the configuration is wrong and keep gives up.
func (b *Broker) keep(ctx context.Context, log *slog.Logger, session func(conn *amqp.Connection, begun func()) error) error {
	everBegun, lastCause := false, ""
	for {
		conn, err := b.Dial()
		if err == nil {
			err = session(conn, func() {
				everBegun, lastCause = true, ""
				b.setTrouble(nil)
			})
			_ = conn.CloseDeadline(time.Now().Add(time.Second))
		}
		b.setTrouble(cmp.Or(ctx.Err(), err))
		if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.AccessRefused && !everBegun {
			return config.Mistakef("RabbitMQ at %s refuses the account of transport_url: %s", b, refusal.Reason)
		}
		if ctx.Err() == nil && err.Error() != lastCause {
			lastCause = err.Error()
			log.Warn("waiting for RabbitMQ", "broker", b.String(), "cause", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(reconnectPause):
		}
	}
}

// declare makes sure of a topic's exchange and queue, and counts the messages that wait there.
// RabbitMQ refuses a declaration that differs from what exists, so what exists is left as it is.
// The rest is declared just as oslo.messaging would, so that nova-scheduler can come back to it.
func (b *Broker) declare(conn *amqp.Connection, topic string) (waiting int, err error) {
	quorum := b.options.Bool("rabbit_quorum_queue")
	durable, autoDelete := quorum || b.options.Bool("amqp_durable_queues"), b.options.Bool("amqp_auto_delete")
	err = findOrMake(conn,
		func(ch *amqp.Channel) error {
			return ch.ExchangeDeclarePassive(b.exchange, amqp.ExchangeTopic, durable, autoDelete, false, false, nil)
		},
		func(ch *amqp.Channel) error {
			return ch.ExchangeDeclare(b.exchange, amqp.ExchangeTopic, durable, autoDelete, false, false, nil)
		})
	if err != nil {
		return 0, err
	}
	err = findOrMake(conn,
		func(ch *amqp.Channel) error {
			queue, err := ch.QueueDeclarePassive(topic, durable, autoDelete, false, false, nil)
			waiting = queue.Messages
			return err
		},
		func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(topic, durable, autoDelete, false, false, b.queueArguments(quorum))
			return err
		})
	return waiting, err
}

// keepFanout keeps the exchange for a topic's casts from being deleted with its last queue.
// Nova declares it only once on each connection, and would then fail the operation that casts.
// We have no use for the casts, so the queue holds no message. It outlives us, for the time of a restart.
//
// The queue is durable, since RabbitMQ denies a transient one from 4.3 on. One that exists already is used as it is.
func (b *Broker) keepFanout(conn *amqp.Connection, topic string) error {
	exchange, queue := topic+"_fanout", topic+"_fanout_novasched"
	err := findOrMake(conn,
		func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
			return err
		},
		func(ch *amqp.Channel) error {
			// A virtual host's default type may be one that takes no limit of 0.
			_, err := ch.QueueDeclare(queue, true, false, false, false, amqp.Table{"x-max-length": int64(0), "x-queue-type": "classic"})
			return err
		})
	if err != nil {
		return err
	}
	durable := b.options.Bool("rabbit_transient_quorum_queue")
	bind := func(declare func(*amqp.Channel, string, string, bool, bool, bool, bool, amqp.Table) error) func(*amqp.Channel) error {
		return func(ch *amqp.Channel) error {
			if err := declare(ch, exchange, amqp.ExchangeFanout, durable, true, false, false, nil); err != nil {
				return err
			}
			return ch.QueueBind(queue, topic, exchange, false, nil)
		}
	}
	return findOrMake(conn, bind((*amqp.Channel).ExchangeDeclarePassive), bind((*amqp.Channel).ExchangeDeclare))
}

// findOrMake gives each step a channel of its own, because a failed one closes its channel.
func findOrMake(conn *amqp.Connection, find, create func(*amqp.Channel) error) error {
	run := func(step func(*amqp.Channel) error) error {
		ch, err := conn.Channel()
		if err != nil {
			return err
		}
		defer func() { _ = ch.Close() }()
		return step(ch)
	}
	err := run(find)
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound {
		return run(create)
	}
	return err
}

func (b *Broker) queueArguments(quorum bool) amqp.Table {
	if !quorum && b.options.Bool("rabbit_ha_queues") {
		return amqp.Table{"x-ha-policy": "all"}
	} else if !quorum {
		return nil
	}
	arguments := amqp.Table{"x-queue-type": "quorum"}
	for argument, option := range map[string]string{
		"x-delivery-limit":       "rabbit_quorum_delivery_limit",
		"x-max-in-memory-length": "rabbit_quorum_max_memory_length",
		"x-max-in-memory-bytes":  "rabbit_quorum_max_memory_bytes",
	} {
		// Older releases spell two of these options so.
		value := cmp.Or(b.options(option), b.options(strings.Replace(option, "quorum", "quroum", 1)))
		if n, _ := strconv.ParseInt(value, 10, 64); n > 0 {
			arguments[argument] = n
		}
	}
	return arguments
}
