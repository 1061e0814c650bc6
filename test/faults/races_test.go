package faults

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

func TestWorkersThatRaceAreOneScheduler(t *testing.T) {
	d := deploy(t, 3, 1)
	for _, workers := range []int{1, 2, 4, 8} {
		d.growTo(workers)
		for i, race := range []struct {
			name                string
			requests, instances int
			policy              messages.Policy
			placed              int
		}{
			{"900 requests for 800 slots", 900, 1, "", 800},
			{"requests for 7 instances are whole or absent", 130, 7, "", 800 / 7},
			{"an anti-affinity group takes each host once", 60, 1, messages.AntiAffinity, hosts},
			{"an affinity group fills one host", 30, 1, messages.Affinity, slotsPerHost},
		} {
			id, placed := fmt.Sprint(workers, "-", i), make([]*placement, race.requests)
			together(race.requests, func(n int) { placed[n] = d.place(newRequest(fmt.Sprint(id, "-", n), race.instances, id, race.policy)) })
			placed = slices.DeleteFunc(placed, func(p *placement) bool { return p == nil })
			if len(placed) != race.placed {
				t.Fatalf("%d workers, %s: %d were placed, want %d", workers, race.name, len(placed), race.placed)
			}
			d.audit()
			together(len(placed), func(n int) { d.release(placed[n]) })
		}
		d.raceRepeats(fmt.Sprint(workers, "-repeated"))
	}
}

func (d *deployment) raceRepeats(id string) {
	request, replies := newRequest(id, 2, "", ""), make([]messages.Reply, 32)
	together(len(replies), func(n int) { replies[n], _ = d.schedule(request) })
	first := d.place(request)
	if first == nil {
		d.t.Fatalf("%s was refused", id)
	}
	for _, reply := range replies {
		if fmt.Sprint(reply.Selections) != fmt.Sprint(first.selections) {
			d.t.Fatalf("one request got both %v and %v", first.selections, reply)
		}
	}
	d.audit()
	d.release(first)
	together(len(replies), func(int) {
		if _, err := d.schedule(request); !errors.Is(err, client.ErrSuperseded) {
			d.t.Errorf("a late duplicate of %s got %v, want Superseded", id, err)
		}
	})
	d.audit()
}
