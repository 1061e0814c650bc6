package index

import (
	"cmp"
	"encoding/binary"
	"slices"
)

const (
	// The trees of one index take at most about this much memory.
	forestBytes = 96 << 20
	// A demand gets a tree of its own after this many costly searches in a row.
	costlySearches = 3
	maxDemands     = 256
)

// demand follows the searches for one set of needs in one class. When packing,
// the best nodes of a class are those without room, so its own tree prunes
// nothing, and a tree of the nodes that fit pays for its upkeep.
type demand struct {
	costly int
	tree   *tree
}

// treeFor returns the tree to search, up to date.
func (ix *Index) treeFor(c *class, needs []need) *tree {
	slot, own := &c.tree, []need(nil)
	if len(c.demands) > 0 {
		if d := c.demands[string(ix.demandKey(needs))]; d != nil && d.costly >= costlySearches {
			if d.tree != nil && d.tree.dropped {
				*d = demand{}
			} else {
				slot, own = &d.tree, needs
			}
		}
	}
	if *slot == nil || (*slot).dropped {
		*slot = ix.plant(ix.newTree(c, own))
	}
	ix.uses++
	(*slot).usedAt = ix.uses
	(*slot).repair(ix)
	return *slot
}

func (ix *Index) demandKey(needs []need) []byte {
	key := ix.classes.key[:0]
	for _, n := range needs {
		key = binary.AppendVarint(append(key, byte(n.column)), n.amount)
	}
	ix.classes.key = key
	return key
}

// noteSearch records whether a search of a class's own tree was costly.
func (ix *Index) noteSearch(c *class, needs []need, costly bool) {
	if !costly && len(c.demands) == 0 || len(needs) == 0 {
		return
	}
	key := ix.demandKey(needs)
	switch d := c.demands[string(key)]; {
	case !costly:
		delete(c.demands, string(key))
	case d != nil:
		d.costly++
	default:
		if c.demands == nil {
			c.demands = map[string]*demand{}
		}
		for other, d := range c.demands {
			if len(c.demands) < maxDemands {
				break
			}
			if d.tree == nil || d.tree.dropped {
				delete(c.demands, other)
			}
		}
		c.demands[string(key)] = &demand{costly: 1}
	}
}

// plant adds a tree, in place of the one unused for longest if there are enough.
func (ix *Index) plant(t *tree) *tree {
	if most := min(max(forestBytes/(10*len(t.levels[0])), 8), 1024); len(ix.trees) >= most {
		oldest := slices.MinFunc(ix.trees, func(a, b *tree) int { return cmp.Compare(a.usedAt, b.usedAt) })
		ix.trees = slices.DeleteFunc(ix.trees, func(t *tree) bool { return t == oldest })
		*oldest = tree{dropped: true}
	}
	ix.trees = append(ix.trees, t)
	return t
}

func (ix *Index) dropTrees() {
	for _, t := range ix.trees {
		*t = tree{dropped: true}
	}
	ix.trees = nil
}
