package spec

import (
	"slices"
	"strconv"
	"strings"
)

const maxComparisons = 32

// version is padded with zeros, so that 6.2 equals 6.2.0. It has room for any int64.
type version [7]uint64

// requirement holds when all its comparisons do.
type requirement []comparison

type comparison struct {
	operator string
	bound    version
}

func parseRequirement(text string) (r requirement, valid bool) {
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		number := strings.TrimLeft(part, "<>=!")
		c := comparison{operator: part[:len(part)-len(number)]}
		c.bound, valid = parseVersion(strings.TrimSpace(number))
		if !valid || len(r) == maxComparisons || !slices.Contains([]string{"<", "<=", "==", "!=", ">=", ">"}, c.operator) {
			return nil, false
		}
		r = append(r, c)
	}
	return r, true
}

// parseVersion takes two or three numbers, as Nova does.
func parseVersion(text string) (v version, valid bool) {
	count := 0
	for part := range strings.SplitSeq(text, ".") {
		n, err := strconv.ParseUint(part, 10, 64)
		if err != nil || count == 3 {
			return v, false
		}
		v[count] = n
		count++
	}
	return v, count >= 2
}

// accepts reads a hypervisor_version in groups of three digits. A node with none passes.
func (r requirement) accepts(packed int64) bool {
	if packed <= 0 {
		return true
	}
	var v version
	count := 0
	for rest := uint64(packed); rest > 0; rest /= 1000 {
		v[count] = rest % 1000
		count++
	}
	slices.Reverse(v[:count])
	return !slices.ContainsFunc(r, func(c comparison) bool { return !c.holds(v) })
}

func (c comparison) holds(v version) bool {
	switch order := slices.Compare(v[:], c.bound[:]); {
	case order < 0:
		return c.operator[0] == '<' || c.operator == "!="
	case order > 0:
		return c.operator[0] == '>' || c.operator == "!="
	default:
		return c.operator == "<=" || c.operator == "==" || c.operator == ">="
	}
}
