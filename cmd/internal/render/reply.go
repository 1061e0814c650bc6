// Package render puts replies and fleets into tables and words, the same way for every command.
package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/table"
	"github.com/novasched/novasched/messages"
)

// WriteReply prints a reply's selections or its error. A refusal comes with
// the hosts that each filter left and, given an explanation, the nearest miss.
func WriteReply(out io.Writer, reply messages.Reply) error {
	if reply.Error == nil {
		return selections(reply.Selections).Write(out)
	}
	text := cli.Safe(reply.Error.Error()) + "\n"
	counts := reply.Error.Filters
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
	return cli.Safe(fmt.Sprintf("Nearest miss: %s fails %s: %s", NodeName(miss.Host, miss.Node), miss.Filter, miss.Reason))
}

// WriteExplained prints a reply with its whole explanation in place of the nearest miss.
func WriteExplained(out io.Writer, reply messages.Reply, limit int) error {
	if reply.Explanation == nil {
		return WriteReply(out, reply)
	}
	if reply.Error != nil {
		fmt.Fprintln(out, cli.Safe(reply.Error.Error()))
	} else {
		fmt.Fprint(out, selections(reply.Selections))
	}
	fmt.Fprintln(out)
	return WriteExplanation(out, reply.Explanation, limit)
}

func selections(list []messages.Selection) *table.Table {
	t := table.New("INSTANCE", "HOST", "WEIGHT", "ALTERNATES", "HARDWARE")
	for _, s := range list {
		var alternates []string
		for _, a := range s.Alternates {
			alternates = append(alternates, NodeName(a.Host, a.Node))
		}
		t.Add(s.InstanceUUID, NodeName(s.Host, s.Node), s.Weight, strings.Join(alternates, ", "), Hardware(s.NUMA, s.PCI))
	}
	return t
}
