package journal

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// permitted runs work, and ends it as soon as the server denies a subject that
// it needs. To the call itself, a denial is only silence. role is the one of
// nats-roles.conf that may do the work.
func (j *Journal) permitted(ctx context.Context, role string, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	earlier := j.nc.LastError()
	go func() {
		ticker := time.NewTicker(askAgain / 3)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				if last := j.nc.LastError(); j.concernsUs(last, earlier) {
					cancel(mistakef("this NATS user lacks the %s role of nats-roles.conf: %w", role, last))
				}
			}
		}
	}()
	err := work(ctx)
	if cause := context.Cause(ctx); err != nil && Misconfigured(cause) {
		return cause
	}
	return err
}

// concernsUs says whether a connection's last error denies the inbox, without
// which no answer ever comes, or is a new one that denies a call to the journal.
func (j *Journal) concernsUs(last, earlier error) bool {
	if !errors.Is(last, nats.ErrPermissionViolation) {
		return false
	}
	denies := func(text string) bool { return strings.Contains(last.Error(), text) }
	return denies(`Subscription to "`+cmp.Or(j.nc.Opts.InboxPrefix, "_INBOX")+".") ||
		!errors.Is(last, earlier) && (denies(`Publish to "$JS.`) || denies(`Publish to "`+j.batchSubject()+`"`))
}
