package commands

import (
	"errors"
	"fmt"
	"io"

	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

func (r *run) showVerdict() (err error) {
	if !r.player.IsRecording() {
		return errors.New("this is a scenario: it holds no recorded decisions to verify; novasched record makes a recording")
	}
	var out io.Writer = r.out
	if r.format.JSON {
		out, err = r.command.ErrOrStderr(), r.showReplies()
	} else {
		err = r.play(func(*fleet.Answer) error { return nil })
	}
	t := r.player.Tally()
	decisions := view.Count(t.Placed+t.Refused+t.Lost+t.Other, "decision")
	if err != nil {
		return fmt.Errorf("after %s reproduced: %w", decisions, err)
	}
	fmt.Fprintf(out, "Reproduced %s: %d placed, %d refused, %d lost a race, %d repeated or too late.\n",
		decisions, t.Placed, t.Refused, t.Lost, t.Other)
	if t.BeforeStart > 0 {
		fmt.Fprintf(out, "%s at the very start cannot be decided again, as the workers saw a state from before the recording. "+
			"The recorded claims do give the recorded replies.\n", view.Count(t.BeforeStart, "more decision"))
	}
	return nil
}
