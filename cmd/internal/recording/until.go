package recording

import (
	"fmt"
	"time"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/fleet"
	"github.com/novasched/novasched/cmd/internal/render"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/replay"
)

// showFleet plays up to a time or, if that is zero, through the first request that --until names.
func (r *run) showFleet(until time.Time) error {
	moment := ""
	err := r.play(func(a *replay.Answer) error {
		if !until.IsZero() || !a.Concerns(r.until) {
			return nil
		}
		moment = fmt.Sprintf(", just after request %s (line %d)", a.Reply.RequestID, a.Line)
		return errEnough
	})
	at := r.player.Fleet().Time()
	switch {
	case err != nil:
		return err
	case until.IsZero() && moment == "":
		return fmt.Errorf("--until %s names no request or instance of this file, and is no time such as 2026-01-01T03:00:00Z", r.until)
	case at.Before(until):
		r.bar.Warn(fmt.Sprintf("the file ends at %s; this is the fleet at its end", render.Stamp(at)))
	}
	hosts := messages.HostsReply{Hosts: r.player.Hosts(), Unreported: r.player.Fleet().Unreported()}
	if r.format.JSON {
		return cli.WriteJSON(r.out, hosts)
	}
	hosts.Hosts = fleet.DirectoryOf(r.player).Nodes
	fmt.Fprintf(r.out, "The fleet at %s%s:\n\n", render.Stamp(at), cli.Safe(moment))
	return render.WriteHosts(r.out, hosts, r.limit)
}
