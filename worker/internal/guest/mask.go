package guest

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// span is the vCPUs from start up to, but not including, end.
type span struct{ start, end int64 }

// mask is a set of vCPUs, as sorted spans that do not touch. Its size follows
// the text that it came from, however many vCPUs that names.
type mask []span

// parseMask reads a list like 0-3,^1, added to base. An exclusion holds wherever it stands.
func parseMask(text string, base mask) (mask, bool) {
	included, excluded := slices.Clone(base), mask(nil)
	for rule := range strings.SplitSeq(text, ",") {
		rule = strings.TrimSpace(rule)
		if rule == "" {
			continue
		}
		rule, excludes := strings.CutPrefix(rule, "^")
		from, to, isRange := strings.Cut(rule, "-")
		if !isRange {
			to = from
		}
		first, firstOK := parseCount(from)
		last, lastOK := parseCount(to)
		switch {
		case !firstOK || !lastOK || first > last:
			return nil, false
		case excludes:
			excluded = append(excluded, span{first, last + 1})
		default:
			included = append(included, span{first, last + 1})
		}
	}
	return merge(included).without(merge(excluded)), true
}

// merge makes a mask of any spans, in their place.
func merge(spans []span) mask {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start <= merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func (m mask) without(other mask) (rest mask) {
	for _, s := range m {
		i := sort.Search(len(other), func(i int) bool { return other[i].end > s.start })
		for ; i < len(other) && other[i].start < s.end; i++ {
			if s.start < other[i].start {
				rest = append(rest, span{s.start, other[i].start})
			}
			s.start = other[i].end
		}
		if s.start < s.end {
			rest = append(rest, s)
		}
	}
	return rest
}

func (m mask) count() (n int64) {
	for _, s := range m {
		n += s.end - s.start
	}
	return n
}

func (s *source) allVCPUs() mask { return mask{{0, s.flavor.VCPUs}} }

// vcpus reads a mask of the flavor's vCPUs. One that begins with ^ starts from all of them.
func (s *source) vcpus(v setting) mask {
	var base mask
	if strings.HasPrefix(strings.TrimSpace(v.value), "^") {
		base = s.allVCPUs()
	}
	m, ok := parseMask(v.value, base)
	if !ok {
		s.fail("%v must list vCPUs, like 0-3,^1", v)
	}
	if beyond := m.without(s.allVCPUs()); beyond != nil {
		s.fail("%v names vCPU %d, but the flavor has %d vcpus, counted from 0", v, beyond[0].start, s.flavor.VCPUs)
	}
	return m
}
