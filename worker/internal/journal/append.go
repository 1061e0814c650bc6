package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// Append sends a batch at once, without waiting for the network. The function that it returns
// must be called: it waits until the batch is stored, and gives its sequence. After any error but a
// *Refusal the batch may have been stored; the fold ignores a batch that comes twice.
//
// The wait is long, since copies would only burden a slow disk, but it ends as
// soon as another leader or connection means that no acknowledgement will come.
func (f *Follower) Append(ctx context.Context, batch []byte) (stored func() (uint64, error)) {
	ctx, cancel := context.WithCancel(ctx)
	f.mu.Lock()
	f.endAppend = cancel
	f.mu.Unlock()
	sent, err := f.journal.js.PublishAsync(f.journal.batchSubject(), batch, jetstream.WithRetryAttempts(0))
	return func() (uint64, error) {
		defer cancel()
		if err != nil {
			return 0, err
		}
		return f.awaitAck(ctx, sent)
	}
}

func (f *Follower) awaitAck(ctx context.Context, sent jetstream.PubAckFuture) (uint64, error) {
	select {
	case ack := <-sent.Ok():
		f.want(ack.Sequence)
		return ack.Sequence, nil
	case err := <-sent.Err():
		if api, refused := errors.AsType[*jetstream.APIError](err); refused {
			return 0, &Refusal{api}
		}
		return 0, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// Refusal is the server's word that it did not store a batch.
type Refusal struct{ *jetstream.APIError }

// Full says whether the cause is a limit on storage: the server's, the account's or the stream's.
func (r *Refusal) Full() bool {
	return slices.Contains([]jetstream.ErrorCode{codeAccountFull, codeServerFull, codeStorageFull, codeStoreFailed}, r.ErrorCode)
}
