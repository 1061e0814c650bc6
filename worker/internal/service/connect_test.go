package service

import (
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/worker/internal/natstest"
)

func TestAWorkerLeavesAServerThatKeepsTheJournalFromItLongerThanAnElection(t *testing.T) {
	cutOff, other := natstest.Start(t, t.TempDir(), ""), natstest.Start(t, t.TempDir(), "")
	nc, err := nats.Connect(cutOff.URL+","+other.URL, nats.DontRandomize(), nats.Timeout(natstest.Patience))
	natstest.Check(t, err)
	defer nc.Close()
	s := &Service{Options: Options{Log: slog.New(slog.DiscardHandler)}, nc: nc}
	// An election of 9 s, and then a partition.
	for second := range int64(21) {
		s.noteReach(second == 10, time.Unix(second+1, 0))
	}
	if s.unreachedSince != time.Unix(12, 0) {
		t.Fatalf("it counts from %v, and not from the partition's start", s.unreachedSince)
	}
	s.noteReach(false, time.Unix(23, 0))
	natstest.Eventually(t, "it is on the other server", func() bool { return nc.ConnectedUrl() == other.URL })
}
