package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync/atomic"
	"syscall"
)

// logger passes the server's lines to slog. Its notices tell of routine, so they count as debugging.
type logger struct {
	log *slog.Logger
	// failure is the first fatal error. The server reports a failed start in no other way.
	failure atomic.Pointer[error]
	// diskFailed says that the server has told of a file that it could not write.
	diskFailed atomic.Bool
}

// reset forgets what an earlier server has said.
func (l *logger) reset() {
	l.failure.Store(nil)
	l.diskFailed.Store(false)
}

func (l *logger) Tracef(format string, args ...any)  { l.write(slog.LevelDebug, format, args) }
func (l *logger) Debugf(format string, args ...any)  { l.write(slog.LevelDebug, format, args) }
func (l *logger) Noticef(format string, args ...any) { l.write(slog.LevelDebug, format, args) }
func (l *logger) Warnf(format string, args ...any)   { l.write(slog.LevelWarn, format, args) }
func (l *logger) Errorf(format string, args ...any)  { l.write(slog.LevelError, format, args) }

func (l *logger) Fatalf(format string, args ...any) {
	l.write(slog.LevelError, format, args)
	failure := fmt.Errorf(format, args...)
	for _, arg := range args {
		if err, ok := arg.(error); ok && errors.Is(err, syscall.EADDRINUSE) {
			failure = fmt.Errorf("%w: choose another with --listen or --cluster, or join a NATS server that is there with --nats", err)
		}
	}
	l.failure.CompareAndSwap(nil, &failure)
}

// write keeps the line in an attribute, where handlers quote it: it may hold a client's text.
func (l *logger) write(level slog.Level, format string, args []any) {
	for _, arg := range args {
		if err, ok := arg.(error); ok && level >= slog.LevelWarn && errors.As(err, new(*fs.PathError)) {
			l.diskFailed.Store(true)
		}
	}
	if ctx := context.Background(); l.log.Enabled(ctx, level) {
		l.log.Log(ctx, level, "NATS server", "says", fmt.Sprintf(format, args...))
	}
}
