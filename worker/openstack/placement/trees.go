package placement

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// Tree is all the providers that can serve an instance on one node: the node's own, and those that share with it.
type Tree []*Provider

// byRoot sorts providers into trees, each in order of uuid.
func byRoot(providers []*Provider) map[string]Tree {
	trees := map[string]Tree{}
	for _, p := range slices.SortedFunc(slices.Values(providers), func(a, b *Provider) int { return strings.Compare(a.UUID, b.UUID) }) {
		trees[p.Root] = append(trees[p.Root], p)
	}
	return trees
}

// sweepCost is how many trees Placement sums up in one answer, in the time that it takes to read one by itself.
const sweepCost = 16

// readTrees reads the roots that are due, without the providers that share with them. If those are many, or with all,
// it asks for every tree that has any room, with one call for a class. Only what is left then costs calls of its own.
func (c *Client) readTrees(ctx context.Context, listed map[string]Tree, due []string, all bool) (map[string]Tree, error) {
	trees := map[string]Tree{}
	if all {
		if err := c.addTreesWithRoom(ctx, trees, "MEMORY_MB"); err != nil {
			return nil, err
		}
	}
	isRead := func(root string) bool { return trees[root] != nil }
	manyAreLeft := func() bool {
		return len(slices.DeleteFunc(slices.Clone(due), isRead)) > max(readAtOnce, len(listed)/sweepCost)
	}
	// Bare metal has a custom class in place of memory, and only a sweep finds that a node of it was freed.
	hasOthers := all && len(listed)-len(trees) > readAtOnce
	if hasOthers || manyAreLeft() {
		classes, err := c.classes(ctx)
		if err != nil {
			return nil, err
		}
		for _, class := range classes {
			wanted := manyAreLeft() || hasOthers && strings.HasPrefix(class, "CUSTOM_")
			if !wanted || all && class == "MEMORY_MB" {
				continue
			}
			if err := c.addTreesWithRoom(ctx, trees, class); err != nil {
				return nil, err
			}
		}
	}
	var others []*Provider
	for _, root := range slices.DeleteFunc(due, isRead) {
		trees[root] = listed[root]
		others = append(others, listed[root]...)
	}
	return trees, c.completeAll(ctx, others, nil)
}

// classes lists those of which a compute node is likely to have some left, the likeliest first.
func (c *Client) classes(ctx context.Context) ([]string, error) {
	var answer struct {
		Classes []struct{ Name string } `json:"resource_classes"`
	}
	err := c.get(ctx, "/resource_classes", &answer)
	classes := []string{"MEMORY_MB", "VCPU"}
	for _, class := range answer.Classes {
		if strings.HasPrefix(class.Name, "CUSTOM_") {
			classes = append(classes, class.Name)
		}
	}
	return classes, err
}

// addTreesWithRoom takes one call to sum up every tree that has any of a class left.
func (c *Client) addTreesWithRoom(ctx context.Context, trees map[string]Tree, class string) error {
	var answer candidates
	if err := c.get(ctx, "/allocation_candidates?resources="+class+":1", &answer); err != nil {
		return err
	}
	maps.Copy(trees, answer.trees())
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

// Pool returns the sharing provider from which a root takes all it has of a class, or nil.
func (t Tree) Pool(root, class string) *Provider {
	if offering := t.Offering(class); len(offering) == 1 && offering[0].Root != root {
		return offering[0]
	}
	return nil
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
