package console

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheBrakeHoldsForAsLongAsTheWorkerIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// These are the worker's counts, one an interval: a slow one, three fast ones and a slow one.
		counts := []uint64{1e6, 1e6 + 200, 1e6 + 500, 1e6 + 800, 1e6 + 1100, 1e6 + 1101}
		var applied []bool
		b := &brake{ctx: t.Context()}
		b.requests = func() uint64 {
			applied = append(applied, b.applied.Load())
			return counts[len(applied)-1]
		}
		for _, want := range []time.Duration{0, 0, 3 * busyInterval} {
			began := time.Now()
			b.wait()
			if time.Since(began) != want {
				t.Errorf("waited %v, want %v", time.Since(began), want)
			}
			time.Sleep(busyInterval)
		}
		if want := []bool{false, false, false, true, true, true}; !slices.Equal(applied, want) || b.applied.Load() {
			t.Errorf("the page would have said %v, and then %v", applied, b.applied.Load())
		}
	})
}
