package runner

import "github.com/novasched/novasched/worker/planner"

// queue holds the moves of one plan, and chooses which to start.
type queue struct {
	entries []*entry
	// waiting counts the entries that have not been taken up or dropped.
	waiting int
	// load counts, for each host, the moves into or out of it that are waiting or under way.
	load map[string]int
}

type entry struct {
	move  planner.Move
	state entryState
	// after holds the entries that must be made first.
	after []*entry
	// chain is the length of the longest run of moves that begins with this one, each waiting for the one before.
	chain int
}

type entryState int

const (
	waiting entryState = iota
	underWay
	made
	dropped
)

func newQueue(moves []planner.Move) queue {
	q := queue{waiting: len(moves), load: map[string]int{}}
	for _, move := range moves {
		e := &entry{move: move, chain: 1}
		for _, at := range predecessors(move) {
			e.after = append(e.after, q.entries[at])
		}
		q.entries = append(q.entries, e)
		q.count(e, +1)
	}
	for i := len(q.entries) - 1; i >= 0; i-- {
		for _, before := range q.entries[i].after {
			before.chain = max(before.chain, q.entries[i].chain+1)
		}
	}
	return q
}

// predecessors lists the places in its plan, counted from 0, of the moves that a move must follow.
func predecessors(move planner.Move) []int { return move.After }

func (q *queue) count(e *entry, sign int) {
	q.load[e.move.From.Host] += sign
	q.load[e.move.To.Host] += sign
}

// next returns the most urgent of the entries that may start and that allowed accepts, or nil.
//
// A run cannot end before its busiest host has had all its moves in turn, nor before its longest chain is
// through. Serving those first keeps the last moves from all wanting the same host while the other slots stand idle.
func (q *queue) next(perHost int, allowed func(planner.Move) bool) (best *entry) {
	bestUrgency, bestLoad := 0, 0
	for _, e := range q.entries {
		if !e.ready() || !allowed(e.move) {
			continue
		}
		from, to := q.load[e.move.From.Host], q.load[e.move.To.Host]
		urgency := max(from, to, e.chain*perHost)
		if urgency > bestUrgency || urgency == bestUrgency && from+to > bestLoad {
			best = e
			bestUrgency, bestLoad = urgency, from+to
		}
	}
	return best
}

func (e *entry) ready() bool {
	for _, before := range e.after {
		if before.state != made {
			return false
		}
	}
	return e.state == waiting
}

func (q *queue) take(e *entry) {
	e.state = underWay
	q.waiting--
}

// finish notes that a move is made. It takes nil for a move that belongs to no queue.
func (q *queue) finish(e *entry) {
	if e != nil && e.state == underWay {
		e.state = made
		q.count(e, -1)
	}
}

// drop gives up the entries that are not made and that match, and every entry that waits for one of those.
func (q *queue) drop(matches func(*entry) bool) {
	for _, e := range q.entries {
		doomed := matches(e)
		for _, before := range e.after {
			doomed = doomed || before.state == dropped
		}
		if !doomed || e.state == made || e.state == dropped {
			continue
		}
		if e.state == waiting {
			q.waiting--
		}
		e.state = dropped
		q.count(e, -1)
	}
}

// rounds is the least number of moves, one after another, in which the entries that are left can be made.
func (q *queue) rounds(parallel, perHost int) float64 {
	total, busiest := 0, 0
	for _, load := range q.load {
		total += load
		busiest = max(busiest, load)
	}
	// Each move counts at both of its ends.
	return max(float64(total)/2/float64(parallel), float64(busiest)/float64(perHost))
}
