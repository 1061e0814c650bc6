package report

import (
	"math"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/view"
)

// moment is a place in the file.
type moment struct {
	UnixMilli int64 `json:"time"`
	// Requests and Refused count from the file's start.
	Requests int `json:"requests"`
	Refused  int `json:"refused"`
}

// point is the whole fleet at one moment.
type point struct {
	moment
	// Percent is the use of vCPUs, RAM and disk, and the share of the nodes that hold an instance.
	Percent   [4]float64 `json:"percent"`
	Nodes     int        `json:"nodes"`
	InUse     int        `json:"-"`
	Instances int64      `json:"instances"`
}

// frame is each node at one moment.
type frame struct {
	moment
	cells []cell
}

type cell struct {
	node messages.NodeName
	// values holds the node's status, the percentages of its vCPUs, RAM and disk, and its instances, low byte first.
	values [cellBytes]byte
}

// These are shared with page.js. A status of 0 is a node that the fleet does not have at that moment.
const (
	cellBytes      = 6
	statusUp       = 1
	statusDown     = 2
	statusDisabled = 3
	noCapacity     = 255
)

type stock struct{ used, capacity float64 }

// nodeView is what the page shows of a node.
type nodeView struct {
	messages.HostRow
	stocks [3]stock
}

// percent is finite whatever a node reports.
func (s stock) percent() float64 {
	if s.capacity <= 0 {
		return 0
	}
	return 100 * min(max(s.used/s.capacity, 0), 1e4)
}

func (r *Report) moment() moment {
	return moment{r.player.Fleet().State().Time().UnixMilli(), r.decisions.Requests, r.decisions.Refused}
}

// nodes is Fleet.Hosts without the megabytes that each sample of a large fleet would leave behind.
func (r *Report) nodes(yield func(nodeView) bool) {
	settings, meter := r.player.Fleet().Settings(), r.player.Fleet().Meter()
	downTime, ratios := settings.DownTime(), settings.Ratios()
	for _, h := range r.player.Fleet().State().Nodes() {
		n := nodeView{HostRow: h.Row(downTime, ratios)}
		for resource, class := range [...]string{state.VCPU, state.MemoryMB, state.DiskGB} {
			if u := meter.Usage(h, class); u.Capacity > 0 {
				n.stocks[resource] = stock{float64(u.Used), float64(u.Capacity)}
			}
		}
		if !yield(n) {
			return
		}
	}
}

func (r *Report) point() point {
	p := point{moment: r.moment(), Nodes: r.player.Fleet().State().Len()}
	var totals [3]stock
	for n := range r.nodes {
		p.Instances += n.NumInstances
		if n.NumInstances > 0 {
			p.InUse++
		}
		if view.StatusOf(&n.HostRow) != view.Up {
			continue // its room is of no use to anybody
		}
		for resource, s := range n.stocks {
			totals[resource].used += s.used
			totals[resource].capacity += s.capacity
		}
	}
	for resource, s := range totals {
		p.Percent[resource] = s.percent()
	}
	p.Percent[3] = stock{float64(p.InUse), float64(p.Nodes)}.percent()
	return p
}

func (r *Report) frame() frame {
	f := frame{r.moment(), make([]cell, 0, r.player.Fleet().State().Len())}
	for n := range r.nodes {
		f.cells = append(f.cells, newCell(&n))
	}
	return f
}

func newCell(n *nodeView) cell {
	c := cell{node: messages.NodeName{Host: n.Host, Node: n.Node}}
	c.values[0] = [...]byte{view.Up: statusUp, view.Down: statusDown, view.Disabled: statusDisabled}[min(view.Disabled, view.StatusOf(&n.HostRow))]
	for resource, s := range n.stocks {
		c.values[1+resource] = noCapacity
		if s.capacity > 0 {
			c.values[1+resource] = byte(min(math.Round(s.percent()), noCapacity-1))
		}
	}
	instances := min(max(n.NumInstances, 0), math.MaxUint16)
	c.values[4], c.values[5] = byte(instances), byte(instances>>8)
	return c
}

// heatMap holds frames compactly: each has cellBytes for each of Names.
type heatMap struct {
	Names  []string      `json:"names"`
	Frames []packedFrame `json:"frames"`
}

type packedFrame struct {
	moment
	Cells []byte `json:"cells"`
}

func newHeatMap(frames []frame) heatMap {
	m := heatMap{Names: []string{}}
	index := map[messages.NodeName]int{}
	for _, f := range frames {
		for _, c := range f.cells {
			if _, known := index[c.node]; !known {
				index[c.node] = len(m.Names)
				m.Names = append(m.Names, plain(view.NodeName(c.node.Host, c.node.Node)))
			}
		}
	}
	for _, f := range frames {
		packed := make([]byte, cellBytes*len(m.Names))
		for _, c := range f.cells {
			copy(packed[cellBytes*index[c.node]:], c.values[:])
		}
		m.Frames = append(m.Frames, packedFrame{f.moment, packed})
	}
	return m
}
