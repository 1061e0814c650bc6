package terminal

import (
	"fmt"
	"io"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/view"
	"github.com/novasched/novasched/worker/view/decisions"
)

// WriteDecision prints a past decision with its explanation, and with at most limit hosts in each list.
// host is the one that the explanation was asked about, or "".
func WriteDecision(out io.Writer, d *decisions.Decision, host string, limit int) error {
	fmt.Fprintf(out, "%s\n\n", view.Safe(fmt.Sprintf("Request %s at %s: %s", d.RequestID, view.Stamp(d.Time), view.Size(d.Request))))
	if err := WriteExplained(out, *d.Reply(), limit); err != nil {
		return err
	}
	if notes := d.Notes(); len(notes) > 0 {
		fmt.Fprint(out, "\n", lines(notes))
	}
	sentence, failures := d.WhyNot(host)
	if sentence != "" {
		fmt.Fprintf(out, "\n%s\n", view.Safe(sentence))
	}
	if len(failures) > 0 {
		return rejections(failures).Write(out)
	}
	return nil
}

// WriteTally prints what became of a file's requests, and what refused them.
func WriteTally(out io.Writer, tally *decisions.Tally) {
	fmt.Fprintln(out, tally.Summary())
	if tally.Refused == 0 {
		return
	}
	t := NewTable("REFUSED BY", "REQUESTS")
	for _, cause := range tally.Causes() {
		if cause.Refused {
			t.Add(cause.Name, cause.Requests)
		}
	}
	fmt.Fprint(out, "\n", t)
}

// WriteUtilisation prints how much of each resource class is used at the end of a file.
func WriteUtilisation(out io.Writer, usage *view.Usage) {
	fmt.Fprintf(out, "\nAt the end, hosts in use: %d of %d.\n", usage.HostsInUse, usage.Hosts)
	if stocks := usage.Stocks(); len(stocks) > 0 {
		t := NewTable("RESOURCE", "USED", "HELD", "CAPACITY", "UTILISATION")
		for _, s := range stocks {
			name, unit := s.Label(), 1.0
			switch s.Class {
			case state.MemoryMB:
				name, unit = "RAM GB", 1024
			case state.DiskGB:
				name = "disk GB"
			}
			var held any = ""
			if s.Held > 0 {
				held = int64(s.Held / unit)
			}
			t.Add(name, int64(s.Used/unit), held, int64(s.Capacity/unit), fmt.Sprintf("%s %6s", Bar(s.Used, s.Capacity, 20), s.Percent()))
		}
		fmt.Fprint(out, "\n", t)
	}
	if leftOut := usage.LeftOut(); leftOut != "" {
		fmt.Fprint(out, "\n", leftOut, "\n")
	}
}
