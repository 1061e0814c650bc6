package state

import (
	"hash/maphash"
	"runtime"
	"slices"

	"github.com/novasched/novasched/messages"
)

// set finds values by their own keys. It holds instances and requests by the
// million, in half of a map's memory and with half the pointers for the collector to follow.
// It is an open-addressed table with linear probing. The zero set is empty.
type set[T interface{ key() string }] struct {
	hashes []uint32 // 0 in a free slot; their number is a power of two
	values []T
	count  int
	// anyCase makes keys equal if their messages.CanonicalID is. No key with capitals may be in the set when it is switched on.
	anyCase bool
}

// The seed keeps callers from choosing ids that collide. Nothing may depend on a set's order.
var setSeed = maphash.MakeSeed()

func (s *set[T]) hashOf(key string) uint32 {
	if s.anyCase {
		key = messages.CanonicalID(key)
	}
	return max(1, uint32(maphash.String(setSeed, key)))
}

func (s *set[T]) sameKey(a, b string) bool {
	return a == b || s.anyCase && messages.CanonicalID(a) == messages.CanonicalID(b)
}

// find returns the slot that holds a key, or else the free one where it belongs.
func (s *set[T]) find(key string) (slot int, hash uint32) {
	hash = s.hashOf(key)
	mask := len(s.hashes) - 1
	slot = int(hash) & mask
	for s.hashes[slot] != 0 && (s.hashes[slot] != hash || !s.sameKey(s.values[slot].key(), key)) {
		slot = (slot + 1) & mask
	}
	return slot, hash
}

// warm brings into the processor's cache what finding these keys will read. In
// a large set each find waits for several misses in a row. Here the reads of one
// loop do not depend on each other, so the processor has many under way at once.
func (s *set[T]) warm(keys []string) {
	if s.count == 0 {
		return
	}
	const atOnce = 64
	var hashes [atOnce]uint32
	var values [atOnce]T
	var stored [atOnce]string
	mask, sum := uint32(len(s.hashes)-1), byte(0)
	for keys := range slices.Chunk(keys, atOnce) {
		for i, key := range keys {
			hashes[i] = s.hashOf(key)
		}
		for _, hash := range hashes[:len(keys)] {
			sum += byte(s.hashes[hash&mask])
			values[0] = s.values[hash&mask]
		}
		found := 0
		for _, hash := range hashes[:len(keys)] {
			for slot := hash & mask; s.hashes[slot] != 0; slot = (slot + 1) & mask {
				if s.hashes[slot] == hash {
					values[found] = s.values[slot]
					found++
					break
				}
			}
		}
		for i, value := range values[:found] {
			stored[i] = value.key()
		}
		for _, key := range stored[:found] {
			if key != "" {
				sum += key[0]
			}
		}
	}
	runtime.KeepAlive(sum) // or the compiler would leave out the reads
}

// get returns the zero value if there is none.
func (s *set[T]) get(key string) (value T) {
	if s.count > 0 {
		if slot, _ := s.find(key); s.hashes[slot] != 0 {
			value = s.values[slot]
		}
	}
	return value
}

// put replaces any value with the same key.
func (s *set[T]) put(value T) {
	s.reserve(s.count + 1)
	slot, hash := s.find(value.key())
	if s.hashes[slot] == 0 {
		s.count++
	}
	s.hashes[slot], s.values[slot] = hash, value
}

// reserve makes room for n values, with a quarter of the slots free.
func (s *set[T]) reserve(n int) {
	size := max(8, len(s.hashes))
	for n > size/4*3 {
		size *= 2
	}
	if size == len(s.hashes) {
		return
	}
	old := *s
	s.hashes, s.values = make([]uint32, size), make([]T, size)
	for from, hash := range old.hashes {
		if hash == 0 {
			continue
		}
		slot := int(hash) & (size - 1)
		for s.hashes[slot] != 0 {
			slot = (slot + 1) & (size - 1)
		}
		s.hashes[slot], s.values[slot] = hash, old.values[from]
	}
}

func (s *set[T]) delete(key string) {
	if s.count == 0 {
		return
	}
	free, _ := s.find(key)
	if s.hashes[free] == 0 {
		return
	}
	// Each later value of the run moves into the gap, unless that lies before its own place.
	mask := len(s.hashes) - 1
	for slot := (free + 1) & mask; s.hashes[slot] != 0; slot = (slot + 1) & mask {
		if (slot-int(s.hashes[slot]))&mask >= (slot-free)&mask {
			s.hashes[free] = s.hashes[slot]
			s.values[free] = s.values[slot]
			free = slot
		}
	}
	var zero T
	s.hashes[free], s.values[free] = 0, zero
	s.count--
}

// all yields the values in no order.
func (s *set[T]) all(yield func(T) bool) {
	for slot, hash := range s.hashes {
		if hash != 0 && !yield(s.values[slot]) {
			return
		}
	}
}
