package page

import (
	"math/rand/v2"
	"testing"

	"github.com/novasched/novasched/worker/view"
)

func TestASampleIsBoundedAndEven(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		most := 2 + random.IntN(50)
		first := random.Int64N(2000) - 1000
		length := 1 + random.IntN(3000)
		var s sample[int64]
		for position := first; position < first+int64(length); position++ {
			s.offer(position, func() int64 { return position })
			s.thin(most)
		}
		kept := s.values()
		if len(kept) > most || len(kept) < min(length, most/2) || kept[0] != first {
			t.Fatalf("at most %d of %d from %d: %v", most, length, first, kept)
		}
		for i := 2; i < len(kept); i++ {
			if kept[i]-kept[i-1] != 1<<s.shift || *s.at(kept[i]) != kept[i] {
				t.Fatalf("the steps are uneven: %v", kept)
			}
		}
	}
}

func TestAShareIsRoundOnlyIfItIsExact(t *testing.T) {
	for part, want := range map[int]string{0: "0%", 1: "<0.1%", 25_000: "25.0%", 99_999: ">99.9%", 100_000: "100%"} {
		if got := view.Percent(part, 100_000); got != want {
			t.Errorf("%d is %s, not %s", part, got, want)
		}
	}
}
