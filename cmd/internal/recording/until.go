package recording

import (
	"fmt"
	"time"

	"github.com/novasched/novasched/cmd/internal/cli"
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
	fleet := r.player.Fleet()
	switch {
	case err != nil:
		return err
	case until.IsZero() && moment == "":
		return fmt.Errorf("--until %s names no request or instance of this file, and is no time such as 2026-01-01T03:00:00Z", r.until)
	case fleet.Time().Before(until):
		r.bar.Warn(fmt.Sprintf("the file ends at %s; this is the fleet at its end", render.Stamp(fleet.Time())))
	}
	hosts := messages.HostsReply{Hosts: r.player.Hosts(), Unreported: fleet.Unreported()}
	if r.format.JSON {
		return cli.WriteJSON(r.out, hosts)
	}
	fmt.Fprintf(r.out, "The fleet at %s%s:\n\n", render.Stamp(fleet.Time()), cli.Safe(moment))
	return render.WriteHosts(r.out, hosts, r.limit)
}
