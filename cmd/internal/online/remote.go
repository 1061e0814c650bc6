package online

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

// remote holds the flags that all of this package's calls share.
type remote struct {
	cli.Format
	server   connect.Flags
	timeout  time.Duration
	attempts int
	// client, if set, is used in place of a connection made from the flags.
	client *client.Client
}

func (r *remote) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	r.Bind(command)
	flags.DurationVar(&r.timeout, "timeout", 3*time.Second, "how long to wait for each reply")
	// Five attempts find out within two seconds that there is no worker.
	flags.IntVar(&r.attempts, "attempts", 5, "`number` of tries while the scheduler is unavailable")
	r.server.Bind(command)
}

// call connects, does a command's work, and words the errors that all calls share.
func (r *remote) call(command *cobra.Command, work func(context.Context, *client.Client) error) error {
	if r.client != nil {
		return work(command.Context(), r.client)
	}
	if r.timeout <= 0 || r.attempts < 1 {
		return cli.Usagef("--timeout and --attempts must be above 0")
	}
	conn, err := r.server.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	err = work(command.Context(), client.New(conn,
		client.WithPrefix(r.server.Prefix()), client.WithTimeout(r.timeout), client.WithAttempts(r.attempts)))
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("%w\nNATS answers at %s, but no worker does. Start one with 'novasched serve --nats URL', or check --subject-prefix",
			err, r.server.Servers())
	case errors.Is(err, client.ErrInvalidRequest):
		return cli.Usagef("%w", err)
	}
	return err
}

// changed says that a change was made: in words, or as the protocol's empty reply.
func (r *remote) changed(command *cobra.Command, format string, args ...any) error {
	if r.JSON {
		return cli.WriteJSON(command.OutOrStdout(), struct{}{})
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), cli.Safe(fmt.Sprintf(format, args...)))
	return err
}

// collect returns a list that is never nil, so that JSON shows no rows as [].
func collect[Row any](rows iter.Seq2[Row, error]) ([]Row, error) {
	all := []Row{}
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, nil
}
