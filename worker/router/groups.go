package router

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// zoneKey is the aggregate key of availability zones. A zone lies wholly in one cell.
const zoneKey = "availability_zone"

// rule is what members in other cells could break of a group's policy. Each cell
// keeps anti-affinity between hosts by itself, and a soft policy promises nothing.
type rule struct {
	// together says that all members must share a host.
	together bool
	// spreadBy, unless "", is the aggregate key whose values take only so many members each.
	spreadBy string
}

// ruleOf takes a nil group too.
func ruleOf(group *messages.InstanceGroup, request *messages.Request) rule {
	if group == nil {
		return rule{}
	}
	if key := spreadKey(group, request); group.Policy == messages.AntiAffinity && key != zoneKey {
		return rule{spreadBy: key}
	}
	return rule{together: group.Policy == messages.Affinity}
}

func (u rule) spansCells() bool { return u != rule{} }

// spreadKey is the group's spread_by, or else the flavor's.
func spreadKey(group *messages.InstanceGroup, request *messages.Request) string {
	if group.Rules != nil && group.Rules.SpreadBy != "" {
		return group.Rules.SpreadBy
	}
	return strings.TrimSpace(request.Flavor.ExtraSpecs[state.SpreadBySpec])
}

// admitMember refuses a request whose group's rule its cell could not keep. Otherwise no
// router sends a member of the group to another cell until release is called, or the mark expires.
func (r *router) admitMember(ctx context.Context, p *placement, group *messages.InstanceGroup) (release func(), refusal *messages.Error) {
	nothing := func() {}
	rule := ruleOf(group, &p.request)
	// As within a cell, a forced request skips the policy.
	forced := len(p.request.ForceHosts) > 0 || len(p.request.ForceNodes) > 0
	if !rule.spansCells() || forced || len(r.cells) == 1 {
		return nothing, nil
	}
	// A group without a uuid has only the members that the request lists, so no other request can add one.
	if group.UUID == "" || p.request.DryRun {
		return nothing, r.checkOtherCells(ctx, p, group, rule)
	}
	const longestPause = 200 * time.Millisecond
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		unmark, alone, err := r.marks.set(ctx, group.UUID, p.to)
		if err != nil {
			return nil, messages.Errorf(messages.Unavailable, "the router could not mark the group %q in the stream %s: %v; nothing changed", group.UUID, r.marks.name, err)
		}
		refusal := r.checkOtherCells(ctx, p, group, rule)
		if alone && refusal == nil {
			return unmark, nil
		}
		unmark()
		if refusal != nil {
			return nil, refusal
		}
		select {
		case <-time.After(rand.N(2 * pause)):
		case <-ctx.Done():
			return nil, messages.Errorf(messages.Unavailable, "another member of the group %q is being placed in another cell; nothing changed, so retry", group.UUID)
		}
	}
}

// checkOtherCells refuses a request if the group has a member that the request's cell would have to count.
func (r *router) checkOtherCells(ctx context.Context, p *placement, group *messages.InstanceGroup, rule rule) *messages.Error {
	members, failure := r.membersElsewhere(ctx, p, group)
	if failure != nil || len(members) == 0 {
		return failure
	}
	if rule.together {
		return messages.Errorf(messages.NoValidHost,
			"No valid host was found: the affinity group %q has the member %q in the cell %s, and this request is for the cell %s. Ask for the member's zone.",
			group.UUID, members[0].InstanceUUID, members[0].cell, p.to)
	}
	occupied, failure := domainsOfMembers(ctx, members, rule.spreadBy)
	if failure != nil {
		return failure
	}
	domain, failure := sharedDomain(ctx, p.to, rule.spreadBy, occupied)
	if failure != nil || domain == "" {
		return failure
	}
	member := occupied[domain]
	return messages.Errorf(messages.NoValidHost,
		"No valid host was found: spread_by %q cannot be kept for the group %q, since the domain %q spans the cells %s and %s, and holds the member %q in the first. "+
			"Keep the group in one cell, or give each cell domains of its own.",
		rule.spreadBy, group.UUID, domain, member.cell, p.to, member.InstanceUUID)
}

// membersElsewhere lists the group's members outside the request's cell, apart from the request's own instances.
func (r *router) membersElsewhere(ctx context.Context, p *placement, group *messages.InstanceGroup) (sightings, *messages.Error) {
	others := slices.DeleteFunc(slices.Clone(r.cells), func(c *cell) bool { return c == p.to })
	var questions []question
	for _, c := range others {
		if group.UUID != "" {
			questions = append(questions, question{cell: c, key: groupKey(group.UUID), query: messages.InstancesQuery{Group: group.UUID}})
		}
	}
	remembered, failure := r.askAll(ctx, questions)
	if failure != nil {
		return nil, failure
	}
	listed, failure := r.locate(ctx, others, group.Members, true)
	if failure != nil {
		return nil, failure
	}
	own := map[string]bool{}
	for _, id := range p.instances {
		own[messages.CanonicalID(id)] = true
	}
	return append(remembered, listed...).where(func(s sighting) bool { return !own[messages.CanonicalID(s.InstanceUUID)] }), nil
}

// domainsOfMembers returns one member for each domain that has any.
func domainsOfMembers(ctx context.Context, members sightings, key string) (map[string]sighting, *messages.Error) {
	occupied := map[string]sighting{}
	domainsByCell := map[*cell]map[string][]string{}
	for _, member := range members {
		if domainsByCell[member.cell] == nil {
			domains, failure := domainsOfHosts(ctx, member.cell, key)
			if failure != nil {
				return nil, failure
			}
			domainsByCell[member.cell] = domains
		}
		for _, domain := range domainsByCell[member.cell][member.Host] {
			occupied[domain] = member
		}
	}
	return occupied, nil
}

// domainsOfHosts returns the values of an aggregate key for each host that a cell's aggregates name.
func domainsOfHosts(ctx context.Context, c *cell, key string) (map[string][]string, *messages.Error) {
	domains := map[string][]string{}
	for aggregate, err := range c.client.Aggregates(ctx, messages.AggregatesQuery{Limit: listingPage}) {
		if err != nil {
			return nil, unanswered(c, err)
		}
		for value := range strings.SplitSeq(aggregate.Metadata[key], ",") {
			value = strings.TrimSpace(value)
			if value == "" {
				continue
			}
			for _, host := range aggregate.Hosts {
				domains[host] = append(domains[host], value)
			}
		}
	}
	return domains, nil
}

// sharedDomain returns an occupied domain that has a node in the cell too, or "". An aggregate
// without a zone is stored whole in every cell, so naming a host does not show that the host is there.
func sharedDomain(ctx context.Context, c *cell, key string, occupied map[string]sighting) (string, *messages.Error) {
	domains, failure := domainsOfHosts(ctx, c, key)
	if failure != nil {
		return "", failure
	}
	suspects := map[string]string{}
	for host, values := range domains {
		for _, value := range values {
			if _, taken := occupied[value]; taken {
				suspects[host] = value
			}
		}
	}
	// A few hosts are asked for by name. For more, one listing of all is quicker.
	const mostNamed = 32
	queries := []messages.Query{{Limit: listingPage}}
	if len(suspects) <= mostNamed {
		queries = nil
		for _, host := range slices.Sorted(maps.Keys(suspects)) {
			queries = append(queries, messages.Query{Host: host})
		}
	}
	for _, query := range queries {
		for node, err := range c.client.Hosts(ctx, query) {
			if err != nil {
				return "", unanswered(c, err)
			}
			if domain, found := suspects[node.Host]; found {
				return domain, nil
			}
		}
	}
	return "", nil
}
