package router

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/novasched/novasched/messages"
)

// key is the hash of the id of a request, an instance or a server group.
type key uint64

// Each kind of id has its own seed, so that equal ids of different kinds differ.
var (
	requestSeed  = maphash.MakeSeed()
	instanceSeed = maphash.MakeSeed()
	groupSeed    = maphash.MakeSeed()
)

func requestKey(id string) key  { return key(maphash.String(requestSeed, id)) }
func instanceKey(id string) key { return key(maphash.String(instanceSeed, messages.CanonicalID(id))) }
func groupKey(uuid string) key  { return key(maphash.String(groupSeed, messages.CanonicalID(uuid))) }

// cellSet has a bit for each cell. Past 64 cells, several share a bit.
type cellSet uint64

// directory says which cells may know an id. It only tells the router whom to
// ask, so naming a cell too many costs a question and never gives a wrong answer.
// The zero value is empty, and safe for concurrent use.
type directory struct {
	// The entries are split, so that forgetting old ones holds up requests only briefly.
	shards [256]shard
	// size counts the entries.
	size atomic.Int64
}

type shard struct {
	mu      sync.Mutex
	entries map[key]entry
}

// entry holds the cells in which an id was seen since the last call of forget, and in the period before that.
type entry struct{ recent, earlier cellSet }

func (d *directory) shardOf(k key) *shard { return &d.shards[int(k%key(len(d.shards)))] }

// note adds a cell to an id's, and returns those that it had before.
func (d *directory) note(k key, c *cell) cellSet {
	s := d.shardOf(k)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[key]entry{}
	}
	e, found := s.entries[k]
	if !found {
		d.size.Add(1)
	}
	s.entries[k] = entry{recent: e.recent | c.bit, earlier: e.earlier}
	return e.recent | e.earlier
}

func (d *directory) find(k key) cellSet {
	s := d.shardOf(k)
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[k]
	return e.recent | e.earlier
}

// mayKnow says whether the cell is among an id's. A cell that was never listed is among every id's.
func (d *directory) mayKnow(c *cell, k key) bool { return c.unknown() || d.find(k)&c.bit != 0 }

// forget drops what has not been noted since the call before. It keeps all
// that is known of the cells in unlisted, whose contents could not be noted again.
func (d *directory) forget(unlisted cellSet) {
	for i := range d.shards {
		s := &d.shards[i]
		s.mu.Lock()
		// A Go map never shrinks, so a new one takes the place of the old.
		kept := map[key]entry{}
		for k, e := range s.entries {
			if cells := e.recent | e.earlier&unlisted; cells != 0 {
				kept[k] = entry{earlier: cells}
			}
		}
		d.size.Add(int64(len(kept) - len(s.entries)))
		s.entries = kept
		s.mu.Unlock()
	}
}

// noteGroup takes a nil group too.
func (d *directory) noteGroup(group *messages.InstanceGroup, c *cell) {
	if group != nil && group.UUID != "" {
		d.note(groupKey(group.UUID), c)
	}
}

// noteRequest notes the ids of a request that is sent to a cell. It says whether all of them,
// apart from the group's, are new. A dry run leaves nothing in a cell, so it is only looked up.
func (d *directory) noteRequest(request *messages.Request, instances []string, c *cell) (allNew bool) {
	var seen cellSet
	if request.DryRun {
		for _, id := range instances {
			seen |= d.find(instanceKey(id))
		}
		return seen == 0
	}
	if request.RequestID != "" {
		seen = d.note(requestKey(request.RequestID), c)
	}
	for _, id := range instances {
		seen |= d.note(instanceKey(id), c)
	}
	d.noteGroup(request.InstanceGroup, c)
	return seen == 0
}

func (d *directory) noteDescriptions(descriptions []messages.InstanceDescription, c *cell) {
	for i := range descriptions {
		description := &descriptions[i]
		d.note(instanceKey(description.InstanceUUID), c)
		d.noteGroup(description.InstanceGroup, c)
	}
}

func (d *directory) noteRow(row *messages.InstanceRow, c *cell) {
	if row.RequestID != "" {
		d.note(requestKey(row.RequestID), c)
	}
	d.note(instanceKey(row.InstanceUUID), c)
	d.noteGroup(row.InstanceGroup, c)
}
