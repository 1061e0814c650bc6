package commands

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
)

// discover returns the workers, of any deployment, that answer NATS's service discovery within
// the wait. One that is starting, frozen or far behind the journal does not answer.
func discover(ctx context.Context, conn *nats.Conn, wait time.Duration) ([]micro.Ping, error) {
	subject, _ := micro.ControlSubject(micro.PingVerb, "novasched", "") // it fails only without a name
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := conn.PublishRequest(subject, answers.Subject, nil); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var workers []micro.Ping
	for {
		answer, err := answers.NextMsgWithContext(waiting)
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) {
			return workers, ctx.Err()
		} else if err != nil {
			return nil, err
		}
		var worker micro.Ping
		if json.Unmarshal(answer.Data, &worker) == nil {
			workers = append(workers, worker)
		}
	}
}
