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

// Candidates returns, by root, the ways to serve the query from each tree that has room for it.
// A limit above zero bounds the ways that Placement lists. It waits for a Placement that is away.
func (c *Client) Candidates(ctx context.Context, q Query, limit int) (map[string][]*Allocation, error) {
	v := q.values()
	if limit > 0 {
		v.Set("limit", strconv.Itoa(limit))
	}
	var answer candidates
	if err := persist(ctx, func() error { return c.get(ctx, "/allocation_candidates?"+v.Encode(), &answer) }); err != nil {
		return nil, err
	}
	byRoot := map[string][]*Allocation{}
	for _, a := range answer.Requests {
		roots := map[string]bool{}
		for id := range a.Providers {
			if p := answer.Summaries[id]; p != nil {
				roots[p.Root] = true
			}
		}
		for root := range roots {
			byRoot[root] = append(byRoot[root], a)
		}
	}
	return byRoot, nil
}
