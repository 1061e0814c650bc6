package hardware

import (
	"fmt"
	"strings"
)

// maxCellsTold keeps a reason short on a node with many cells.
const maxCellsTold = 8

// Why says in figures why the guest does not fit, or returns "" if it does.
func (n *Node) Why(g *Guest) string { return n.WhyMetered(g, nil) }

// WhyMetered is Why, and tells the meter what it took.
func (n *Node) WhyMetered(g *Guest, meter Meter) string {
	if !g.sound() {
		return "the guest's hardware is out of range"
	}
	s := newSearch(n, g)
	defer s.close(meter)
	switch has, needs := len(s.node.cells), len(g.Cells); {
	case has == 0 && needs > 0:
		return "reports no NUMA topology; needs " + plural(int64(needs), "cell")
	case has < needs:
		return fmt.Sprintf("has %s; needs %d", plural(int64(has), "NUMA cell"), needs)
	case !s.seatAll():
		return s.whyNoSeat()
	case !s.choose():
		return s.whyNoDevices()
	}
	return ""
}

// whyNoSeat follows a failed seatAll.
func (s *search) whyNoSeat() string {
	guest := len(s.rooms) - 1
	reason := s.shortages(guest)
	if len(s.Cells) == 1 {
		return reason
	}
	seated := guest
	for len(s.rooms) < len(s.Cells) {
		if s.seatNext() {
			seated++
		}
	}
	return fmt.Sprintf("room for %d of %d guest cells: %s", seated, len(s.Cells), reason)
}

// shortages tells what each host cell lacks for a guest cell, with the cells that lack the same together.
func (s *search) shortages(guest int) string {
	var byResource [pagedMemory + 1][]string
	var needs [len(byResource)]int64
	lacking := 0
	for i := range s.node.cells {
		c := &s.node.cells[i]
		short := c.lacks(&s.demand, guest)
		if short.of == nothing {
			continue
		}
		lacking++
		if lacking > maxCellsTold {
			continue
		}
		has := fmt.Sprint(max(0, short.has))
		if byResource[short.of] == nil {
			has = s.describe(short.of, max(0, short.has))
		}
		byResource[short.of], needs[short.of] = append(byResource[short.of], fmt.Sprintf("cell %d has %s", c.id, has)), short.needs
	}
	var parts []string
	for of, cells := range byResource {
		if cells == nil {
			continue
		}
		parts = append(parts, fmt.Sprintf("%s; needs %d", strings.Join(cells, ", "), needs[of]))
		if resource(of) == wholePages {
			parts[len(parts)-1] += " MB in whole pages"
		}
	}
	if lacking > maxCellsTold {
		parts = append(parts, "no room in "+plural(int64(lacking-maxCellsTold), "other cell"))
	}
	return strings.Join(parts, "; ")
}

func (d *demand) describe(of resource, has int64) string {
	switch of {
	case singleThreads:
		return plural(has, "thread") + " a core"
	case dedicatedCPUs:
		return plural(has, "free dedicated CPU")
	case pairedCPUs:
		return plural(has, "free dedicated CPU") + " on cores with two or more free threads"
	case sharedCPUs:
		return plural(has, "shared CPU")
	case vcpuRoom:
		return fmt.Sprintf("%s left at ratio %g", plural(has, "shared vCPU"), d.cpuRatio)
	case freeMemory:
		return fmt.Sprintf("%d MB free", has)
	case memoryRoom:
		return fmt.Sprintf("%d MB left at ratio %g", has, d.ramRatio)
	case unpagedMemory:
		return fmt.Sprintf("%d MB of ordinary memory", has)
	case wholePages:
		return fmt.Sprintf("%d KB a page", has)
	default:
		return fmt.Sprintf("%d MB free in %s", has, pagesName(d.PageSizeKB))
	}
}

func pagesName(sizeKB int64) string {
	switch sizeKB {
	case PagesSmall:
		return "small pages"
	case PagesLarge:
		return "large pages"
	case PagesAny:
		return "pages of one size"
	default:
		return fmt.Sprintf("%d KB pages", sizeKB)
	}
}

// whyNoDevices follows a failed choose.
func (s *search) whyNoDevices() string {
	if s.gaveUp() {
		return fmt.Sprintf("found no cells with all the devices near in %d steps, and gave up", maxSteps)
	}
	var usable cellSet
	for _, room := range s.rooms {
		usable = usable.union(room)
	}
	at := s.supply.placeOf(usable)
	var wanted []string
	for r, request := range s.Devices {
		name := request.Alias
		if len(s.Cells) > 0 {
			name += " (" + request.Policy + ")"
		}
		if near := s.supply.near(1<<r, at); near < request.Count {
			return fmt.Sprintf("has %s for %s%s; needs %d", plural(near, "free device"), name, s.nearWhat(), request.Count)
		}
		wanted = append(wanted, fmt.Sprintf("%d of %s", request.Count, name))
	}
	total := s.supply.near(s.supply.allRequests(), at)
	reason := fmt.Sprintf("has %s%s; needs %s", plural(total, "suitable free device"), s.nearWhat(), strings.Join(wanted, " and "))
	if s.supply.assign(usable) {
		return reason + " near " + plural(int64(len(s.Cells)), "cell")
	}
	return reason + ", which compete for them"
}

func (s *search) nearWhat() string {
	if len(s.Cells) == 0 {
		return ""
	}
	return " across the cells with room"
}

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
