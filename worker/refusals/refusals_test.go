package refusals

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/natstest"
)

func TestRefusalsOutlastARestartAndAreFoundByEveryName(t *testing.T) {
	server, ctx := natstest.Start(t, t.TempDir(), ""), t.Context()
	store, err := Open(server.Conn, "nova", "")
	natstest.Check(t, err)
	if _, err := store.Last(ctx, "web"); !errors.Is(err, ErrNotKept) {
		t.Fatalf("without a stream: got %v", err)
	}
	j, err := journal.Open(server.Conn, "nova", journal.Options{})
	natstest.Check(t, err)
	natstest.Check(t, j.Ensure(ctx, 1))
	natstest.Check(t, store.Ensure(ctx))
	list := func(since time.Time) (reasons []string) {
		natstest.Check(t, store.Each(ctx, since, func(e messages.Event) error {
			reasons = append(reasons, e.Reason)
			return nil
		}))
		return reasons
	}

	const novaID = "req-11111111-2222-3333-4444-555555555555"
	for _, e := range []messages.Event{{RequestID: "r1", Reason: "plain"}, {RequestID: messages.BridgePrefix + novaID + "-abc-1", Reason: "a try"}} {
		e.Kind = messages.EventRefused
		payload, _ := json.Marshal(e)
		_, err := server.JS.Publish(ctx, "nova.events.refused", payload)
		natstest.Check(t, err)
	}
	between := time.Now()
	natstest.Check(t, store.AddOfNova(ctx, []messages.Event{
		{Kind: messages.EventRefused, RequestID: messages.BridgePrefix + novaID + "-abc-2", InstanceUUID: "vm", Name: "web", Reason: "final"},
	}))
	server.Stop()
	server.Resume()
	natstest.Eventually(t, "the stream is back", func() bool { return store.Ensure(ctx) == nil })

	if all, late := list(time.Time{}), list(between); !slices.Equal(all, []string{"plain", "final"}) || !slices.Equal(late, []string{"final"}) {
		t.Errorf("all are %q, and the later ones %q", all, late)
	}
	for id, found := range map[string]bool{novaID: true, "vm": true, "web": true, "r1": true, "req-11111111": false, "db": false} {
		if last, err := store.Last(ctx, id); err != nil || found != (last != nil) {
			t.Errorf("%s: got %v, %v", id, last, err)
		}
	}
}
