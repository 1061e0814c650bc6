// Package roster finds the workers of deployments through NATS's service discovery, and asks how their journals stand.
package roster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/novasched/novasched/messages"
)

// ServiceName is the name under which workers answer service discovery.
const ServiceName = "novasched"

// Worker is what a worker says of itself.
type Worker struct {
	ID       string `json:"id"`
	Hostname string `json:"hostname,omitempty"`
	Version  string `json:"version"`
	// Format is the newest stored format that the worker reads.
	Format int `json:"format"`
	// Standby says that it waits for the older workers to stop.
	Standby bool `json:"standby,omitempty"`
}

// Metadata is how a worker of a deployment announces itself.
func (w Worker) Metadata(prefix messages.Prefix) map[string]string {
	return map[string]string{
		"subject_prefix": string(prefix), "worker": w.ID, "hostname": w.Hostname,
		"format": strconv.Itoa(w.Format), "standby": strconv.FormatBool(w.Standby),
	}
}

func workerOf(ping micro.Ping) Worker {
	format, _ := strconv.Atoi(ping.Metadata["format"]) // the workers of format 1 give none
	return Worker{
		ID: cmp.Or(ping.Metadata["worker"], ping.ID), Hostname: ping.Metadata["hostname"], Version: ping.Version,
		Format: max(1, format), Standby: ping.Metadata["standby"] == "true",
	}
}

func (w Worker) String() string {
	return fmt.Sprintf("worker %s on %s, version %s", w.ID, cmp.Or(w.Hostname, "a machine that it does not name"), w.Version)
}

// Names lists workers in one line.
func Names(workers []Worker) string {
	names := make([]string, len(workers))
	for i, w := range workers {
		names[i] = w.String()
	}
	return cmp.Or(strings.Join(names, "; "), "a worker that service discovery does not show to this user")
}

// Call returns the workers that answer within the wait, by their deployment's prefix.
// One that is starting, frozen or far behind the journal does not answer.
func Call(ctx context.Context, conn *nats.Conn, wait time.Duration) (map[messages.Prefix][]Worker, error) {
	subject, _ := micro.ControlSubject(micro.PingVerb, ServiceName, "") // it fails only without a name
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
	found := map[messages.Prefix][]Worker{}
	for {
		answer, err := answers.NextMsgWithContext(waiting)
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) {
			break
		}
		if err != nil {
			return nil, err
		}
		var ping micro.Ping
		if json.Unmarshal(answer.Data, &ping) == nil {
			prefix := messages.Prefix(ping.Metadata["subject_prefix"])
			found[prefix] = append(found[prefix], workerOf(ping))
		}
	}
	for _, workers := range found {
		slices.SortFunc(workers, func(a, b Worker) int {
			return cmp.Or(strings.Compare(a.Hostname, b.Hostname), strings.Compare(a.ID, b.ID))
		})
	}
	return found, ctx.Err()
}
