package bench

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/workload"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPreparedRequestsRepeatUnderNewIDs(t *testing.T) {
	r, err := prepare(workload.Workload{Mixed: true}, 7)
	check(t, err)
	ids := map[string]bool{}
	for _, n := range []int{0, 7, 12_345_678, 14} {
		var got, want messages.Request
		payload, err := messages.MessagePack.Marshal(r.request(n))
		check(t, errors.Join(err, messages.Unmarshal(payload, &want), messages.Unmarshal(r.payload(n), &got)))
		want.RequestID = got.RequestID
		if ids[got.RequestID] || !reflect.DeepEqual(got, want) {
			t.Errorf("request %d is %+v, want %+v under a new id", n, got, want)
		}
		ids[got.RequestID] = true
	}
}

func TestPercentilesAreNearestRanks(t *testing.T) {
	var m meter
	for ms := 200; ms > 0; ms-- {
		m.succeeded(time.Duration(ms) * time.Millisecond)
	}
	f := m.finish()
	if got := [...]float32{f.P50MS, f.P90MS, f.P99MS, f.P999MS, f.MaxMS}; got != [...]float32{100, 180, 198, 200, 200} {
		t.Errorf("got %v", got)
	}
}
