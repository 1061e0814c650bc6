package worker

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/worker/refusals"
)

// keepRefusals is the Companion that every Process has. Placing does not depend on it, so it never ends the process.
// It has a connection of its own, lest the worker take a right that is lacking here for a fault of its role.
func keepRefusals(ctx context.Context, w *Worker) error {
	if w.WaitReady(ctx) != nil {
		return nil //nolint:nilerr // the process reports the worker's error
	}
	conn, err := w.Connect(nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		w.Log().Warn("refusals may not be kept beyond the journal", "cause", err)
		return nil
	}
	defer conn.Close()
	store, err := refusals.Open(conn, w.Prefix(), w.Domain())
	if err != nil {
		return err
	}
	store.Keep(ctx, w.Log())
	return nil
}
