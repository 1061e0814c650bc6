package page

import (
	"cmp"
	"slices"
)

// sample is an even selection from a stream of unknown length: it cuts a line
// of positions into equal stretches, and keeps one item of each.
type sample[T any] struct {
	// items is sorted by position.
	items []item[T]
	// A stretch is 1<<shift positions long.
	shift int
}

type item[T any] struct {
	position int64
	value    T
}

func (s *sample[T]) find(position int64) (at int, taken bool) {
	return slices.BinarySearchFunc(s.items, position>>s.shift, func(i item[T], stretch int64) int {
		return cmp.Compare(i.position>>s.shift, stretch)
	})
}

// offer keeps what build returns, unless the position's stretch has its item.
func (s *sample[T]) offer(position int64, build func() T) {
	if at, taken := s.find(position); !taken {
		s.items = slices.Insert(s.items, at, item[T]{position, build()})
	}
}

// at returns the item that is kept for this very position, or nil.
func (s *sample[T]) at(position int64) *T {
	if at, taken := s.find(position); taken && s.items[at].position == position {
		return &s.items[at].value
	}
	return nil
}

// thin doubles the stretches until at most so many items are left. That must be two or more.
func (s *sample[T]) thin(most int) {
	for len(s.items) > most {
		s.double()
	}
}

func (s *sample[T]) double() {
	s.shift++
	s.items = slices.CompactFunc(s.items, func(a, b item[T]) bool { return a.position>>s.shift == b.position>>s.shift })
}

func (s *sample[T]) values() []T {
	values := make([]T, len(s.items))
	for i, kept := range s.items {
		values[i] = kept.value
	}
	return values
}
