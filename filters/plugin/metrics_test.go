package plugin

import (
	"slices"
	"testing"
)

func TestWeightSetting(t *testing.T) {
	got := Settings{"metrics.weight_setting": {"b=1.0", "a = -0.5"}}.Metrics()
	if want := []Metric{{"b", 1}, {"a", -0.5}}; !slices.Equal(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
	for _, bad := range []string{"a", "=1", "a=", "a=x", "a=inf", "a=1=2"} {
		if weightSetting.Validate(bad) == nil {
			t.Errorf("%q is valid", bad)
		}
	}
}
