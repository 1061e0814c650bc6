package harness_test

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestAClusterKeepsAReplicatedMessageWhenEveryServerIsKilled(t *testing.T) {
	servers := harness.Cluster(t, 3, "")
	js, err := jetstream.New(harness.Connect(t, harness.URLs(servers)))
	if err != nil {
		t.Fatal(err)
	}
	var stream jetstream.Stream
	harness.Eventually(t, "the stream exists", func() bool {
		stream, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "kept", Replicas: 3})
		return err == nil
	})
	harness.Eventually(t, "the message is stored", func() bool {
		_, err := js.Publish(t.Context(), "kept", []byte("hello"))
		return err == nil
	})
	for _, server := range servers {
		server.Kill()
		if status, _ := server.Get("/healthz"); server.Running() || status != 0 {
			t.Fatalf("%s outlived Kill", server)
		}
	}
	for _, server := range servers {
		server.Start()
	}
	for _, server := range servers {
		server.WaitReady()
	}
	harness.Eventually(t, "the message is back", func() bool {
		message, err := stream.GetMsg(t.Context(), 1)
		return err == nil && string(message.Data) == "hello"
	})
}
