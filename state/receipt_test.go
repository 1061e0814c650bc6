package state

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/novasched/novasched/messages"
)

func TestAReceiptGivesBackNamesHoweverTheyOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	name := func() (text string) {
		for range random.IntN(5) {
			text += []string{"a", "b", "é", "è"}[random.IntN(4)]
		}
		return text
	}
	for range 2000 {
		want := make([]messages.Selection, 2+random.IntN(2))
		for i := range want {
			want[i] = messages.Selection{InstanceUUID: name(), Host: name(), Node: name(), Weight: random.Float64(),
				Alternates: []messages.NodeName{{Host: name(), Node: name()}, {Host: name(), Node: name()}}}
			want[i].PCI = []messages.PCIClaim{{Count: 1, PhysicalNetwork: name(), Labels: name()}}
		}
		d := &Decision{RequestID: name(), Digest: random.Uint64()}
		r := New().newReceipt(d, want)
		if got := r.selections(); !reflect.DeepEqual(got, want) || r.head().id() != d.RequestID || r.digest() != d.Digest {
			t.Fatalf("%+v of %q became %+v of %q", want, d.RequestID, got, r.id())
		}
	}
}
