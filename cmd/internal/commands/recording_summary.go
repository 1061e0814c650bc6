package commands

import (
	"fmt"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
	"github.com/novasched/novasched/worker/view/decisions"
)

func (r *run) showSummary() error {
	list := terminal.NewListing(r.limit, "LINE", "TIME", "REQUEST", "FLAVOR", "ANSWER")
	var tally decisions.Tally
	err := r.play(func(a *fleet.Answer) error {
		tally.Add(a)
		list.Add(func() []any {
			return []any{a.Line, view.Stamp(a.Time), a.Reply.RequestID, view.Size(a.Request), view.Verdict(&a.Reply)}
		})
		return nil
	})
	list.Write(r.out)
	if err != nil {
		return err
	}
	terminal.WriteTally(r.out, &tally)
	terminal.WriteUtilisation(r.out, r.player.Fleet().Usage())
	return nil
}

func (r *run) showChanges() error {
	list := terminal.NewListing(r.limit, "TIME", "REQUEST", "INSTANCE", "WAS", "WOULD BE")
	var tally decisions.Tally
	err := r.play(func(a *fleet.Answer) error {
		tally.Add(a)
		for _, d := range decisions.Differences(a) {
			list.Add(func() []any { return []any{view.Stamp(a.Time), a.Reply.RequestID, d.Instance, d.Was, d.WouldBe} })
		}
		return nil
	})
	list.Write(r.out)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(r.out, tally.SummaryOfChanges())
	return err
}
