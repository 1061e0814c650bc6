package state

import (
	"encoding/binary"
	"math"
	"slices"
)

// codec writes or reads the stored formats. Each type has one function for
// both directions, so the two cannot disagree. Writing changes nothing, and
// gives the same bytes for the same value.
type codec struct {
	// format is the stored format. Below 2, it means 1.
	format  int
	reading bool
	// hashing says that the bytes are only hashed. They then lack the ends of tagged fields,
	// so that a value which sets no such field has the same hash in every format from 2 on.
	hashing bool
	broken  bool   // reading met the end, or a length beyond it
	buf     []byte // what was written, or what is left to read
}

func (c *codec) fail() { c.broken, c.buf = true, nil }

func (c *codec) uint(v *uint64) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, *v)
	} else if n, size := binary.Uvarint(c.buf); size > 0 {
		*v, c.buf = n, c.buf[size:]
	} else {
		c.fail()
	}
}

func (c *codec) int(v *int64) {
	if !c.reading {
		c.buf = binary.AppendVarint(c.buf, *v)
	} else if n, size := binary.Varint(c.buf); size > 0 {
		*v, c.buf = n, c.buf[size:]
	} else {
		c.fail()
	}
}

func (c *codec) ints(values ...*int64) {
	for _, v := range values {
		c.int(v)
	}
}

func (c *codec) bool(v *bool) {
	var n uint64
	if *v {
		n = 1
	}
	c.uint(&n)
	if c.reading {
		*v = n != 0
	}
}

func (c *codec) fixed(v *uint64) {
	if !c.reading {
		c.buf = binary.BigEndian.AppendUint64(c.buf, *v)
	} else if len(c.buf) >= 8 {
		*v, c.buf = binary.BigEndian.Uint64(c.buf), c.buf[8:]
	} else {
		c.fail()
	}
}

func (c *codec) float(v *float64) {
	bits := math.Float64bits(*v)
	c.fixed(&bits)
	if c.reading {
		*v = math.Float64frombits(bits)
	}
}

// tagged says whether a field that came with format 3 or later is to be written or read here. Such fields follow
// a type's older ones, in the order of their tags, and take no room unless they are set. So a new field needs
// no branch on the format. Tags count from 1, and endTags must follow the last.
func (c *codec) tagged(tag byte, set bool) bool {
	switch {
	case c.format < 3:
		return false
	case !c.reading:
		if set {
			c.buf = append(c.buf, tag)
		}
		return set
	case len(c.buf) > 0 && c.buf[0] == tag:
		c.buf = c.buf[1:]
		return true
	default:
		return false
	}
}

func (c *codec) endTags() {
	if c.format >= 3 && !c.hashing && !c.tagged(0, true) {
		c.fail()
	}
}

// taggedText is a tagged field that holds a string.
func (c *codec) taggedText(tag byte, v *string) {
	if c.tagged(tag, *v != "") {
		c.str(v)
	}
}

// taggedInt is a tagged field that holds a number.
func (c *codec) taggedInt(tag byte, v *int64) {
	if c.tagged(tag, *v != 0) {
		c.int(v)
	}
}

// length writes n, or reads a count of things that each take at least a byte.
func (c *codec) length(n int) int {
	count := uint64(n)
	c.uint(&count)
	if c.reading && (c.broken || count > uint64(len(c.buf))) {
		c.fail()
		return 0
	}
	return int(count)
}

// bytes that are read share the input's memory.
func (c *codec) bytes(v *[]byte) {
	if n := c.length(len(*v)); c.reading {
		*v, c.buf = c.buf[:n:n], c.buf[n:]
	} else {
		c.buf = append(c.buf, *v...)
	}
}

func (c *codec) str(v *string) {
	if n := c.length(len(*v)); c.reading {
		*v, c.buf = string(c.buf[:n]), c.buf[n:]
	} else {
		c.buf = append(c.buf, *v...)
	}
}

func (c *codec) strs(v *[]string) { list(c, v, (*codec).str) }

func (c *codec) intList(v *[]int64) { list(c, v, (*codec).int) }

// nodeName leaves out a node's name that is its host's.
func (c *codec) nodeName(host, node *string) {
	c.str(host)
	same := *host == *node
	c.bool(&same)
	if !same {
		c.str(node)
	} else if c.reading {
		*node = *host
	}
}

// list reads an empty list as nil.
func list[T any](c *codec, v *[]T, each func(*codec, *T)) {
	n := c.length(len(*v))
	if c.reading && n > 0 {
		*v = make([]T, n)
	}
	for i := 0; i < n && !c.broken; i++ {
		each(c, &(*v)[i])
	}
}

func optional[T any](c *codec, v **T, each func(*codec, *T)) {
	present := *v != nil
	c.bool(&present)
	if !present {
		return
	}
	if c.reading {
		*v = new(T)
	}
	each(c, *v)
}

// table writes a map in the order of its keys, and reads an empty one as nil.
func table[T any](c *codec, v *map[string]T, each func(*codec, *T)) {
	n := c.length(len(*v))
	if n == 0 {
		return
	}
	if !c.reading {
		// Every placement writes a few small maps, so their keys stay on the stack.
		keys := make([]string, 0, 8)
		for key := range *v {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		var value T
		for _, key := range keys {
			value = (*v)[key]
			c.str(&key)
			each(c, &value)
		}
		return
	}
	*v = map[string]T{}
	for i := 0; i < n && !c.broken; i++ {
		var key string
		var value T
		c.str(&key)
		each(c, &value)
		(*v)[key] = value
	}
}
