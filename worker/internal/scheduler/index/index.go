// Package index finds the best nodes for a request without looking at most of them. Its answers
// are those of a rules.Scan, to the last bit. These are its parts:
//   - A column holds a weigher's value, or a limit's room, for each node. It is refreshed from a list of the nodes that changed.
//   - A keyed column holds, for one key, the values of a weigher that reads the request, or a large server group's members on each host.
//     A view is the set of them that a request needs.
//   - A verdict is a bitmap for one static filter and key. A filter that reads only traits and aggregates runs once for each kind of node.
//   - A class is the nodes that pass all of a request's static filters. Requests with different keys share one if the same nodes pass.
//   - A tree, for each class and view, is 8-way over leaves of 16 nodes. It has each column's range, and the best weight under remembered scales.
//
// A decision finds each weigher's range over the survivors, and then the best few nodes, both by branch and bound. A bound on
// how far the scales have drifted since the tree remembered them keeps this exact. The tree is rescaled once drift has cost as
// much as rescaling. Filters that read usage run only on nodes that could change the result.
//
// When packing, the best nodes of a class are those without room, and its tree prunes little. A demand whose searches stay
// costly therefore gets a tree of only the nodes that fit it. Trees take at most about 96 MB, keyed columns 64 MB and
// verdicts 32 MB. The rest is dropped, and made again when it is needed.
//
// Three things hold whenever a search reads the index:
//   - Every column has the present value of every node, since each search first drains the map's watcher.
//   - A cached verdict, keyed column or tree may be behind, but knows its place in a log of changes, and catches up before it is used.
//   - No node comes or goes during a request, so positions stay as they are until the next one.
package index

