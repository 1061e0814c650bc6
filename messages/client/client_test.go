package client_test

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"os"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/embedded"
)

// deployment starts a server and a worker with the hosts a and b. It panics,
// because examples have no testing.T.
func deployment() (conn *nats.Conn, stop func()) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	quiet, data := slog.New(slog.DiscardHandler), must(os.MkdirTemp("", "novasched-client-"))
	s := must(embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: data, Logger: quiet}))
	w := must(worker.Start(worker.Options{URL: s.URL(), NATS: s.ClientOptions(), Logger: quiet}))
	check(w.WaitReady(ctx))
	conn = must(nats.Connect(s.URL(), s.ClientOptions()...))
	for _, host := range []string{"a", "b"} {
		check(client.New(conn).Report(ctx, messages.NodeReport{Host: host, VCPUs: 8, MemoryMB: 16384}))
		check(client.New(conn).Heartbeat(ctx, host))
	}
	return conn, func() {
		conn.Close()
		check(w.Stop())
		s.Stop()
		check(os.RemoveAll(data))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func names[Row any](rows iter.Seq2[Row, error], name func(Row) string) (all []string) {
	for row, err := range rows {
		all = append(all, name(must(row, err)))
	}
	return all
}

func TestListsFollowTheirPages(t *testing.T) {
	conn, stop := deployment()
	defer stop()
	ctx := t.Context()
	c := client.New(conn)
	want := []string{"a", "b"}
	must(c.Schedule(ctx, messages.Request{Flavor: small.Flavor, InstanceUUIDs: want}))
	check(c.UpdateAggregates(ctx, messages.Aggregate{Name: "b"}, messages.Aggregate{Name: "gone"}, messages.Aggregate{Name: "a"}))
	check(c.DeleteAggregate(ctx, "gone"))

	hosts := c.Hosts(ctx, messages.Query{Limit: 1})
	for _, err := range hosts {
		check(err)
		break // a sequence that was left starts again from the top
	}
	for kind, got := range map[string][]string{
		"hosts":      names(hosts, func(row messages.HostRow) string { return row.Host }),
		"claims":     names(c.Claims(ctx, messages.Query{Limit: 1}), func(row messages.ClaimRow) string { return row.InstanceUUID }),
		"aggregates": names(c.Aggregates(ctx, messages.AggregatesQuery{Limit: 1}), func(row messages.Aggregate) string { return row.Name }),
	} {
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", kind, got, want)
		}
	}
}

func TestARepeatClaimsOnceAndIsSupersededAfterItsRelease(t *testing.T) {
	conn, stop := deployment()
	defer stop()
	ctx := t.Context()
	c := client.New(conn)
	request := small
	first := must(c.Schedule(ctx, request))
	request.RequestID = first.RequestID
	must(c.Schedule(ctx, request))
	claims := names(c.Claims(ctx, messages.Query{}), func(row messages.ClaimRow) string { return row.InstanceUUID })
	if len(claims) != 1 {
		t.Fatalf("got the claims %v, want one", claims)
	}
	must(c.Release(ctx, messages.Release{InstanceUUIDs: claims, RequestID: first.RequestID}))
	if _, err := c.Schedule(ctx, request); !errors.Is(err, client.ErrSuperseded) {
		t.Errorf("got %v", err)
	}
}
