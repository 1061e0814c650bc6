package view

import (
	"fmt"
	"math"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/novasched/novasched/state"
)

// Number writes a number with commas between its thousands.
func Number(n any) string { return message.NewPrinter(language.English).Sprint(n) }

// Percent words a share with one decimal. It is 0% only for nothing, and 100% only for all.
func Percent[N int | float64](part, whole N) string {
	percent := 100 * float64(part) / float64(whole)
	switch {
	case part == 0:
		return "0%"
	case whole <= 0:
		return "–"
	case part == whole:
		return "100%"
	case percent < 0.1:
		return "<0.1%"
	case percent > 99.9 && percent < 100:
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", percent)
}

// WholePercent rounds a share, in which 1 is all. It is 0 only for nothing, and 100 or more only when nothing is left.
func WholePercent(share float64) float64 {
	percent := math.Round(100 * share)
	if share > 0 && share < 1 {
		return min(max(percent, 1), 99)
	}
	return percent
}

// unitsOfClass lists the units in which a class may be shown. The class is counted in the first.
var unitsOfClass = map[string][]unit{
	state.MemoryMB: {megabyte, gigabyte, terabyte, petabyte},
	state.DiskGB:   {gigabyte, terabyte, petabyte},
}

// amountWithUnit words an amount in the largest unit of which it has at least two. It rounds down, so it never
// promises room that is not there. The unit begins with a space, and is "" for a class that counts pieces.
func amountWithUnit(class string, n float64) (amount, unitName string) {
	for i, u := range unitsOfClass[class] {
		if i > 0 {
			if n < 2048 {
				break
			}
			n /= 1024
		}
		unitName = " " + u.name
	}
	if n >= 100 {
		return Number(int64(min(n, 1e18))), unitName
	}
	return Number(math.Floor(10*n) / 10), unitName
}
