package objects

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/worker/openstack/placement"
)

// groupKey matches the extra specs that make up request groups, such as resources1:VGPU.
var groupKey = regexp.MustCompile(`^(resources|trait)([a-zA-Z0-9_-]{0,64}):(.+)$`)

// Query returns what to ask of Placement for one instance. demand is the sum of
// all that the flavor and the image take, by class. The traits that guest
// features imply are not in the query: the scheduler checks those.
func (s *Spec) Query(demand map[string]int64) placement.Query {
	groups := s.flavorGroups()
	rest := groups[""]
	rest.Resources = maps.Clone(demand)
	q := placement.Query{
		GroupPolicy:  s.Flavor.Data.ExtraSpecs["group_policy"],
		RootRequired: s.Params.Data.RootRequired, RootForbidden: s.Params.Data.RootForbidden, SameSubtree: s.Params.Data.SameSubtree,
	}
	for _, suffix := range slices.Sorted(maps.Keys(groups)) {
		if g := groups[suffix]; suffix != "" {
			for class, n := range g.Resources {
				rest.Resources[class] -= n
			}
			q.Groups = append(q.Groups, g)
		}
	}
	maps.DeleteFunc(rest.Resources, func(_ string, n int64) bool { return n <= 0 })
	// As in Nova, only a flavor with several groups must say how they relate.
	if q.GroupPolicy != "isolate" && q.GroupPolicy != "none" {
		q.GroupPolicy = ""
		if len(q.Groups) <= 1 && len(q.Groups)+len(s.Resources) > 1 {
			q.GroupPolicy = "none"
		}
	}
	for _, given := range s.Resources {
		g := given.Data
		q.Groups = append(q.Groups, placement.Group{
			Suffix: g.RequesterID, Resources: g.Resources, Required: g.RequiredTraits, Forbidden: g.ForbiddenTraits,
			Aggregates: g.Aggregates, ForbiddenAggregates: g.ForbiddenAggregates, InTree: g.InTree,
		})
	}
	for name := range s.Image.Data.properties() {
		if trait, found := strings.CutPrefix(name, "trait:"); found {
			rest.Required = append(rest.Required, trait)
		}
	}
	for _, oneOf := range s.Destination.Data.Aggregates {
		rest.Aggregates = append(rest.Aggregates, strings.Split(oneOf, ","))
	}
	rest.ForbiddenAggregates = s.Destination.Data.ForbiddenAggregates
	q.Groups = slices.Insert(q.Groups, 0, rest)
	return q
}

// flavorGroups reads the flavor's request groups, by suffix. It has none that asks for nothing.
func (s *Spec) flavorGroups() map[string]placement.Group {
	groups := map[string]placement.Group{}
	for key, value := range s.Flavor.Data.ExtraSpecs {
		parts := groupKey.FindStringSubmatch(key)
		if parts == nil {
			continue
		}
		kind := parts[1]
		suffix := parts[2]
		name := parts[3]
		g := groups[suffix]
		if g.Resources == nil {
			g.Suffix, g.Resources = suffix, map[string]int64{}
		}
		switch n, _ := strconv.ParseFloat(strings.TrimSpace(value), 64); {
		case kind == "trait" && value == "required":
			g.Required = append(g.Required, name)
		case kind == "trait":
			g.Forbidden = append(g.Forbidden, name)
		case n > 0:
			g.Resources[name] = int64(n)
		default:
			continue
		}
		groups[suffix] = g
	}
	return groups
}
