package harness

import (
	"errors"
	"fmt"
	"math"
)

// Agree compares two decoded JSON values. got may have more keys than want,
// null for an empty list, and numbers that differ by rounding.
func Agree(want, got any, path string) error {
	var errs []error
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			for key, value := range want {
				errs = append(errs, Agree(value, got[key], path+"."+key))
			}
			return errors.Join(errs...)
		}
	case []any:
		if list, ok := got.([]any); (ok || got == nil) && len(list) == len(want) {
			for i := range want {
				errs = append(errs, Agree(want[i], list[i], fmt.Sprintf("%s[%d]", path, i)))
			}
			return errors.Join(errs...)
		}
	case float64:
		if got, ok := got.(float64); ok && math.Abs(want-got) <= 1e-6 {
			return nil
		}
	default:
		if want == got {
			return nil
		}
	}
	return fmt.Errorf("%s is %v, want %v", path, got, want)
}
