package console

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// stock is the use of one resource class on some nodes.
type stock struct {
	Class          string
	Used, Capacity float64
	// free leaves out what overfull nodes lack, since that takes no room from the others.
	free float64
}

func (s *stock) add(u messages.ResourceUsage) {
	s.Used = s.Used + float64(u.Used)
	s.Capacity = s.Capacity + float64(u.Capacity)
	s.free = s.free + float64(max(0, u.Capacity-u.Used))
}

var classLabels = map[string]string{state.VCPU: "vCPUs", state.PCPU: "pCPUs", state.MemoryMB: "RAM", state.DiskGB: "Disk"}

func classLabel(class string) string { return cmp.Or(classLabels[class], class) }

// Label names the class for people.
func (s *stock) Label() string { return classLabel(s.Class) }

// Percent is the share that is used.
func (s *stock) Percent() string {
	if s.Capacity <= 0 {
		return "–"
	}
	return rounded(math.Round(100*s.Used/s.Capacity)) + "%"
}

// Headroom reads "1.2 of 4 TB free".
func (s *stock) Headroom() string {
	units := map[string][]string{state.MemoryMB: {" MB", " GB", " TB", " PB"}, state.DiskGB: {" GB", " TB", " PB"}}[s.Class]
	free := s.free
	capacity := s.Capacity
	unit := ""
	for i, name := range units {
		if i > 0 && capacity < 2048 {
			break
		} else if i > 0 {
			free, capacity = free/1024, capacity/1024
		}
		unit = name
	}
	return rounded(free) + " of " + rounded(capacity) + unit + " free"
}

// rounded keeps a decimal only where it matters.
func rounded(n float64) string {
	if n >= 100 {
		return message.NewPrinter(language.English).Sprintf("%.0f", n)
	}
	return message.NewPrinter(language.English).Sprint(math.Round(10*n) / 10)
}

// sortedStocks lists the standard classes, and then the first of the others.
func sortedStocks(stocks map[string]*stock) []*stock {
	standardLast := []string{state.DiskGB, state.MemoryMB, state.PCPU, state.VCPU}
	sorted := slices.SortedFunc(maps.Values(stocks), func(a, b *stock) int {
		return cmp.Or(slices.Index(standardLast, b.Class)-slices.Index(standardLast, a.Class), strings.Compare(a.Class, b.Class))
	})
	return sorted[:min(len(sorted), maxClasses)]
}
