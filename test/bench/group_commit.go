package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker/embedded"
	"github.com/novasched/novasched/worker/workload"
)

const (
	commitInFlight = 64
	commitRequests = "limit.requests"
	commitBatches  = "limit.batches"
)

// groupCommit measures the limit of any worker that answers only after a synced write. It stores
// requests in batches, on the server that a worker embeds, and decides nothing. It returns requests a second.
func (b *bench) groupCommit() float64 {
	server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: b.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	b.check(err)
	defer server.Stop()
	conn := harness.Connect(b, server.URL(), server.ClientOptions()...)
	defer conn.Close()
	js, err := jetstream.New(conn)
	b.check(err)
	_, err = js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "limit", Subjects: []string{commitBatches}})
	b.check(err)
	requests := make(chan *nats.Msg, commitInFlight)
	_, err = conn.ChanSubscribe(commitRequests, requests)
	b.check(err)
	b.check(conn.Flush())

	ctx, stop := context.WithCancelCause(b.Context())
	defer stop(nil)
	go func() { stop(commitInGroups(ctx, js, requests)) }()
	return b.callInFlight(ctx, server.URL())
}

// commitInGroups stores all the requests that wait as one message, and then answers them. It returns only with an error.
func commitInGroups(ctx context.Context, js jetstream.JetStream, requests <-chan *nats.Msg) error {
	var group []*nats.Msg
	var batch []byte
	for {
		select {
		case first := <-requests:
			group = append(group[:0], first)
		case <-ctx.Done():
			return ctx.Err()
		}
		for range len(requests) {
			group = append(group, <-requests)
		}
		batch = batch[:0]
		for _, request := range group {
			batch = append(batch, request.Data...)
		}
		if _, err := js.Publish(ctx, commitBatches, batch); err != nil {
			return err
		}
		for _, request := range group {
			if err := request.Respond(request.Data); err != nil {
				return err
			}
		}
	}
}

// callInFlight sends a new request for each answer, and returns the answers a second.
func (b *bench) callInFlight(ctx context.Context, url string) float64 {
	payload, err := messages.MessagePack.Marshal(workload.Workload{Hosts: b.natsHosts, Seed: 1}.Request(0))
	b.check(err)
	caller := harness.Connect(b, url)
	defer caller.Close()
	inbox := caller.NewInbox()
	answers := make(chan *nats.Msg, commitInFlight)
	_, err = caller.ChanSubscribe(inbox, answers)
	b.check(err)
	for range commitInFlight {
		b.check(caller.PublishRequest(commitRequests, inbox, payload))
	}
	began := time.Now()
	answered := 0
	for ; time.Since(began) < b.loadTime/2; answered++ {
		select {
		case <-answers:
			b.check(caller.PublishRequest(commitRequests, inbox, payload))
		case <-ctx.Done():
			b.Fatal(context.Cause(ctx))
		}
	}
	return float64(answered) / time.Since(began).Seconds()
}
