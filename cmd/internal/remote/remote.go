// Package remote holds the flags, and the wording of errors, of the commands that call a worker.
package remote

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/connect"
	"github.com/novasched/novasched/messages/client"
)

// Flags say how to reach a worker, and how to print what it replies.
type Flags struct {
	cli.Format
	Server   connect.Flags
	timeout  time.Duration
	attempts int
	// Client, if set, is used in place of a connection made from the flags.
	Client *client.Client
}

// Bind adds the flags to a command.
func (f *Flags) Bind(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	f.Format.Bind(command)
	flags.DurationVar(&f.timeout, "timeout", 3*time.Second, "how long to wait for each reply")
	// Five attempts find out within two seconds that there is no worker.
	flags.IntVar(&f.attempts, "attempts", 5, "`number` of tries while the scheduler is unavailable")
	f.Server.Bind(command)
}

// Call connects, does a command's work, and words the errors that all calls share.
func (f *Flags) Call(command *cobra.Command, work func(context.Context, *client.Client) error) error {
	if f.Client != nil {
		return work(command.Context(), f.Client)
	}
	if f.timeout <= 0 || f.attempts < 1 {
		return cli.Usagef("--timeout and --attempts must be above 0")
	}
	conn, err := f.Server.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	err = work(command.Context(), client.New(conn,
		client.WithPrefix(f.Server.Prefix()), client.WithTimeout(f.timeout), client.WithAttempts(f.attempts)))
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("%w\nNATS answers at %s, but no worker does. Start one with 'novasched serve --nats URL', or check --subject-prefix",
			err, f.Server.Servers())
	case errors.Is(err, client.ErrInvalidRequest):
		return cli.Usagef("%w", err)
	}
	return err
}

// Changed says that a change was made: in words, or as the protocol's empty reply.
func (f *Flags) Changed(command *cobra.Command, format string, args ...any) error {
	if f.JSON {
		return cli.WriteJSON(command.OutOrStdout(), struct{}{})
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), cli.Safe(fmt.Sprintf(format, args...)))
	return err
}

// Collect returns a list that is never nil, so that JSON shows no rows as [].
func Collect[Row any](rows iter.Seq2[Row, error]) ([]Row, error) {
	all := []Row{}
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, nil
}
