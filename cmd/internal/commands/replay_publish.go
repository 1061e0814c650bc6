package commands

import (
	"fmt"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view"
)

func (r *run) sendInputs() error {
	conn, err := r.nats.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx := r.command.Context()
	// Events, which are sent in parallel, get no warnings.
	warn := client.WithWarnings(func(text string) { r.warnOnce(text, "") })
	// The file may be a recording of a mirror, whose changes must be taken again.
	sender := client.New(conn, client.WithPrefix(r.nats.Prefix()), client.AsMirror(), warn)
	p := &replay.Publication{Client: sender, Speed: r.speed, Replied: r.showPublished, Warn: r.bar.Warn}
	what, err := p.HeldState(ctx)
	if err != nil {
		return err
	}
	if what != "" && !r.force {
		return fmt.Errorf("the deployment at %s already holds state (%s); publish to an empty one, or give --force", r.nats.Servers(), what)
	}
	err = p.Send(ctx, r.player)
	r.bar.Clear()
	if err != nil || r.format.JSON {
		return err
	}
	fmt.Fprintf(r.out, "Sent %s to %s. Of %s, %d placed and %d not.\n",
		view.Count(p.Sent, "message"), r.nats.Servers(), view.Count(p.Requests, "request"), p.Placed, p.Requests-p.Placed)
	return nil
}

func (r *run) showPublished(reply messages.Reply) error {
	if !r.format.JSON {
		return nil
	}
	if err := terminal.WriteJSON(r.out, reply); err != nil {
		return err
	}
	return r.out.Flush()
}
