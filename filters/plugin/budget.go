package plugin

import "math"

// Budget counts the work that one request causes, so that no request can keep a worker from the
// others. It counts steps and not time, so that a busy worker and a replay give the same answer.
// A step is about as much work as comparing two numbers: a few nanoseconds.
//
// A nil Budget has no limit.
type Budget struct{ limit, spent int64 }

// NewBudget returns a budget of so many steps. The scheduler makes one for each request.
func NewBudget(steps int64) *Budget { return &Budget{limit: steps} }

// Spend counts steps, and says whether the request is still within its budget. After false a
// plug-in should return at once, with any answer: the scheduler discards it and refuses the request.
func (b *Budget) Spend(steps int64) bool {
	if b == nil {
		return true
	}
	const most = 1 << 61 // keeps the sum from overflowing
	b.spent = min(b.spent+min(steps, most), most)
	return b.spent <= b.limit
}

// Extend adds steps to a budget that is not exhausted.
func (b *Budget) Extend(steps int64) {
	if b != nil && !b.Exhausted() {
		b.limit += min(steps, math.MaxInt64-b.limit)
	}
}

// Exhausted says whether more steps were spent than the budget has.
func (b *Budget) Exhausted() bool { return b != nil && b.spent > b.limit }

// Spent is the number of steps counted so far.
func (b *Budget) Spent() int64 {
	if b == nil {
		return 0
	}
	return b.spent
}
