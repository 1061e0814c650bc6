package commands

import (
	"fmt"
	"time"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// showFleet plays up to a time or, if that is zero, through the first request that --until names.
func (r *run) showFleet(until time.Time) error {
	moment := ""
	err := r.play(func(a *fleet.Answer) error {
		if !until.IsZero() || !a.Concerns(r.until) {
			return nil
		}
		moment = fmt.Sprintf(", just after request %s (line %d)", a.Reply.RequestID, a.Line)
		return errEnough
	})
	at := r.player.Fleet().State().Time()
	switch {
	case err != nil:
		return err
	case until.IsZero() && moment == "":
		return fmt.Errorf("--until %s names no request or instance of this file, and is no time such as 2026-01-01T03:00:00Z", r.until)
	case at.Before(until):
		r.warn(fmt.Sprintf("the file ends at %s; this is the fleet at its end", view.Stamp(at)))
	}
	hosts := messages.HostsReply{Hosts: r.player.Fleet().Hosts(), Unreported: r.player.Fleet().State().Unreported()}
	if r.format.JSON {
		return terminal.WriteJSON(r.out, hosts)
	}
	hosts.Hosts = fleet.DirectoryOf(r.player.Fleet()).Nodes
	fmt.Fprintf(r.out, "The fleet at %s%s:\n\n", view.Stamp(at), view.Safe(moment))
	return terminal.WriteHosts(r.out, hosts, r.limit)
}
