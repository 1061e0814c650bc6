package placement

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// Tree is all the providers that can serve an instance on one node: the node's own, and those that share with it.
type Tree []*Provider

// Trees reads the tree of each root that Placement knows, in a number of calls that does not grow with the cloud.
// Only a node that is full, and has changed since the last reading, costs calls of its own.
func (c *Client) Trees(ctx context.Context, roots []string) (map[string]Tree, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	trees := map[string]Tree{}
	if err := c.addTreesWithRoom(ctx, trees, "MEMORY_MB"); err != nil {
		return nil, err
	}
	if err := c.addOtherTrees(ctx, trees, roots); err != nil {
		return nil, err
	}
	sharing, err := c.list(ctx, "required="+SharingTrait)
	if err != nil {
		return nil, err
	}
	if err := c.completeAll(ctx, sharing, nil); err != nil {
		return nil, err
	}
	return trees, c.addSharing(ctx, trees, sharing)
}

// addTreesWithRoom takes one call to sum up every tree that has any of a class left.
func (c *Client) addTreesWithRoom(ctx context.Context, trees map[string]Tree, class string) error {
	var answer candidates
	if err := c.get(ctx, "/allocation_candidates?resources="+class+":1", &answer); err != nil {
		return err
	}
	found := map[string]Tree{}
	for _, id := range slices.Sorted(maps.Keys(answer.Summaries)) {
		p := answer.Summaries[id]
		p.UUID = id
		found[p.Root] = append(found[p.Root], p)
	}
	maps.Copy(trees, found)
	return nil
}

// addOtherTrees adds the nodes that have no memory left, and those of bare metal, which have a custom class in its place.
//
// A full node is read once, and again when its generation changes. Freeing an allocation
// changes no generation, but then the node has room, and is found among those that have.
func (c *Client) addOtherTrees(ctx context.Context, trees map[string]Tree, roots []string) error {
	missing := map[string]bool{}
	for _, root := range roots {
		if trees[root] == nil {
			missing[root] = true
		}
	}
	if len(missing) == 0 {
		c.full = nil
		return nil
	}
	listed, err := c.list(ctx, "")
	if err != nil {
		return err
	}
	listed = slices.DeleteFunc(listed, func(p *Provider) bool { return !missing[p.Root] })
	if err := c.addFreeBareMetal(ctx, trees, listed); err != nil {
		return err
	}
	listed = slices.DeleteFunc(listed, func(p *Provider) bool { return trees[p.Root] != nil })
	var changed []*Provider
	full := map[string]*Provider{}
	for _, p := range listed {
		if last := c.full[p.UUID]; last != nil && last.Generation == p.Generation {
			p = last
		} else {
			changed = append(changed, p)
		}
		full[p.UUID] = p
		trees[p.Root] = append(trees[p.Root], p)
	}
	if err := c.completeAll(ctx, changed, nil); err != nil {
		return err
	}
	c.full = full
	return nil
}

// addFreeBareMetal asks for each custom class that one of the listed roots has, or may have.
func (c *Client) addFreeBareMetal(ctx context.Context, trees map[string]Tree, listed []*Provider) error {
	classes, unknown := map[string]Stock{}, 0
	for _, p := range listed {
		last := c.full[p.UUID]
		if last == nil || last.Generation != p.Generation {
			unknown++
		}
		if last != nil && last.Stock["MEMORY_MB"].Capacity == 0 {
			maps.Copy(classes, last.Stock)
		}
	}
	if unknown > readAtOnce {
		var answer struct {
			Classes []struct{ Name string } `json:"resource_classes"`
		}
		if err := c.get(ctx, "/resource_classes", &answer); err != nil {
			return err
		}
		for _, class := range answer.Classes {
			classes[class.Name] = Stock{}
		}
	}
	for class := range classes {
		if !strings.HasPrefix(class, "CUSTOM_") {
			continue
		}
		if err := c.addTreesWithRoom(ctx, trees, class); err != nil {
			return err
		}
	}
	return nil
}

// Offering lists the providers that have a class.
func (t Tree) Offering(class string) (offering []*Provider) {
	for _, p := range t {
		if _, offers := p.Stock[class]; offers {
			offering = append(offering, p)
		}
	}
	return offering
}

// Shares says whether a provider from outside the root's own tree offers the class.
func (t Tree) Shares(root, class string) bool {
	return slices.ContainsFunc(t.Offering(class), func(p *Provider) bool { return p.Root != root })
}

// Direct returns the one allocation that there can be of these amounts, or nil
// unless each class has exactly one provider. Whether there is room, only the claim tells.
func (t Tree) Direct(amounts map[string]int64) *Allocation {
	a := &Allocation{Providers: map[string]Share{}}
	for class, n := range amounts {
		offering := t.Offering(class)
		if len(offering) != 1 {
			return nil
		}
		provider := offering[0].UUID
		if a.Providers[provider].Resources == nil {
			a.Providers[provider] = Share{Resources: map[string]int64{}}
		}
		a.Providers[provider].Resources[class] = n
	}
	a.Mappings = map[string][]string{"": slices.Sorted(maps.Keys(a.Providers))}
	return a
}
