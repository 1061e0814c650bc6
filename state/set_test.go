package state

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestASetAgreesWithAMap(t *testing.T) {
	for _, keys := range []int{6, 12, 3000} {
		random, want := rand.New(rand.NewPCG(1, uint64(keys))), map[string]*instance{}
		var got set[*instance]
		for range 50_000 {
			switch id := strconv.Itoa(random.IntN(keys)); random.IntN(4) {
			case 0:
				got.delete(id)
				delete(want, id)
			case 1, 2:
				want[id] = &instance{id: id}
				got.put(want[id])
			}
			if id := strconv.Itoa(random.IntN(keys)); got.get(id) != want[id] || got.count != len(want) {
				t.Fatalf("%q is %v among %d, want %v among %d", id, got.get(id), got.count, want[id], len(want))
			}
		}
		for inst := range got.all {
			if want[inst.id] != inst {
				t.Fatalf("%q came twice, or is not there", inst.id)
			}
			delete(want, inst.id)
		}
		if len(want) > 0 {
			t.Errorf("%d values did not come", len(want))
		}
	}
}
