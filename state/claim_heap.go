package state

// claimHeap has the claim that expires first on top.
type claimHeap []heapedClaim

// heapedClaim repeats the fields that order a claim, so that comparing two need not fetch either from memory.
type heapedClaim struct {
	expiresAt int64
	serial    uint64
	*claim
}

func (h claimHeap) Len() int { return len(h) }

func (h claimHeap) Less(i, j int) bool {
	if h[i].expiresAt != h[j].expiresAt {
		return h[i].expiresAt < h[j].expiresAt
	}
	return h[i].serial < h[j].serial
}

func (h claimHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex = i
	h[j].heapIndex = j
}

// Push takes a *claim.
func (h *claimHeap) Push(x any) {
	c := x.(*claim)
	c.heapIndex = len(*h)
	*h = append(*h, heapedClaim{expiresAt: c.expiresAt, serial: c.serial, claim: c})
}

// Pop returns a *claim.
func (h *claimHeap) Pop() any {
	last := len(*h) - 1
	c := (*h)[last].claim
	clear((*h)[last:])
	*h = (*h)[:last]
	return c
}
