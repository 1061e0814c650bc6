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

// grove is the trees of one class under one view.
type grove struct {
	// tree holds all the class's nodes.
	tree    *tree
	demands map[string]*demand
}

// demand follows the searches for one set of needs. When the weighers pack, the best nodes of a
// class are those without room, so a search of the whole class wades through them. A tree of only
// the nodes that fit then saves more than it costs to keep.
type demand struct {
	// costly counts the searches in a row that had to wade.
	costly int
	tree   *tree
}

// treeFor returns the tree to search, up to date.
func (ix *Index) treeFor(c *class, v *view, needs []need) *tree {
	g := v.groveOf(c)
	slot, own := &g.tree, []need(nil)
	if len(g.demands) > 0 {
		if d := g.demands[string(ix.demandKey(needs))]; d != nil && d.costly >= costlySearches {
			if d.tree != nil && d.tree.dropped {
				*d = demand{}
			} else {
				slot, own = &d.tree, needs
			}
		}
	}
	if *slot == nil || (*slot).dropped {
		*slot = ix.plant(ix.newTree(c, v, own))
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
func (ix *Index) noteSearch(g *grove, needs []need, costly bool) {
	if !costly && len(g.demands) == 0 || len(needs) == 0 {
		return
	}
	key := ix.demandKey(needs)
	switch d := g.demands[string(key)]; {
	case !costly:
		delete(g.demands, string(key))
	case d != nil:
		d.costly++
	default:
		if g.demands == nil {
			g.demands = map[string]*demand{}
		}
		for other, d := range g.demands {
			if len(g.demands) < maxDemands {
				break
			}
			if d.tree == nil || d.tree.dropped {
				delete(g.demands, other)
			}
		}
		g.demands[string(key)] = &demand{costly: 1}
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

// dropTrees also forgets the views that are not plain, since they hold nothing but trees.
func (ix *Index) dropTrees() {
	for _, t := range ix.trees {
		*t = tree{dropped: true}
	}
	ix.trees, ix.keyed.views = nil, nil
}
