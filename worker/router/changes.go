package router

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
)

// release goes to every cell, since asking which one has a claim would cost each as much.
func (r *router) release(c *call) (any, *messages.Error) {
	answers := gather[messages.ReleaseReply](r, c, r.cells)
	released := map[string]bool{}
	for _, a := range answers {
		for _, id := range a.reply.Released {
			released[id] = true
		}
	}
	var reply struct {
		messages.ReleaseReply
		messages.ChangeReply
	}
	reply.Released = []string{}
	var others []string
	for _, id := range c.payload.(*messages.Release).InstanceUUIDs {
		if released[id] {
			reply.Released = append(reply.Released, id)
		} else {
			others = append(others, id)
		}
	}
	if failure := allOf(c, answers); failure != nil && !r.runInCellsThatAnswered(others, answers) {
		return nil, failure
	}
	_, failure := someOf(c, answers, "a claim there was not released")
	reply.Warnings = c.warnings
	return reply, failure
}

// runInCellsThatAnswered says whether all of a few instances are known to a cell
// that answered. Their release then needs nothing of a cell that did not.
func (r *router) runInCellsThatAnswered(ids []string, answers []answer[messages.ReleaseReply]) bool {
	const mostAsked = 16
	var cells []*cell
	for _, a := range answers {
		if a.failure == nil {
			cells = append(cells, a.cell)
		}
	}
	return len(ids) <= mostAsked && !slices.ContainsFunc(ids, func(id string) bool {
		found := lookUp[messages.InstancesReply](r, cells, messages.MethodInstances, messages.InstancesQuery{InstanceUUID: id})
		return !slices.ContainsFunc(found, func(a answer[messages.InstancesReply]) bool { return len(a.reply.Instances) > 0 })
	})
}

// describe goes to every cell, and each takes the instances that it has.
func (r *router) describe(c *call) (any, *messages.Error) {
	answers := gather[messages.DescribeReply](r, c, r.cells)
	r.noteDescribed(c.payload.(*messages.DescribeInstances), answers)
	replies, failure := someOf(c, answers, "no instance there was described")
	if failure != nil {
		return nil, allOf(c, answers)
	}
	unknown := append([]string{}, replies[0].Unknown...)
	for _, reply := range replies[1:] {
		also := setOf(reply.Unknown)
		unknown = slices.DeleteFunc(unknown, func(id string) bool { return !also[id] })
	}
	if len(unknown) > 0 && len(replies) < len(answers) {
		return nil, allOf(c, answers) // they may be in the cell that is down
	}
	return struct {
		messages.DescribeReply
		messages.ChangeReply
	}{messages.DescribeReply{Unknown: unknown}, messages.ChangeReply{Warnings: c.warnings}}, nil
}

// noteDescribed tells the directory which cells took each description. A cell that is up and did not answer may have taken any.
func (r *router) noteDescribed(described *messages.DescribeInstances, answers []answer[messages.DescribeReply]) {
	for _, a := range answers {
		unknown := setOf(a.reply.Unknown)
		taken := slices.DeleteFunc(slices.Clone(described.Instances), func(d messages.InstanceDescription) bool { return unknown[d.InstanceUUID] })
		if a.failure == nil || a.cell.up.Load() {
			r.directory.noteDescriptions(taken, a.cell)
		}
	}
}

func setOf(ids []string) map[string]bool {
	set := map[string]bool{}
	for _, id := range ids {
		set[id] = true
	}
	return set
}

func (r *router) updateService(c *call) (any, *messages.Error) {
	return r.toOwner(c, c.payload.(*messages.UpdateService).Host)
}

func (r *router) deleteNode(c *call) (any, *messages.Error) {
	return r.toOwner(c, c.payload.(*messages.DeleteNode).Host)
}

// toOwner sends a change to the cells that have a node of the host. If none has, every cell
// gets it, so that a host can be disabled before its first report.
func (r *router) toOwner(c *call, host string) (any, *messages.Error) {
	var owners []*cell
	found := lookUp[messages.HostsReply](r, r.cells, messages.MethodHosts, messages.Query{Host: host, Limit: 1})
	for _, a := range found {
		if len(a.reply.Hosts) > 0 {
			owners = append(owners, a.cell)
		}
	}
	if owners == nil {
		if failure := allOf(new(call), found); failure != nil {
			return nil, messages.Errorf(failure.Code, "%s. No other cell has the host %q, so nothing changed", failure.Message, host)
		}
		owners = r.cells
	}
	return r.toAll(c, owners)
}

// lookUp sends cells a message of the router's own.
func lookUp[Reply any](r *router, cells []*cell, method messages.Method, query any) []answer[Reply] {
	data, _ := messages.MessagePack.Marshal(query) // a query always encodes
	return gather[Reply](r, &call{method: method, msg: &nats.Msg{Data: data}}, cells)
}

func (r *router) deleteAggregate(c *call) (any, *messages.Error) { return r.toAll(c, r.cells) }

func (r *router) toAll(c *call, cells []*cell) (any, *messages.Error) {
	failure := allOf(c, gather[messages.ChangeReply](r, c, cells))
	return messages.ChangeReply{Warnings: c.warnings}, failure
}

// updateAggregates gives every cell each aggregate whole, since a member's cell is not known before it
// reports. But the members of a zone are all in the zone's cell: the others get that aggregate
// without hosts, which replaces what they had of it, and need not be up.
func (r *router) updateAggregates(c *call) (any, *messages.Error) {
	aggregates := c.payload.(*messages.UpdateAggregates).Aggregates
	zoneOf := func(a messages.Aggregate) string { return strings.TrimSpace(a.Metadata["availability_zone"]) }
	belongs := func(a messages.Aggregate, in *cell) bool {
		return r.byZone[zoneOf(a)] == nil || r.byZone[zoneOf(a)] == in
	}
	answers := gatherEach[messages.ChangeReply](r, c, r.cells, func(to *cell) []byte {
		own := slices.Clone(aggregates)
		for i := range own {
			if !belongs(own[i], to) {
				own[i].Hosts = []string{}
			}
		}
		data, _ := messages.MessagePack.Marshal(messages.UpdateAggregates{Aggregates: own}) // it was decoded, so it encodes
		return data
	})
	needed := slices.DeleteFunc(slices.Clone(answers), func(a answer[messages.ChangeReply]) bool {
		return !slices.ContainsFunc(aggregates, func(aggregate messages.Aggregate) bool { return belongs(aggregate, a.cell) })
	})
	if failure := allOf(c, needed); failure != nil {
		return nil, failure
	}
	_, failure := someOf(c, answers, "it keeps whatever it had of the aggregate")
	if at := slices.IndexFunc(aggregates, func(a messages.Aggregate) bool { return zoneOf(a) != "" && r.byZone[zoneOf(a)] == nil }); at >= 0 {
		c.warn(fmt.Sprintf("no cell holds the zone %q, so requests for it are refused until a router's --cell names it", zoneOf(aggregates[at])))
	}
	return messages.ChangeReply{Warnings: c.warnings}, failure
}

// journal answers for all the journals: with the oldest formats, and the sum of their sequences.
func (r *router) journal(c *call) (any, *messages.Error) {
	answers := gather[messages.JournalStatus](r, c, r.cells)
	status := answers[0].reply
	for _, a := range answers[1:] {
		status.Format, status.NewestFormat = min(status.Format, a.reply.Format), min(status.NewestFormat, a.reply.NewestFormat)
		status.Seq += a.reply.Seq
	}
	return status, allOf(c, answers)
}
