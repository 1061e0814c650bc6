package flags

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/admin"
	"github.com/novasched/novasched/worker/view"
)

// Remote says how to reach a worker, and how to print what it replies.
type Remote struct {
	terminal.Format
	Server   Connection
	timeout  time.Duration
	attempts int

	warnings admin.Warnings
}

// Bind adds the flags to a command.
func (f *Remote) Bind(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	f.Format.Bind(command)
	flags.DurationVar(&f.timeout, "timeout", 3*time.Second, "how long to wait for each reply")
	// Five attempts find out within two seconds that there is no worker.
	flags.IntVar(&f.attempts, "attempts", 5, "`number` of tries while the scheduler is unavailable")
	f.Server.Bind(command)
	f.warnings.Show = func(text string) { terminal.Warn(command, text) }
}

// Call does a command's work with a client that prints the warnings of replies.
func (f *Remote) Call(command *cobra.Command, work func(context.Context, *client.Client) error) error {
	return f.Connected(command, func(ctx context.Context, conn *nats.Conn) error {
		return work(ctx, f.NewClient(conn, f.Server.Prefix()))
	})
}

// Admin is Call for the jobs of package admin.
func (f *Remote) Admin(command *cobra.Command, work func(context.Context, admin.Admin) error) error {
	return f.Call(command, func(ctx context.Context, c *client.Client) error {
		return work(ctx, admin.Admin{Client: c, Warnings: &f.warnings})
	})
}

// NewClient returns a client that prints each distinct warning once.
func (f *Remote) NewClient(conn *nats.Conn, prefix messages.Prefix) *client.Client {
	return client.New(conn, client.WithPrefix(prefix), client.WithTimeout(f.timeout), client.WithAttempts(f.attempts), client.WithWarnings(f.Warn))
}

// Warn prints a warning, unless it has done so before.
func (f *Remote) Warn(text string) { f.warnings.Add(text) }

// Warnings lists those that Warn has printed.
func (f *Remote) Warnings() []string { return f.warnings.List() }

// Connected connects, does a command's work, and words the errors that all calls share.
func (f *Remote) Connected(command *cobra.Command, work func(context.Context, *nats.Conn) error) error {
	if f.timeout <= 0 || f.attempts < 1 {
		return terminal.Usagef("--timeout and --attempts must be above 0")
	}
	conn, err := f.Server.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	err = work(command.Context(), conn)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("%w\nNATS answers at %s, but no worker does. Start one with 'novasched serve --nats URL', or check --subject-prefix",
			err, f.Server.Servers())
	case errors.Is(err, client.ErrInvalidRequest):
		return terminal.Usagef("%w", err)
	}
	return err
}

// Changed says that a change was made: in words, or as the protocol's reply.
func (f *Remote) Changed(command *cobra.Command, format string, args ...any) error {
	if f.JSON {
		return terminal.WriteJSON(command.OutOrStdout(), messages.ChangeReply{Warnings: f.Warnings()})
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), view.Safe(fmt.Sprintf(format, args...)))
	return err
}
