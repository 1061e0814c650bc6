package messages

import (
	"reflect"
	"testing"
	"time"
)

func TestAReservationReadsAsItWasWritten(t *testing.T) {
	for _, want := range []Reserve{
		{Name: "n1", Failover: true, Request: Request{AvailabilityZone: "west"}},
		{Name: "launch", Count: 40, Until: &Time{time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)}, Request: Request{
			ProjectID: "shop", Flavor: Flavor{VCPUs: 8, MemoryMB: 32768}, IgnoreHosts: []string{"a"},
		}},
	} {
		for _, encoding := range []Encoding{JSON, MessagePack} {
			var got Reserve
			payload, _ := encoding.Marshal(want)
			if err := Unmarshal(payload, &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q gave %+v, %v", payload, got, err)
			}
		}
	}
}

func TestAReservationThatMakesNoSenseIsInvalid(t *testing.T) {
	const flavor = `"flavor": {"vcpus": 1, "memory_mb": 1}`
	for text, words := range map[string]string{
		`{"failover": true}`:                                               "name: is required",
		`{"name": "a", "count": 1, ` + flavor + `}`:                        "project_id: is required",
		`{"name": "a", "project_id": "p", ` + flavor + `}`:                 "count: is required",
		`{"name": "a", "project_id": "p", "count": 1}`:                     "flavor: is required",
		`{"name": "a", "project_id": "p", "count": 10001, ` + flavor + `}`: "count",
		`{"name": "a", "failover": true, "project_id": "p"}`:               "takes only name",
		`{"name": "a", "num_instances": 2}`:                                "a reservation does not take",
	} {
		for _, payload := range inBoth(t, text) {
			wantInvalid(t, payload, new(Reserve), words)
		}
	}
}

func TestOnlyAUUIDLosesItsCapitals(t *testing.T) {
	for id, want := range map[string]string{
		"6F1C2A9E-0B7D-4C55-9A3E-D2B8F0A41C77": "6f1c2a9e-0b7d-4c55-9a3e-d2b8f0a41c77",
		"6F1C2A9E-0B7D-4C55-9A3E-D2B8F0A41C7G": "6F1C2A9E-0B7D-4C55-9A3E-D2B8F0A41C7G",
		"6f1c2a9e-0b7d-4c55-9a3e-d2b8f0a41c7F": "6f1c2a9e-0b7d-4c55-9a3e-d2b8f0a41c7f",
		"DB-1":                                 "DB-1",
	} {
		if got := CanonicalID(id); got != want {
			t.Errorf("%s gave %s", id, got)
		}
	}
}
