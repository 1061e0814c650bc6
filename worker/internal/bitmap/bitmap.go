// Package bitmap has the set of small numbers in which the index and the planner keep nodes.
package bitmap

import (
	"math/bits"
	"slices"
)

// Set has one bit for each number, from the lowest bit of its first word on. Sets that are combined must be of one length.
type Set []uint64

// New returns an empty set with room for the numbers below size.
func New(size int) Set { return make(Set, (size+63)/64) }

// Has says whether n is a member.
func (s Set) Has(n int) bool { return s[n>>6]&(1<<(n&63)) != 0 }

// Put adds n, or takes it out.
func (s Set) Put(n int, member bool) {
	if member {
		s[n>>6] |= 1 << (n & 63)
	} else {
		s[n>>6] &^= 1 << (n & 63)
	}
}

// Intersect takes out the numbers that the other set lacks.
func (s Set) Intersect(other Set) {
	for i := range s {
		s[i] &= other[i]
	}
}

// Count counts the members.
func (s Set) Count() (count int) {
	for _, word := range s {
		count += bits.OnesCount64(word)
	}
	return count
}

// Shared counts the numbers that both sets hold.
func (s Set) Shared(other Set) (count int) {
	for i := range s {
		count += bits.OnesCount64(s[i] & other[i])
	}
	return count
}

// Meets says whether all three sets have a number in common.
func (s Set) Meets(second, third Set) bool {
	for i := range s {
		if s[i]&second[i]&third[i] != 0 {
			return true
		}
	}
	return false
}

// First returns the least number of a set that is not empty.
func (s Set) First() int {
	i := slices.IndexFunc(s, func(word uint64) bool { return word != 0 })
	return i<<6 + bits.TrailingZeros64(s[i])
}

// All yields the members in order. The loop may remove the one that it is given.
func (s Set) All(yield func(int) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(i<<6 + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}
