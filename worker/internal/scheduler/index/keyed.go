package index

import (
	"encoding/binary"
	"slices"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

const (
	// Requests choose the keys, so all keyed columns are dropped once they take this much memory, or make this many views.
	maxKeyedColumnBytes = 64 << 20
	maxViews            = 1024
	// A search that looks at no more than this many of a server group's hosts is as quick as one with a column.
	fewHosts = 32
	// gateOwner stands in place of a weigher's number in the name of a gate.
	gateOwner = -1
)

// keyedColumn holds a figure of each node that depends on the request too, for all requests with one key.
// It is worked out only by such a request, with that request's own plug-in.
//
// A weigher with a Score.Key gets its column at once, since the only other way is a scan. A server
// group gets one when searches have spent about as much on its hosts as the column costs to fill.
type keyedColumn struct {
	// values is nil until the column is filled.
	values []float64
	// mark is how far the values have followed the index's log of touched nodes.
	mark int
	// changed logs the nodes whose value changed, for the trees.
	changed changeLog
	// waded counts the hosts of a server group that searches have looked at for want of this column.
	waded int
	// id tells the column from others in the key of a view.
	id int
}

// keyedName is a weigher's number, or gateOwner, and a key.
type keyedName struct {
	owner int
	key   string
}

// keyedCache holds the keyed columns and the views of them. Anything in it can be dropped and made again.
type keyedCache struct {
	columns map[keyedName]*keyedColumn
	views   map[string]*view
	bytes   int

	// Each search reuses these.
	byWeigher []*keyedColumn
	viewKey   []byte
}

func (ix *Index) touch(pos int) {
	if len(ix.keyed.columns) > 0 {
		ix.touched.add(pos, ix.size/4)
	}
}

// touchHost is for a host that lost a node, and with it perhaps members of a server group.
func (ix *Index) touchHost(host string) {
	if len(ix.keyed.columns) > 0 {
		nodes := ix.fleet.NodesOf(host)
		for _, h := range nodes {
			// One node is enough, since a group's column reads all nodes of a touched host again.
			if pos, found := ix.find(h); found {
				ix.touch(pos)
				return
			}
		}
	}
}

// trimKeyed drops the keyed columns and their trees if they have grown past their bounds. It runs between requests.
func (ix *Index) trimKeyed() {
	if ix.keyed.bytes <= maxKeyedColumnBytes && len(ix.keyed.views) <= maxViews {
		return
	}
	ix.keyed = keyedCache{}
	ix.trees = slices.DeleteFunc(ix.trees, func(t *tree) bool { return t.view != &ix.plain })
}

func (ix *Index) keyedColumn(name keyedName) *keyedColumn {
	k := &ix.keyed
	if k.columns[name] == nil {
		if k.columns == nil {
			k.columns = map[keyedName]*keyedColumn{}
		}
		k.columns[name] = &keyedColumn{mark: -1, id: len(k.columns)}
		k.bytes += len(name.key) + 256
	}
	return k.columns[name]
}

// wade notes that a search looked at so many hosts of the request's group, for want of one owner's column.
func (ix *Index) wade(p *rules.Prepared, owner, hosts int) {
	if hosts > fewHosts {
		ix.keyedColumn(keyedName{owner, p.GroupKey()}).waded += hosts
	}
}

// groupColumn returns one owner's column for the request's group if it is worth its upkeep, and otherwise nil.
func (ix *Index) groupColumn(p *rules.Prepared, owner int) *keyedColumn {
	if len(ix.keyed.columns) == 0 {
		return nil
	}
	c := ix.keyed.columns[keyedName{owner, p.GroupKey()}]
	if c == nil || c.waded < ix.size/4 {
		return nil
	}
	if _, recent := ix.touched.since(c.mark); !recent && c.mark >= 0 {
		// The group has been idle for so long that its column must be filled afresh, and must earn that again.
		c.mark, c.waded = -1, 0
		return nil
	}
	return c
}

// viewFor brings up to date the keyed columns that a request needs, and returns their view.
// gated says that a step of the request keeps its group's members apart.
func (ix *Index) viewFor(p *rules.Prepared, gated bool) *view {
	k := &ix.keyed
	k.byWeigher, k.viewKey = k.byWeigher[:0], k.viewKey[:0]
	for i := range p.Scores {
		var c *keyedColumn
		switch score := &p.Scores[i]; {
		case score.Raw == nil || ix.weighers[i].Raw != nil:
		case score.Only == nil && score.Key != "":
			c = ix.keyedColumn(keyedName{i, score.Key})
		case score.CountsMembers:
			c = ix.groupColumn(p, i)
		}
		k.byWeigher = append(k.byWeigher, c)
		if c != nil {
			ix.catchUp(p, c, p.Scores[i].CountsMembers, func(h *state.HostState) float64 { return p.Value(i, h) })
			k.viewKey = binary.AppendUvarint(k.viewKey, uint64(c.id))
		}
	}
	var gate *keyedColumn
	if gated {
		gate = ix.groupColumn(p, gateOwner)
	}
	if gate != nil {
		ix.catchUp(p, gate, true, func(h *state.HostState) float64 {
			if p.HostIsOpen(h) {
				return 1
			}
			return 0
		})
		k.viewKey = binary.AppendUvarint(k.viewKey, uint64(gate.id))
	}
	if len(k.viewKey) == 0 {
		return &ix.plain
	}
	if k.views[string(k.viewKey)] == nil {
		if k.views == nil {
			k.views = map[string]*view{}
		}
		k.views[string(k.viewKey)] = new(ix.newView(k.byWeigher, gate))
	}
	return k.views[string(k.viewKey)]
}

// catchUp reads the nodes that were touched since the column's last use.
// ofHost says that a node's value also follows from the other nodes of its host.
func (ix *Index) catchUp(p *rules.Prepared, c *keyedColumn, ofHost bool, value func(*state.HostState) float64) {
	if c.values == nil {
		c.values = make([]float64, ix.size)
		ix.keyed.bytes += 10 * ix.size
	}
	touched, recent := ix.touched.since(c.mark)
	if !recent {
		for pos := range ix.present.All {
			c.values[pos] = value(ix.nodes[pos])
		}
		c.changed.forget()
	}
	read := func(pos int, h *state.HostState) {
		if now := value(h); now != c.values[pos] {
			c.values[pos] = now
			c.changed.add(pos, ix.size/4)
		}
	}
	for _, pos := range touched {
		switch h := ix.nodes[pos]; {
		case h == nil:
		case ofHost:
			for _, sibling := range ix.fleet.NodesOf(h.Host()) {
				read(ix.position(sibling), sibling)
			}
		default:
			read(int(pos), h)
		}
	}
	c.mark = ix.touched.end()
	if p.Exhausted() {
		c.mark = -1
	}
}
