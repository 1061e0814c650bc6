package guest

import (
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

var (
	namedPageSizes = map[string]int64{"small": hardware.PagesSmall, "large": hardware.PagesLarge, "any": hardware.PagesAny}
	unitsKB        = map[string]int64{"": 1, "kb": 1, "kib": 1, "mb": 1 << 10, "mib": 1 << 10, "gb": 1 << 20, "gib": 1 << 20}
)

// pageSize returns a value for Guest.PageSizeKB.
func (s *source) pageSize() int64 {
	flavor, image := s.both("mem_page_size")
	s.checkLockedMemory(flavor.set())
	size := s.sizeKB(flavor)
	if !image.set() {
		return size
	}
	if size != hardware.PagesAny && size != hardware.PagesLarge {
		s.fail("%v needs the flavor's hw:mem_page_size to be any or large", image)
	}
	return s.sizeKB(image)
}

func (s *source) sizeKB(v setting) int64 {
	if size, named := namedPageSizes[v.value]; named || !v.set() {
		return size
	}
	unit := strings.TrimLeft(v.value, "0123456789")
	n, ok := parseCount(strings.TrimSuffix(v.value, unit))
	size := n * unitsKB[strings.ToLower(unit)]
	if !ok || size < 1 || size > messages.MaxCount {
		s.fail("%v must be small, large, any, a number of KB, or a size like 2MB or 1GB", v)
	}
	return size
}

func (s *source) checkLockedMemory(paged bool) {
	flavor, image := s.both("locked_memory")
	if flavor.set() && image.set() && flavor.yes() != image.yes() {
		s.conflict(image, flavor)
	}
	if locked := flavor.or(image); locked.yes() && !paged {
		s.fail("%v needs hw:mem_page_size", locked)
	}
}
