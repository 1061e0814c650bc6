package placement

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Group is a request group. One provider must serve the whole of a group that has a suffix.
type Group struct {
	Suffix              string
	Resources           map[string]int64
	Required, Forbidden []string
	// Aggregates holds lists of uuids. The provider must be in one aggregate of each list.
	Aggregates          [][]string
	ForbiddenAggregates []string
	InTree              string
}

// Query asks for the ways to place one instance.
type Query struct {
	// Groups begins with the group that has no suffix.
	Groups                      []Group
	GroupPolicy                 string
	RootRequired, RootForbidden []string
	SameSubtree                 [][]string
}

// Plain says that the query asks only for amounts, so that a claim checks all that the query would.
func (q Query) Plain() bool {
	g := q.Groups[0]
	return len(q.Groups) == 1 && g.InTree == "" &&
		len(g.Required)+len(g.Forbidden)+len(g.Aggregates)+len(g.ForbiddenAggregates)+len(q.RootRequired)+len(q.RootForbidden) == 0
}

// Within narrows the query to one node. That would hide sharing providers, so a group
// that they could serve stays as it is, and the answer may then cover other nodes too.
func (q Query) Within(root string, tree Tree) (narrowed Query, only bool) {
	q.Groups = slices.Clone(q.Groups)
	for i, g := range q.Groups {
		shared := slices.ContainsFunc(slices.Collect(maps.Keys(g.Resources)), func(class string) bool { return tree.Shares(root, class) })
		if len(g.Resources) > 0 && g.InTree == "" && !shared {
			q.Groups[i].InTree, only = root, true
		}
	}
	return q, only
}

// WithoutPools takes out of the first group what a node's sharing providers serve alone, so that Within can narrow the rest.
// It returns their shares too. Whether they have room, only the claim tells.
func (q Query) WithoutPools(root string, tree Tree) (Query, map[string]Share) {
	g, shares := q.Groups[0], map[string]Share{}
	// Only Placement knows whether a pool is in an aggregate.
	if len(g.Aggregates)+len(g.ForbiddenAggregates) > 0 || g.InTree != "" {
		return q, nil
	}
	g.Resources = maps.Clone(g.Resources)
	for class, n := range q.Groups[0].Resources {
		pool := tree.Pool(root, class)
		if pool == nil {
			continue
		}
		poolHas := func(trait string) bool { return slices.Contains(pool.Traits, trait) }
		if slices.ContainsFunc(g.Forbidden, poolHas) || len(g.Resources) == 1 {
			return q, nil
		}
		delete(g.Resources, class)
		g.Required = slices.DeleteFunc(slices.Clone(g.Required), poolHas)
		if shares[pool.UUID].Resources == nil {
			shares[pool.UUID] = Share{Resources: map[string]int64{}}
		}
		shares[pool.UUID].Resources[class] = n
	}
	q.Groups = slices.Concat([]Group{g}, q.Groups[1:])
	return q, shares
}

// AddPools gives an allocation the shares that WithoutPools took out of its query.
func (a *Allocation) AddPools(shares map[string]Share) {
	for pool, share := range shares {
		amounts := maps.Clone(share.Resources)
		for class, n := range a.Providers[pool].Resources {
			amounts[class] += n
		}
		a.Providers[pool] = Share{Resources: amounts}
		if a.Mappings != nil {
			a.Mappings[""] = append(a.Mappings[""], pool)
		}
	}
}

func (q Query) values() url.Values {
	v := url.Values{}
	add := func(key, prefix string, list []string) {
		if len(list) > 0 {
			v.Add(key, prefix+strings.Join(list, ","))
		}
	}
	for _, g := range q.Groups {
		var amounts []string
		for _, class := range slices.Sorted(maps.Keys(g.Resources)) {
			amounts = append(amounts, class+":"+strconv.FormatInt(g.Resources[class], 10))
		}
		add("resources"+g.Suffix, "", amounts)
		add("required"+g.Suffix, "", traits(g.Required, g.Forbidden))
		for _, oneOf := range g.Aggregates {
			add("member_of"+g.Suffix, "in:", oneOf)
		}
		add("member_of"+g.Suffix, "!in:", g.ForbiddenAggregates)
		if g.InTree != "" {
			v.Set("in_tree"+g.Suffix, g.InTree)
		}
	}
	add("root_required", "", traits(q.RootRequired, q.RootForbidden))
	for _, suffixes := range q.SameSubtree {
		add("same_subtree", "", suffixes)
	}
	if q.GroupPolicy != "" {
		v.Set("group_policy", q.GroupPolicy)
	}
	return v
}

func traits(required, forbidden []string) []string {
	all := slices.Clone(required)
	for _, trait := range forbidden {
		all = append(all, "!"+trait)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

type candidates struct {
	Requests  []*Allocation        `json:"allocation_requests"`
	Summaries map[string]*Provider `json:"provider_summaries"`
}

// trees sorts the summaries by root.
func (c candidates) trees() map[string]Tree {
	for id, p := range c.Summaries {
		p.UUID = id
	}
	return byRoot(slices.Collect(maps.Values(c.Summaries)))
}

// sharedWith returns, for each sharing provider of a candidate, the roots that it serves in one.
func (c candidates) sharedWith() map[string]map[string]bool {
	members := map[string]map[string]bool{}
	for _, a := range c.Requests {
		var pools []string
		roots := map[string]bool{}
		for id := range a.Providers {
			if p := c.Summaries[id]; p != nil && slices.Contains(p.Traits, SharingTrait) {
				pools = append(pools, id)
			} else if p != nil {
				roots[p.Root] = true
			}
		}
		for _, pool := range pools {
			if members[pool] == nil {
				members[pool] = map[string]bool{}
			}
			maps.Copy(members[pool], roots)
		}
	}
	return members
}

func (c *Client) candidates(ctx context.Context, q Query, limit int) (answer candidates, err error) {
	v := q.values()
	if limit > 0 {
		v.Set("limit", strconv.Itoa(limit))
	}
	err = persist(ctx, func() error { return c.get(ctx, "/allocation_candidates?"+v.Encode(), &answer) })
	return answer, err
}

// Candidates returns, by root, the ways to serve the query from each tree that has room for it.
// A limit above zero bounds the ways that Placement lists. It waits for a Placement that is away.
func (c *Client) Candidates(ctx context.Context, q Query, limit int) (map[string][]*Allocation, error) {
	answer, err := c.candidates(ctx, q, limit)
	if err != nil {
		return nil, err
	}
	ways := map[string][]*Allocation{}
	for _, a := range answer.Requests {
		roots := map[string]bool{}
		for id := range a.Providers {
			if p := answer.Summaries[id]; p != nil {
				roots[p.Root] = true
			}
		}
		for root := range roots {
			ways[root] = append(ways[root], a)
		}
	}
	return ways, nil
}
