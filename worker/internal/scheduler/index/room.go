package index

import (
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// Requests name resource classes, so the columns kept for them need a bound.
const maxRoomColumns = 32

// roomColumn is each node's Room under one limit.
type roomColumn struct {
	limit state.Limit
	room  []int64
}

// need is a state.Need with its column.
type need struct {
	room   []int64
	column int
	amount int64
}

// appendNeeds adds a step's needs. It is not whole if the columns ran out.
func (ix *Index) appendNeeds(needs []need, s *rules.Step) (_ []need, whole bool) {
	for _, n := range s.Needs {
		at := ix.roomColumn(n.Limit)
		if at < 0 {
			return needs, false
		}
		needs = append(needs, need{room: ix.rooms[at].room, column: at, amount: n.Amount})
	}
	return needs, true
}

func (ix *Index) roomColumn(limit state.Limit) int {
	for at, c := range ix.rooms {
		if c.limit == limit {
			return at
		}
	}
	if len(ix.rooms) == maxRoomColumns {
		return -1
	}
	c := &roomColumn{limit: limit, room: make([]int64, ix.size)}
	for pos := range ix.present.All {
		c.room[pos] = ix.nodes[pos].Room(limit)
	}
	ix.rooms = append(ix.rooms, c)
	return len(ix.rooms) - 1
}

// makeRoom starts afresh, between requests, once the columns have run out.
func (ix *Index) makeRoom() {
	if len(ix.rooms) == maxRoomColumns {
		ix.rooms = nil
		ix.dropTrees()
	}
}

func hasRoom(needs []need, pos int) bool {
	for i := range needs {
		if needs[i].room[pos] < needs[i].amount {
			return false
		}
	}
	return true
}

// fitting keeps those of a leaf's members that have room for every need.
func fitting(needs []need, leaf int, members uint16) uint16 {
	for i := 0; i < len(needs) && members != 0; i++ {
		amount, short := needs[i].amount, uint64(0)
		for _, room := range (*[leafSize]int64)(needs[i].room[leaf*leafSize:]) {
			short = short>>1 | uint64(room-amount)&(1<<63) // the sign bit, with no branch to mispredict
		}
		members &^= uint16(short >> (64 - leafSize))
	}
	return members
}
