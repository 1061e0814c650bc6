package page

import (
	"math"
	"slices"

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

// lineClasses each have a line in the chart over time. The hosts in use have one more.
var lineClasses = []string{state.VCPU, state.MemoryMB, state.DiskGB}

func lineNames() (names []string) {
	for _, class := range lineClasses {
		names = append(names, view.ClassLabel(class))
	}
	return append(names, "Hosts in use")
}

// point is the whole fleet at one moment.
type point struct {
	moment
	// Percent has a value for each of lineNames.
	Percent   []float64 `json:"percent"`
	Nodes     int       `json:"nodes"`
	Instances int64     `json:"instances"`
}

// frame is each node at one moment.
type frame struct {
	moment
	cells []cell
}

type cell struct {
	node   messages.NodeName
	values [firstColumn + mostColumns]byte
}

// These are the places of a cell's values. report.js reads them in this order.
const (
	// statusByte holds a view.Status plus 1, since 0 is a node that the fleet does not have at that moment.
	statusByte = iota
	instancesLowByte
	instancesHighByte
	// fullestByte holds the percentage of the node's fullest class, and fullestClassByte that class's place in heatMap.Classes.
	fullestByte
	fullestClassByte
	// From firstColumn on, there is a percentage for each of the first classes.
	firstColumn
)

const (
	mostColumns = 11
	// absent stands for the percentage of a class that a node lacks, and for a class beyond the names that a byte can count.
	absent = 255
)

func (r *Report) moment() moment {
	return moment{r.player.Fleet().State().Time().UnixMilli(), r.sampler.tally.Requests, r.sampler.tally.Refused}
}

func (r *Report) point() point {
	const mostShare = 1e4 // keeps the axis finite whatever a node reports
	usage := r.player.Fleet().Usage()
	p := point{moment: r.moment(), Nodes: usage.Nodes, Instances: usage.Instances}
	for _, class := range lineClasses {
		p.Percent = append(p.Percent, 100*min(usage.Stock(class).Share(), mostShare))
	}
	p.Percent = append(p.Percent, 100*float64(usage.HostsInUse)/float64(max(1, usage.Hosts)))
	return p
}

func (r *Report) frame() frame {
	f := frame{r.moment(), make([]cell, 0, r.player.Fleet().State().Len())}
	for _, node := range r.player.Fleet().NodeUsage() {
		f.cells = append(f.cells, r.cell(node))
	}
	return f
}

func (r *Report) cell(node *view.Node) cell {
	c := cell{node: messages.NodeName{Host: node.Host, Node: node.Node}}
	instances := min(max(node.Instances, 0), math.MaxUint16)
	c.values[statusByte] = byte(node.Status) + 1
	c.values[instancesLowByte] = byte(instances)
	c.values[instancesHighByte] = byte(instances >> 8)
	for i := fullestByte; i < len(c.values); i++ {
		c.values[i] = absent
	}
	for _, stock := range node.Stocks {
		if column := r.placeOfClass(stock.Class); column < mostColumns && stock.Capacity > 0 {
			c.values[firstColumn+column] = percentByte(stock)
		}
	}
	if fullest, found := node.Fullest(""); found {
		c.values[fullestByte] = percentByte(fullest)
		c.values[fullestClassByte] = byte(r.placeOfClass(fullest.Class))
	}
	return c
}

func percentByte(stock view.Stock) byte { return byte(min(view.WholePercent(stock.Share()), absent-1)) }

// placeOfClass returns a class's place in r.classes, and adds a new class while there is room.
func (r *Report) placeOfClass(class string) int {
	if at := slices.Index(r.classes, class); at >= 0 {
		return at
	}
	if len(r.classes) == absent {
		return absent
	}
	r.classes = append(r.classes, class)
	return len(r.classes) - 1
}

// heatMap holds frames compactly: each has CellBytes for each of Names.
type heatMap struct {
	Names     []string      `json:"names"`
	Classes   []string      `json:"classes"`
	CellBytes int           `json:"cellBytes"`
	Frames    []packedFrame `json:"frames"`
}

type packedFrame struct {
	moment
	Cells []byte `json:"cells"`
}

func newHeatMap(frames []frame, classes []string) heatMap {
	m := heatMap{Names: []string{}, Classes: []string{}, CellBytes: firstColumn + min(len(classes), mostColumns)}
	for _, class := range classes {
		m.Classes = append(m.Classes, Plain(view.ClassLabel(class)))
	}
	index := map[messages.NodeName]int{}
	for _, f := range frames {
		for _, c := range f.cells {
			if _, known := index[c.node]; !known {
				index[c.node] = len(m.Names)
				m.Names = append(m.Names, Plain(view.NodeName(c.node.Host, c.node.Node)))
			}
		}
	}
	for _, f := range frames {
		packed := make([]byte, m.CellBytes*len(m.Names))
		for _, c := range f.cells {
			copy(packed[m.CellBytes*index[c.node]:], c.values[:m.CellBytes])
		}
		m.Frames = append(m.Frames, packedFrame{f.moment, packed})
	}
	return m
}
