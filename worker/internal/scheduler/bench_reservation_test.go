package scheduler

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/workload"
)

// reserve makes a reservation, and says whether it fitted.
func (r *rig) reserve(asked *messages.Reserve) bool {
	op, _, refusal := r.Reserve(asked)
	if refusal == nil {
		r.apply(op)
	}
	return r.fleet.Reservation(asked.Name) != nil
}

// BenchmarkReservations is BenchmarkCycle's plain workload beside reservations.
// With "projects" there are 1,000 that hold 10,000 slots, and one request in ten takes a slot, which its release gives back.
func BenchmarkReservations(b *testing.B) {
	for _, hosts := range []int{1000, 10_000} {
		w := workload.Workload{Hosts: hosts, Seed: 1}
		b.Run(fmt.Sprint("projects/", hosts), func(b *testing.B) {
			r := loaded(b, w)
			flavor := messages.Flavor{VCPUs: 1, MemoryMB: 2048, RootGB: 20}
			reservations := hosts / 10
			for n := range reservations {
				name := "reserved-" + strconv.Itoa(n)
				if !r.reserve(&messages.Reserve{Name: name, Count: 10, Request: messages.Request{ProjectID: name, Flavor: flavor}}) {
					b.Fatalf("%s does not fit", name)
				}
			}
			cycle(b, r, w, func(n int) *messages.Request {
				request := w.Request(n)
				if n%10 == 0 {
					request.ProjectID = "reserved-" + strconv.Itoa(n/10%reservations)
					request.Flavor = flavor
				}
				return request
			}, nil)
		})
		b.Run(fmt.Sprint("failover/", hosts), func(b *testing.B) {
			r := loaded(b, w)
			if !r.reserve(&messages.Reserve{Name: "n1", Failover: true}) {
				b.Fatal("the reservation was not made")
			}
			cycle(b, r, w, w.Request, nil)
		})
	}
}
