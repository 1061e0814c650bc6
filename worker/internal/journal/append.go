package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// Append stores a batch, and returns its sequence. After any error but a
// *Refusal it may have been stored; the fold ignores a batch that comes twice.
//
// It waits long, since copies would only burden a slow disk, but gives up as
// soon as another leader or connection means that no acknowledgement will come.
func (f *Follower) Append(ctx context.Context, batch []byte) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	f.mu.Lock()
	f.endAppend = cancel
	f.mu.Unlock()
	ack, err := f.journal.js.Publish(ctx, f.journal.batchSubject(), batch, jetstream.WithRetryAttempts(0))
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return 0, &Refusal{api}
	}
	if err != nil {
		return 0, err
	}
	f.want(ack.Sequence)
	return ack.Sequence, nil
}

// Refusal is the server's word that it did not store a batch.
type Refusal struct{ *jetstream.APIError }

// Full says whether the cause is a limit on storage: the server's, the account's or the stream's.
func (r *Refusal) Full() bool {
	return slices.Contains([]jetstream.ErrorCode{codeAccountFull, codeServerFull, codeStorageFull, codeStoreFailed}, r.ErrorCode)
}
