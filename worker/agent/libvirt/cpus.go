package libvirt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// numberSet is a sorted set of CPUs or of cells.
type numberSet []int64

func (s numberSet) has(n int64) bool {
	_, found := slices.BinarySearch(s, n)
	return found
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *numberSet) UnmarshalText(text []byte) (err error) {
	*s, err = ParseCPUs(string(text))
	return err
}

// ParseCPUs reads a set as libvirt and Linux write it, such as 0-3,^2,8, and sorts it.
func ParseCPUs(text string) ([]int64, error) {
	var cpus, excluded []int64
	for span := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		bounds, isExcluded := strings.CutPrefix(span, "^")
		from, to, isRange := strings.Cut(bounds, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("must be a list of CPUs such as 4-15,^8, not %q", text)
		}
		for cpu := int64(first); cpu <= int64(last); cpu++ {
			if isExcluded {
				excluded = append(excluded, cpu)
			} else {
				cpus = append(cpus, cpu)
			}
		}
	}
	slices.Sort(cpus)
	slices.Sort(excluded)
	return slices.DeleteFunc(slices.Compact(cpus), numberSet(excluded).has), nil
}
