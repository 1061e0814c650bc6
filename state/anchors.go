package state

import (
	"maps"
	"slices"
)

// findAnchors sets the hosts that hold a member which the request is not placing.
func (c *Census) findAnchors(placing []string) {
	moving := newCounts("")
	for _, id := range slices.Compact(slices.Sorted(slices.Values(placing))) {
		if inst := c.fleet.instances.get(id); inst != nil {
			moving.tally(inst, +1)
		}
	}
	c.anchors = map[*host]struct{}{}
	for h := range c.hosts {
		if c.onHost(h) > moving.hosts[h] {
			c.anchors[h] = struct{}{}
		}
	}
}

// dropUnsureAnchors keeps the hosts that hold a member whichever way the moves under way end. An instance that runs
// beside a moving member may also follow it, since staying behind would be no safer.
func (c *Census) dropUnsureAnchors(members map[*instance]bool, leftBehind []*host, placing []string) {
	m := c.fleet
	placedFrom := map[*host]bool{}
	for _, id := range placing {
		if inst := m.instances.get(id); inst != nil {
			delete(members, inst)
			for h := range inst.listings {
				placedFrom[h.host] = true
			}
		}
	}
	clear(c.anchors)
	for _, h := range leftBehind {
		c.anchors[h] = struct{}{}
	}
	for inst := range members {
		target := m.target(inst)
		arrived := m.arrivedOn(inst)
		switch {
		case target != nil:
			if c.moving == "" || inst.id < c.moving {
				c.moving = inst.id
			}
			for h := range inst.listings {
				if placedFrom[h.host] {
					c.anchors[target] = struct{}{}
				}
			}
		case arrived != nil:
			c.anchors[arrived.host] = struct{}{}
		default:
			for h := range inst.hosts() {
				c.anchors[h] = struct{}{}
			}
		}
	}
}

// Anchors lists, by name, the hosts to which affinity binds the next instance.
// With none, any host will do, unless a member is Moving.
func (c *Census) Anchors() []string {
	names := hostNames(maps.Keys(c.anchors), len(c.anchors))
	slices.Sort(names)
	return names
}

// Moving names a member of an affinity group whose move is under way, or is "".
// Until that move ends, nobody can know which host the member will be on.
func (c *Census) Moving() string { return c.moving }
