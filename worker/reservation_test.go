package worker_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/natstest"
)

// small is a flavor of which a host of addSmallHost takes four.
var small = messages.Flavor{VCPUs: 1, MemoryMB: 1024}

func (d *deployment) addSmallHost(host string) {
	check(d.t, d.patient.Report(d.t.Context(), messages.NodeReport{Host: host, VCPUs: 8, MemoryMB: 4096}))
	check(d.t, d.patient.Heartbeat(d.t.Context(), host))
}

func (d *deployment) reserveForShop(count int64) messages.ReservationRow {
	row, err := d.patient.Reserve(d.t.Context(), messages.Reserve{Name: "launch", Count: count, Request: messages.Request{ProjectID: "shop", Flavor: small}})
	check(d.t, err)
	return row
}

func (d *deployment) waitForReservation(held, short int64) {
	d.t.Helper()
	eventually(d.t, fmt.Sprintf("%d slots are held, and %d short", held, short), func() bool {
		for row, err := range d.patient.Reservations(d.t.Context(), messages.ReservationsQuery{}) {
			return err == nil && row.Held == held && row.Short == short
		}
		return false
	})
}

// race sends so many requests of a project at once, and counts those that are placed.
func (d *deployment) race(project string, requests int) int64 {
	var placed atomic.Int64
	var callers sync.WaitGroup
	for n := range requests {
		callers.Go(func() {
			id := fmt.Sprint(project, n)
			_, err := d.patient.Schedule(d.t.Context(), messages.Request{RequestID: id, ProjectID: project, Flavor: small, ForceHosts: []string{"a", "b"}})
			refusal, refused := errors.AsType[*messages.Error](err)
			if err == nil {
				placed.Add(1)
			} else if !refused || refusal.Code != messages.NoValidHost {
				d.t.Errorf("%s: %v", id, err)
			}
		})
	}
	callers.Wait()
	return placed.Load()
}

func TestHeldRoomGoesOnlyToItsProjectWhileWorkersRace(t *testing.T) {
	d := deploy(t, "")
	d.start()
	d.start()
	d.addSmallHost("a")
	d.addSmallHost("b")
	d.reserveForShop(5)
	if others := d.race("other", 12); others != 3 {
		t.Errorf("another project got %d of the 3 open places", others)
	}
	if own := d.race("shop", 12); own != 5 {
		t.Errorf("the project got %d of its 5 slots", own)
	}
	d.waitForReservation(0, 0)
}

func TestWorkersMoveStrandedSlotsAndAnnounceAShortReservation(t *testing.T) {
	d := deploy(t, "")
	d.start()
	events, err := d.Conn.SubscribeSync("nova.events.*")
	check(t, err)
	expectEvent := func(kind messages.EventKind) {
		t.Helper()
		for {
			msg, err := events.NextMsg(natstest.Patience)
			check(t, err)
			if msg.Subject == "nova.events."+string(kind) {
				return
			}
		}
	}
	d.addSmallHost("a")
	d.addSmallHost("b")
	d.reserveForShop(6)
	check(t, d.patient.UpdateService(t.Context(), messages.UpdateService{Host: "a", Disabled: new(true)}))
	d.waitForReservation(4, 2)
	expectEvent(messages.EventReservationShort)
	d.addSmallHost("c")
	d.waitForReservation(6, 0)
	expectEvent(messages.EventReservationWhole)
}

func TestAStrandedSlotMovesBeforeTheNextRequestIsDecided(t *testing.T) {
	d := deploy(t, "")
	d.start()
	d.addSmallHost("a")
	d.reserveForShop(4)
	d.addSmallHost("b")
	for round := range 10 {
		from, to := string(rune('a'+round%2)), string(rune('b'-round%2))
		check(t, d.patient.UpdateService(t.Context(), messages.UpdateService{Host: from, Disabled: new(true)}))
		check(t, d.patient.UpdateService(t.Context(), messages.UpdateService{Host: to, Disabled: new(false)}))
		if reply, err := d.patient.Schedule(t.Context(), messages.Request{ProjectID: "other", Flavor: small}); err == nil {
			t.Fatalf("another project got %v", reply.Selections)
		}
	}
}
