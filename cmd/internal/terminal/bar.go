package terminal

import (
	"math"
	"strings"
)

// Bar draws used out of capacity in width cells. It is empty only when nothing
// is used, and full only when nothing is left.
func Bar(used, capacity float64, width int) string {
	filled := 0
	switch {
	case used <= 0:
	case used >= capacity:
		filled = width
	default:
		filled = min(max(int(math.Round(used/capacity*float64(width))), 1), width-1)
	}
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}
