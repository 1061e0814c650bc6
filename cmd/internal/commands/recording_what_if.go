package commands

import (
	"fmt"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

func (r *run) showChanges() error {
	list := listing{table: terminal.NewTable("TIME", "REQUEST", "INSTANCE", "WAS", "WOULD BE"), limit: r.limit}
	var requests, moved, refused, placed int
	err := r.play(func(a *fleet.Answer) error {
		was, now := a.Recorded, &a.Reply
		if was == nil {
			return nil
		}
		requests++
		change := func(instance, was, now string) {
			list.add(func() []any { return []any{view.Stamp(a.Time), a.Reply.RequestID, instance, was, now} })
		}
		switch before := list.rows; {
		case was.Error == nil && now.Error == nil:
			for i, s := range was.Selections[:min(len(was.Selections), len(now.Selections))] {
				if to := now.Selections[i]; s.Host != to.Host || s.Node != to.Node {
					change(s.InstanceUUID, view.NodeName(s.Host, s.Node), view.NodeName(to.Host, to.Node))
				}
			}
			if list.rows > before {
				moved++
			}
		case was.Error == nil:
			refused++
			change(recordedInstances(was.Selections), view.Verdict(was), view.Verdict(now))
		case now.Error == nil:
			placed++
			change(recordedInstances(now.Selections), view.Verdict(was), view.Verdict(now))
		}
		return nil
	})
	list.write(r.out)
	if err != nil {
		return err
	}
	changed := moved + refused + placed
	fmt.Fprintf(r.out, "%d of %s would have changed: %d to other hosts, %d refused instead of placed, %d placed instead of refused; %d unchanged.\n",
		changed, view.Count(requests, "request"), moved, refused, placed, requests-changed)
	return nil
}

func recordedInstances(selections []messages.Selection) string {
	if len(selections) == 0 {
		return ""
	}
	return selections[0].InstanceUUID + view.Also(len(selections)-1, "more")
}
