package index

// changeLog lists the positions that changed, for readers that each remember how far they got.
type changeLog struct {
	dropped   int
	positions []int32
}

func (l *changeLog) end() int { return l.dropped + len(l.positions) }

// since fails for a reader that is so far behind that it should start afresh.
func (l *changeLog) since(mark int) ([]int32, bool) {
	if mark < l.dropped {
		return nil, false
	}
	return l.positions[mark-l.dropped:], true
}

// add logs a position. The log always reaches back at least keep entries, and at most twice as far.
func (l *changeLog) add(pos, keep int) {
	if len(l.positions) >= 2*keep {
		l.positions = l.positions[:copy(l.positions, l.positions[keep:])]
		l.dropped += keep
	}
	l.positions = append(l.positions, int32(pos))
}

// forget makes every reader start afresh.
func (l *changeLog) forget() { l.dropped, l.positions = l.end()+1, l.positions[:0] }
