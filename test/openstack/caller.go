package openstack

import (
	"crypto/rand"
	_ "embed" // for the recorded call
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/novasched/novasched/test/harness"
)

// recordedCall is what Nova 26's conductor sent for one small server, without its token.
//
//go:embed lab/call.json
var recordedCall []byte

// Call is a message for the scheduler, which a test may change at will.
type Call JSON

// NewCall returns a call for some new instances of which Nova knows nothing.
func NewCall(instances int) (Call, []string) {
	var c Call
	_ = json.Unmarshal(recordedCall, &c) // a broken file fails every test
	ids := make([]string, instances)
	for i := range ids {
		ids[i] = NewUUID()
	}
	c["_msg_id"] = rand.Text()
	c["_unique_id"] = rand.Text()
	c["_context_timestamp"] = time.Now().UTC().Format("2006-01-02T15:04:05.000000")
	c["args"].(JSON)["instance_uuids"] = ids
	c.Spec()["instance_uuid"] = ids[0]
	c.Spec()["num_instances"] = instances
	return c, ids
}

// Spec is the data of the call's RequestSpec.
func (c Call) Spec() JSON { return c["args"].(JSON)["spec_obj"].(JSON)["nova_object.data"].(JSON) }

// Object wraps data as one of Nova's versioned objects.
func Object(name, version string, data JSON) JSON {
	return JSON{"nova_object.name": name, "nova_object.namespace": "nova", "nova_object.version": version, "nova_object.data": data}
}

// NewUUID returns a random uuid.
func NewUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// Answer is a reply of the scheduler's.
type Answer struct {
	ID     string `json:"_msg_id"`
	Ending bool
	Result [][]struct {
		Data struct {
			Host       string `json:"service_host"`
			Allocation string `json:"allocation_request"`
		} `json:"nova_object.data"`
	}
	Failure string
}

// Caller calls the scheduler as the conductor does, one call at a time.
type Caller struct {
	conn    *amqp.Connection
	channel *amqp.Channel
	queue   string
	replies <-chan amqp.Delivery
}

// Caller connects to a virtual host of the broker, or to Nova's own for "", until t ends.
func (l *Lab) Caller(t testing.TB, vhost string) *Caller {
	t.Helper()
	conn, err := amqp.Dial(fmt.Sprintf("amqp://lab:%s@%s/%s", l.Password, l.Address(Rabbit), vhost))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	c := &Caller{conn: conn, queue: "reply_" + rand.Text()}
	c.channel, err = conn.Channel()
	if err == nil {
		_, err = c.channel.QueueDeclare(c.queue, false, true, true, false, nil)
	}
	if err == nil {
		c.replies, err = c.channel.Consume(c.queue, "", true, false, false, false, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// Declare runs declarations on a channel of their own, since a refused one closes its channel.
func (c *Caller) Declare(t testing.TB, declare func(*amqp.Channel) error) error {
	t.Helper()
	channel, err := c.conn.Channel()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = channel.Close() }()
	return declare(channel)
}

// Consumers counts the schedulers that take calls.
func (c *Caller) Consumers(t testing.TB) int {
	t.Helper()
	var queue amqp.Queue
	_ = c.Declare(t, func(channel *amqp.Channel) (err error) { // a queue that is missing has none
		queue, err = channel.QueueDeclarePassive("scheduler", false, false, false, false, nil)
		return err
	})
	return queue.Consumers
}

// SendRaw publishes any bytes to the scheduler's queue.
func (c *Caller) SendRaw(body []byte) error {
	return c.channel.Publish("nova", "scheduler", false, false, amqp.Publishing{ContentType: "application/json", ContentEncoding: "utf-8", Body: body})
}

// Send publishes a call. Its reply comes to this caller, unless the call's _reply_q has been set to "gone".
func (c *Caller) Send(call Call) error {
	if call["_reply_q"] != "gone" {
		call["_reply_q"] = c.queue
	}
	inner, _ := json.Marshal(call)
	body, _ := json.Marshal(JSON{"oslo.version": "2.0", "oslo.message": string(inner)})
	return c.SendRaw(body)
}

// Next waits for the next reply to a call, which may be a heartbeat.
func (c *Caller) Next(call Call) (Answer, error) {
	for timeout := time.After(harness.Patience); ; {
		select {
		case <-timeout:
			return Answer{}, errors.New("the scheduler does not answer")
		case delivery := <-c.replies:
			var outer struct {
				Message string `json:"oslo.message"`
			}
			var answer Answer
			if err := errors.Join(json.Unmarshal(delivery.Body, &outer), json.Unmarshal([]byte(outer.Message), &answer)); err != nil || answer.ID == call["_msg_id"] {
				return answer, err
			}
		}
	}
}

// Wait waits for the last reply to a call.
func (c *Caller) Wait(call Call) (answer Answer, err error) {
	for err == nil && !answer.Ending {
		answer, err = c.Next(call)
	}
	return answer, err
}

// Ask sends a call, and waits for its last reply.
func (c *Caller) Ask(call Call) (Answer, error) {
	if err := c.Send(call); err != nil {
		return Answer{}, err
	}
	return c.Wait(call)
}
