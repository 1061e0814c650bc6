package terminal

import (
	"fmt"
	"io"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/view"
)

// WriteReply prints a reply's selections or its error. A refusal comes with
// the hosts that each filter left and, given an explanation, the nearest miss.
func WriteReply(out io.Writer, reply messages.Reply) error {
	if reply.Error == nil {
		return selections(reply.Selections).Write(out)
	}
	text := view.Safe(reply.Error.Error()) + "\n"
	counts := reply.Error.Counts()
	if reply.Explanation != nil && len(reply.Explanation.Filters) > 0 {
		counts = reply.Explanation.Filters // for a later instance, these count all nodes
	}
	if len(counts) > 0 {
		text += "\n" + funnel(counts).String()
	}
	if e := reply.Explanation; e != nil && len(e.Rejected) > 0 {
		text += "\n" + NearestMiss(e.Rejected[0]) + "\n"
	}
	_, err := io.WriteString(out, text)
	return err
}

// NearestMiss words the first of a refusal's rejected hosts.
func NearestMiss(miss messages.RejectedHost) string {
	return view.Safe(fmt.Sprintf("Nearest miss: %s fails %s: %s", view.NodeName(miss.Host, miss.Node), miss.Filter, miss.Reason))
}

// WriteExplained prints a reply with its whole explanation in place of the nearest miss.
func WriteExplained(out io.Writer, reply messages.Reply, limit int) error {
	if reply.Explanation == nil {
		return WriteReply(out, reply)
	}
	if reply.Error != nil {
		fmt.Fprintln(out, view.Safe(reply.Error.Error()))
	} else {
		fmt.Fprint(out, selections(reply.Selections))
	}
	fmt.Fprintln(out)
	return WriteExplanation(out, reply.Explanation, limit)
}

func selections(list []messages.Selection) *Table {
	t := NewTable("INSTANCE", "HOST", "WEIGHT", "ALTERNATES", "HARDWARE")
	for _, s := range list {
		var alternates []string
		for _, a := range s.Alternates {
			alternates = append(alternates, view.NodeName(a.Host, a.Node))
		}
		t.Add(s.InstanceUUID, view.NodeName(s.Host, s.Node), s.Weight, strings.Join(alternates, ", "), view.Hardware(s.NUMA, s.PCI))
	}
	return t
}
