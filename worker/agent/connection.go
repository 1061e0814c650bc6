package agent

import (
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
)

// Connect connects to NATS with the caller's address and credentials, and with these options too.
type Connect func(options ...nats.Option) (*nats.Conn, error)

// connectionOptions make a connection try for ever, and put a token in reconnected each time that it comes back.
func connectionOptions(log *slog.Logger, reconnected chan<- struct{}) []nats.Option {
	var link trouble // NATS calls these handlers one at a time
	failed := func(_ *nats.Conn, err error) {
		if err != nil {
			link.note(log, err, "NATS is away or refuses; trying again", "")
		}
	}
	connected := func(*nats.Conn) { link.note(log, nil, "", "connected to NATS") }
	return []nats.Option{
		nats.RetryOnFailedConnect(true), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(time.Second), nats.ReconnectJitter(time.Second, time.Second),
		nats.ReconnectErrHandler(failed), nats.DisconnectErrHandler(failed),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { failed(conn, err) }),
		nats.ConnectHandler(connected),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			connected(conn)
			select {
			case reconnected <- struct{}{}:
			default:
			}
		}),
	}
}

// trouble logs a lasting failure once for each cause, and its end.
type trouble struct{ cause string }

// note logs the warning if err has a new cause, and the relief if err is nil after a failure.
func (t *trouble) note(log *slog.Logger, err error, warning, relief string) {
	switch {
	case err == nil && t.cause != "":
		t.cause = ""
		log.Info(relief)
	case err != nil && t.cause != err.Error():
		t.cause = err.Error()
		log.Warn(warning, "cause", t.cause)
	}
}
