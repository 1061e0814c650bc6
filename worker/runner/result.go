package runner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/view"
)

// Result is how a run has ended.
type Result struct {
	Reached bool   `json:"reached"`
	Summary string `json:"summary"`
	// Left names what remains to be done. It is empty if the goal is reached.
	Left []Left `json:"left"`
	// OutOfService lists the hosts that this run has disabled, and leaves so.
	OutOfService []string `json:"out_of_service,omitempty"`
	// Unfinished says that the record holds something from which the same command would go on.
	Unfinished bool `json:"unfinished"`
}

// Left is an instance or a host that is not where the goal wants it.
type Left struct {
	InstanceUUID string `json:"instance_uuid,omitempty"`
	Name         string `json:"name,omitempty"`
	Host         string `json:"host,omitempty"`
	Reason       string `json:"reason"`
}

func (l Left) String() string {
	if name := cmp.Or(l.Name, l.InstanceUUID); name != "" {
		return name + ": " + l.Reason
	}
	return l.Reason
}

// end settles the result, and leaves in the record only what the next run needs.
func (c *Core) end() {
	result := &Result{Left: c.left()}
	settled := len(c.flights) == 0 && c.record.onlyEmptying()
	// When hosts are maintained, each that is not done is among what is left, so it takes no plan to say that all are.
	confirmed := c.verdict != nil && c.reaches(c.verdict) || c.maintains() && len(c.chosen) > 0
	result.Reached = confirmed && settled && len(result.Left) == 0
	for _, host := range c.record.Wave {
		if c.sight != nil && c.sight.Hosts[host.Name].Disabled && c.sight.Hosts[host.Name].DisabledReason == c.mark() {
			result.OutOfService = append(result.OutOfService, host.Name)
		}
	}
	if result.Reached {
		c.record.Wave = nil
	}
	if settled && (!c.interrupted || result.Reached) {
		// The next run is a new decision, with a limit on moves of its own.
		c.record.Moved = nil
	}
	result.Unfinished = !result.Reached && len(c.flights)+len(c.record.Wave)+len(c.record.Done)+len(c.record.Moved) > 0
	result.Summary = c.summary(result)
	c.record.Unfinished = result.Unfinished
	c.result = result
	c.unsaved = true
}

// left lists what is known to remain, each instance once.
func (c *Core) left() []Left {
	left := []Left{}
	for _, f := range c.flights {
		reason := fmt.Sprintf("its move to %s may still be under way", f.To.Host)
		if f.HandedOver {
			reason += "; make sure that it is over before you go on"
		}
		left = append(left, Left{InstanceUUID: f.InstanceUUID, Name: f.Name, Host: f.From.Host, Reason: reason})
	}
	for _, e := range c.queue.entries {
		if id := e.move.InstanceUUID; e.state != made {
			reason := cmp.Or(c.held[id], c.setbacks[id], "has not been moved yet")
			left = append(left, Left{InstanceUUID: id, Name: e.move.Name, Host: e.move.From.Host, Reason: reason})
		}
	}
	if c.plan != nil && !c.plan.Reached {
		left = append(left, c.leftBy(c.plan)...)
	}
	left = slices.Concat(left, c.skippedFor, c.broken, c.hostsLeft())
	if len(left) == 0 && c.verdict == nil {
		for _, host := range c.record.Wave {
			left = append(left, Left{Host: host.Name, Reason: "has not been seen to be empty"})
		}
	}
	seen := map[Left]bool{}
	return slices.DeleteFunc(append([]Left{}, left...), func(l Left) bool {
		if l.InstanceUUID != "" {
			l = Left{InstanceUUID: l.InstanceUUID}
		}
		repeated := seen[l]
		seen[l] = true
		return repeated
	})
}

// leftBy lists the instances that a plan cannot move. Where the run itself has tied the plan's hands, it gives its own reason.
func (c *Core) leftBy(plan *Plan) (left []Left) {
	for _, stuck := range plan.Stuck {
		reason := stuck.Reason
		switch setback := c.setbacks[stuck.InstanceUUID]; {
		case setback == "":
		case stuck.Filter == planner.OwnRule:
			reason = setback + "; no other host was found for it"
		default:
			reason = setback + "; otherwise it " + reason
		}
		reason = cmp.Or(c.held[stuck.InstanceUUID], reason)
		left = append(left, Left{InstanceUUID: stuck.InstanceUUID, Name: stuck.Name, Host: stuck.Host, Reason: reason})
	}
	return left
}

// hostsLeft lists the hosts that were to be maintained, and are not done.
func (c *Core) hostsLeft() (left []Left) {
	if !c.maintains() {
		return nil
	}
	reasons := map[Stage]string{
		Emptying: "has not been maintained", Maintaining: "its command may still be running",
		Returning: "has had its command, but has not been seen to come back", Skipping: "could not be emptied",
	}
	for _, host := range c.record.Wave {
		left = append(left, Left{Host: host.Name, Reason: reasons[host.Stage]})
	}
	hadTurn := map[string]bool{}
	for _, host := range slices.Concat(c.record.Done, c.skipped) {
		hadTurn[host] = true
	}
	for _, l := range left {
		hadTurn[l.Host] = true
	}
	for _, host := range c.chosen {
		if !hadTurn[host] {
			left = append(left, Left{Host: host, Reason: "has not had its turn"})
		}
	}
	return left
}

func (c *Core) summary(result *Result) string {
	var sentences []string
	switch {
	case result.Reached:
		sentences = append(sentences, "The goal is reached.")
	case c.halt != "":
		sentences = append(sentences, fmt.Sprintf("The goal is not reached: the run stopped because %s.", c.halt))
	case len(result.Left) == 0 && c.failures > 0:
		sentences = append(sentences, "The goal is not reached: a move failed, and there is no other to take its place.")
	case len(result.Left) == 0:
		sentences = append(sentences, "The goal is not reached.", c.verdict.Whole.Summary)
	default:
		sentences = append(sentences, "The goal is not reached.")
	}
	counts := "This run made " + view.Count(c.tally.moves.count, "move")
	if c.tally.failed > 0 {
		counts += fmt.Sprintf(", and %d failed", c.tally.failed)
	}
	if c.maintains() {
		counts += fmt.Sprintf("; the maintenance of %s is done", view.Count(len(c.record.Done), "host"))
	}
	sentences = append(sentences, counts+".")
	if len(result.OutOfService) > 0 {
		sentences = append(sentences, fmt.Sprintf("Still disabled: %s.", strings.Join(result.OutOfService, ", ")))
	}
	return strings.Join(sentences, " ")
}