import (
	"math"
	"time"

	"github.com/novasched/novasched/worker/internal/bitmap"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// Index holds what deciding reads of each node, in arrays. A node's place in them is its position.
// A build hands out positions in the order of the nodes' names, and later nodes get the next free ones.
// Like the map that it follows, it is not safe for concurrent use.
type Index struct {
	fleet    *state.HostStateMap
	watcher  *state.Watcher
	weighers []*rules.Weigher
	downTime time.Duration
	query    Search // reused by each request

	layout
}

// layout is all that a build replaces.
type layout struct {
	// size counts the positions, used or not. It is a multiple of 128.
	size int
	// nodes holds the node at each position that was handed out, or nil if that node was removed.
	nodes   []*state.HostState
	present bitmap.Set
	// sorted counts the positions that the build handed out, which are in the order of names.
	sorted int
	// bySlot gives the position of each node of the build, by its slot less firstSlot.
	// positions gives it for the nodes that came later.
	firstSlot int
	bySlot    []int32
	positions map[int]int32

	columns []column // by weigher
	rooms   []*roomColumn
	// plain is the view of the requests that need no keyed column.
	plain view
	keyed keyedCache

	// kinds numbers the state.Kind of the node at each position.
	kinds   []int32
	kindIDs map[state.Kind]int32
	// upUntil is when each node's last heartbeat grows too old, by the fold's clock. It is 0 for a node that is down.
	upUntil []int64
	// nextDown is no later than the least upUntil of the nodes that are up.
	nextDown int64

	// changed logs the nodes that got a new value in a column, and trees follow it.
	// moved logs those whose identity or liveness changed, and verdicts follow it.
	// touched logs any change but a heartbeat, and keyed columns follow it.
	changed, moved, touched changeLog

	classes classCache
	trees   []*tree
	// uses counts searches, to tell which tree has been idle for longest.
	uses uint64
}

// column is one weigher's values and multipliers.
type column struct {
	// values is nil while every node has the value constant. That is 0 for a weigher that reads the request.
	values   []float64
	constant float64
	// multipliers is nil while no node has an override. All lie from least to most.
	multipliers []float64
	least, most float64
}

// New returns an index that follows the map until it is closed. It is built when it is first used.
func New(fleet *state.HostStateMap, weighers []*rules.Weigher, downTime time.Duration) *Index {
	return &Index{fleet: fleet, watcher: fleet.Watch(), weighers: weighers, downTime: downTime}
}

// Fresh returns a new index of the same map, with nothing cached. The caller must close it.
func (ix *Index) Fresh() *Index { return New(ix.fleet, ix.weighers, ix.downTime) }

// Close stops following the map.
func (ix *Index) Close() { ix.watcher.Close() }

// build gives every node a position in the order of their names, and leaves a few free for new nodes.
func (ix *Index) build() {
	nodes := ix.fleet.Nodes()
	size := (len(nodes) + len(nodes)/32 + 32 + 127) &^ 127
	ix.layout = layout{
		size: size, nodes: append(make([]*state.HostState, 0, size), nodes...), sorted: len(nodes),
		positions: map[int]int32{}, present: make(bitmap.Set, size/64),
		kinds: make([]int32, size), kindIDs: map[state.Kind]int32{},
		upUntil: make([]int64, size), nextDown: math.MaxInt64,
	}
	first, last := math.MaxInt, 0
	for _, h := range nodes {
		first, last = min(first, h.Slot()), max(last, h.Slot())
	}
	if len(nodes) > 0 {
		ix.firstSlot, ix.bySlot = first, make([]int32, last-first+1)
	}
	for _, w := range ix.weighers {
		c := column{least: w.MultiplierOf(nil), most: w.MultiplierOf(nil)}
		if w.Raw != nil && len(nodes) > 0 {
			c.constant = w.Value(w.Raw(nodes[0]))
		}
		ix.columns = append(ix.columns, c)
	}
	ix.reshape()
	for pos, h := range nodes {
		ix.bySlot[h.Slot()-first] = int32(pos)
		ix.present.Put(pos, true)
		ix.readIdentity(pos, h)
		ix.readUsage(pos, h)
	}
}

// position returns the position of a node that the index holds.
func (ix *Index) position(h *state.HostState) int {
	pos, _ := ix.find(h)
	return pos
}

func (ix *Index) find(h *state.HostState) (int, bool) {
	if at := h.Slot() - ix.firstSlot; at >= 0 && at < len(ix.bySlot) {
		pos := int(ix.bySlot[at])
		return pos, ix.nodes[pos] == h
	}
	pos, found := ix.positions[h.Slot()]
	return int(pos), found
}

// refresh catches up with the map. It builds anew only between requests, since
// no node comes or goes within one.
func (ix *Index) refresh() {
	outgrown := ix.size == 0
	ix.watcher.Drain(func(h *state.HostState, change state.Change) {
		outgrown = outgrown || !ix.follow(h, change)
	})
	if outgrown || len(ix.nodes) > 2*ix.fleet.Len()+128 || len(ix.kindIDs) > 2*ix.size {
		ix.build()
	}
	if now := ix.fleet.Clock(); now > ix.nextDown {
		ix.nextDown = math.MaxInt64
		for pos, until := range ix.upUntil[:len(ix.nodes)] {
			if until >= now {
				ix.nextDown = min(ix.nextDown, until)
			} else if until != 0 {
				ix.upUntil[pos] = 0
				ix.moved.add(pos, ix.size)
			}
		}
	}
}

// follow takes in one change of a node. It returns false if there is no position left for a new node.
func (ix *Index) follow(h *state.HostState, change state.Change) bool {
	pos, found := ix.find(h)
	switch {
	case change&state.Removed != 0:
		if found {
			ix.nodes[pos], ix.upUntil[pos] = nil, 0
			ix.present.Put(pos, false)
			ix.moved.add(pos, ix.size)
			delete(ix.positions, h.Slot())
			ix.touchHost(h.Host())
		}
		return true
	case !found && len(ix.nodes) == ix.size:
		return false
	case !found:
		pos = len(ix.nodes)
		ix.nodes, ix.positions[h.Slot()] = append(ix.nodes, h), int32(pos)
		ix.present.Put(pos, true)
	}
	if change&state.ChangedIdentity != 0 {
		ix.readIdentity(pos, h)
		ix.moved.add(pos, ix.size)
	} else if change&state.ChangedHeartbeat != 0 && ix.readLiveness(pos, h) {
		ix.moved.add(pos, ix.size)
	}
	if change == state.ChangedHeartbeat {
		return true
	}
	if ix.readUsage(pos, h) || change&state.ChangedIdentity != 0 {
		ix.changed.add(pos, ix.size/4)
	}
	ix.touch(pos)
	return true
}

// readLiveness notes until when a node counts as up, and says whether the node went up or down.
func (ix *Index) readLiveness(pos int, h *state.HostState) bool {
	wasUp := ix.upUntil[pos] != 0
	ix.upUntil[pos] = 0
	if !h.Up(ix.downTime) {
		return wasUp
	}
	age, _ := h.SinceHeartbeat()
	until := ix.fleet.Clock() + int64(ix.downTime-age)
	if until == 0 || until < ix.fleet.Clock() {
		until = math.MaxInt64
	}
	ix.upUntil[pos], ix.nextDown = until, min(ix.nextDown, until)
	return !wasUp
}

// readIdentity notes a node's liveness, kind and multipliers.
func (ix *Index) readIdentity(pos int, h *state.HostState) {
	ix.readLiveness(pos, h)
	kind, known := ix.kindIDs[h.Kind()]
	if !known {
		kind = int32(len(ix.kindIDs))
		ix.kindIDs[h.Kind()] = kind
	}
	ix.kinds[pos] = kind
	for i, w := range ix.weighers {
		c, m := &ix.columns[i], w.MultiplierOf(h)
		if c.multipliers == nil && m != c.least {
			c.multipliers = ix.filled(c.least)
			ix.reshape()
		}
		if c.multipliers != nil {
			c.multipliers[pos] = m
			c.least = min(c.least, m)
			c.most = max(c.most, m)
		}
	}
}

// readUsage brings the columns up to date for one node, and says whether any changed.
func (ix *Index) readUsage(pos int, h *state.HostState) (changed bool) {
	for i, w := range ix.weighers {
		if w.Raw == nil {
			continue
		}
		c, value := &ix.columns[i], w.Value(w.Raw(h))
		if c.values == nil && value != c.constant {
			c.values = ix.filled(c.constant)
			ix.reshape()
		}
		if c.values != nil && c.values[pos] != value {
			c.values[pos], changed = value, true
		}
	}
	for _, c := range ix.rooms {
		if room := h.Room(c.limit); c.room[pos] != room {
			c.room[pos], changed = room, true
		}
	}
	return changed
}

func (ix *Index) filled(value float64) []float64 {
	values := make([]float64, ix.size)
	for i := range values {
		values[i] = value
	}
	return values
}

// counts says whether the weigher can add anything to any weight.
func (c *column) counts() bool { return c.least != 0 || c.multipliers != nil }

// reshape discards the trees, whose layout follows the columns that vary.
func (ix *Index) reshape() {
	ix.dropTrees()
	ix.plain = ix.newView(nil, nil)
}
