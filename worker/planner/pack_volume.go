package planner

import (
	"math"
	"slices"
)

// volumes bounds a packing by what the instances need together, as if they could be cut into pieces.
type volumes struct {
	regions  []*region
	regionOf map[*host]*region
	// space is the room that each host would have if all of its instances left that can, and size is that as one figure.
	space map[*host]vector
	size  map[*host]float64
}

// region is some hosts that no instance leaves or enters: a zone, or else all hosts.
type region struct {
	// spare is the space of the hosts that are still on, less what the instances need.
	spare vector
	// least is the least space of any host that could be switched off.
	least vector
}

func (s *search) newVolumes(hosts []*host) *volumes {
	v := &volumes{regionOf: map[*host]*region{}, space: map[*host]vector{}, size: map[*host]float64{}}
	byZone := !slices.ContainsFunc(hosts, s.crossesZones)
	regions := map[string]*region{}
	for _, h := range hosts {
		name := ""
		if byZone {
			name = h.nodes[0].zones[0]
		}
		r := regions[name]
		if r == nil {
			r = &region{least: vector(slices.Repeat([]int64{math.MaxInt64}, maxDimensions))}
			regions[name] = r
			v.regions = append(v.regions, r)
		}
		space, needs := s.spaceAndNeeds(h)
		r.spare.add(&space, 1)
		r.spare.add(&needs, -1)
		for d := range s.dimensions {
			v.size[h] += share(space[d], max(1, s.total[d]))
			if !h.staysOn() {
				r.least[d] = min(r.least[d], space[d])
			}
		}
		v.regionOf[h], v.space[h] = r, space
	}
	return v
}

// crossesZones says whether a host is in several zones, or has an instance that may go to another.
func (s *search) crossesZones(h *host) bool {
	zones := h.nodes[0].zones
	return len(zones) > 1 || slices.ContainsFunc(s.moversOn(h.nodes...), func(inst *instance) bool {
		return !s.staysInside(inst.shape.class, s.classOf([]*verdict{s.zoneVerdict(zones)}))
	})
}

func (s *search) spaceAndNeeds(h *host) (space, needs vector) {
	for _, n := range h.nodes {
		for d, free := range n.free {
			// A node that is overbooked already may stay so, unless there must be headroom.
			if free > 0 || s.task.Headroom > 0 && d < len(n.capacity) {
				space[d] += free
			}
		}
	}
	for _, inst := range s.moversOn(h.nodes...) {
		space.add(&inst.shape.takes, 1)
		needs.add(&inst.shape.needs, 1)
	}
	return space, needs
}

// canSpare says whether the other hosts of its region have the space for all instances.
func (v *volumes) canSpare(h *host) bool {
	space := v.space[h]
	return v.regionOf[h].spare.covers(&space)
}

// withdraw takes a host's space out of its region with the sign -1, and puts it back with +1.
func (v *volumes) withdraw(h *host, sign int64) {
	space := v.space[h]
	v.regionOf[h].spare.add(&space, sign)
}

// mostMore is a quick bound on how many further hosts can be switched off.
func (v *volumes) mostMore() (most int) {
	for _, r := range v.regions {
		count := int64(len(v.space))
		for d, least := range r.least {
			if least > 0 && least < math.MaxInt64 {
				count = min(count, max(0, r.spare[d])/least)
			}
		}
		most += int(count)
	}
	return most
}

// mostToSwitchOff is a closer bound, for which no host may be withdrawn yet. In each dimension, the smallest hosts go first.
func (v *volumes) mostToSwitchOff(hosts []*host) (most int) {
	candidates := map[*region][]*host{}
	for _, h := range hosts {
		if !h.staysOn() {
			candidates[v.regionOf[h]] = append(candidates[v.regionOf[h]], h)
		}
	}
	for r, members := range candidates {
		count := len(members)
		for d, spare := range r.spare {
			var spaces []int64
			for _, h := range members {
				spaces = append(spaces, v.space[h][d])
			}
			slices.Sort(spaces)
			gone := 0
			for gone < len(spaces) && (spaces[gone] <= 0 || spaces[gone] <= spare) {
				spare -= spaces[gone]
				gone++
			}
			count = min(count, gone)
		}
		most += count
	}
	return most
}
