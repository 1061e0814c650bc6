package cmd_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker/admin"
)

// addRouter starts one more router. Requests then go through either.
func (r routed) addRouter() *background {
	router := start(r.t, "route --timeout 30s --cell cell1=east --cell cell2=west --nats "+r.url)
	router.await(r.t, "routing")
	return router
}

func tiny(id, zone string, group *messages.InstanceGroup) messages.Request {
	return messages.Request{InstanceUUIDs: []string{id}, AvailabilityZone: zone, InstanceGroup: group, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 16}}
}

// place returns the host of a request that must be placed.
func (d deployment) place(request messages.Request) string {
	d.t.Helper()
	reply, err := d.Schedule(d.t.Context(), request)
	check(d.t, err)
	return reply.Selections[0].Host
}

func (d deployment) refuses(request messages.Request, kind error, texts ...string) {
	d.t.Helper()
	_, err := d.Schedule(d.t.Context(), request)
	if !errors.Is(err, kind) || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(err.Error(), text) }) {
		d.t.Errorf("%v in %s: got %v, want %v with %q", request.InstanceUUIDs, request.AvailabilityZone, err, kind, texts)
	}
}

func (d deployment) rowsOf(query messages.InstancesQuery) []messages.InstanceRow {
	d.t.Helper()
	rows, err := admin.Collect(d.Instances(d.t.Context(), query))
	check(d.t, err)
	return rows
}

func TestAnAffinityGroupStaysInOneCell(t *testing.T) {
	r := deployCells(t, "")
	group := &messages.InstanceGroup{UUID: "pair", Policy: messages.Affinity}
	tooLarge := tiny("x", "west", group)
	tooLarge.Flavor.MemoryMB = 1 << 30
	r.refuses(tooLarge, client.ErrNoValidHost, "RamFilter")

	host := r.place(tiny("x", "east", group))
	r.refuses(tiny("y", "west", group), client.ErrNoValidHost, `"pair"`, `"x"`, "cell1")
	if second := r.place(tiny("y", "east", group)); second != host {
		t.Errorf("the members are on %s and %s", host, second)
	}
	r.refuses(tiny("x", "west", nil), client.ErrNoValidHost, `"pair"`, `"y"`)
	r.expect("release x y", 0)
	r.place(tiny("y", "west", group))

	r.east.runs("c", "reported")
	listed := &messages.InstanceGroup{Policy: messages.Affinity, Members: []string{"reported"}}
	r.refuses(tiny("z", "west", listed), client.ErrNoValidHost, `"reported"`)
}

func TestRacingMembersOfAnAffinityGroupEndInOneCell(t *testing.T) {
	r := deployCells(t, "")
	r.addRouter()
	for round := range 15 {
		group := &messages.InstanceGroup{UUID: fmt.Sprint("g", round), Policy: messages.Affinity}
		var racing sync.WaitGroup
		for i, zone := range []string{"east", "west", "east", "west"} {
			racing.Go(func() {
				_, err := r.Schedule(t.Context(), tiny(fmt.Sprint(group.UUID, "-", i), zone, group))
				if err != nil && !errors.Is(err, client.ErrNoValidHost) {
					t.Error(err)
				}
			})
		}
		racing.Wait()
		if rows := r.rowsOf(messages.InstancesQuery{Group: group.UUID}); len(rows) != 2 || rows[0].Host != rows[1].Host {
			t.Fatalf("the members are %+v", rows)
		}
	}
}

func TestSpreadByHoldsAcrossCellsOrIsRefusedByName(t *testing.T) {
	r := deployCells(t, "")
	for host, metadata := range map[string]string{"a": "rack=1 --metadata feed=A", "c": "rack=2 --metadata feed=B", "b": "rack=3 --metadata feed=A", "d": "rack=4"} {
		r.expect("aggregate set of-"+host+" --host "+host+" --metadata "+metadata, 0)
	}
	by := func(key string) *messages.InstanceGroup {
		return &messages.InstanceGroup{UUID: key, Policy: messages.AntiAffinity, Rules: &messages.GroupRules{SpreadBy: key}}
	}
	for i, zone := range []string{"east", "west", "west", "east"} {
		r.place(tiny(fmt.Sprint("racked", i), zone, by("rack")))
	}

	r.place(tiny("fed", "west", by("feed")))
	r.refuses(tiny("x", "east", by("feed")), client.ErrNoValidHost, `spread_by "feed"`, `domain "A"`, `"fed"`)
	byFlavor := tiny("x", "east", &messages.InstanceGroup{UUID: "feed", Policy: messages.AntiAffinity})
	byFlavor.Flavor.ExtraSpecs = map[string]string{"novasched:spread_by": "feed"}
	r.refuses(byFlavor, client.ErrNoValidHost, `spread_by "feed"`)
}

func TestAnInstanceTakesItsDescriptionIntoAnotherCell(t *testing.T) {
	r := deployCells(t, "")
	group := &messages.InstanceGroup{UUID: "db", Policy: messages.AntiAffinity}
	peerHost := r.place(tiny("peer", "west", group))
	// The instance reaches its cell without passing the router, as with an import.
	r.east.runs("a", "x")
	_, err := r.east.DescribeInstances(t.Context(), messages.InstanceDescription{
		InstanceUUID: "x", Name: "primary", ProjectID: "shop", Movable: new(false), InstanceGroup: group,
		Flavor: messages.Flavor{VCPUs: 2, MemoryMB: 64},
	})
	check(t, err)

	beside := tiny("x", "west", nil)
	beside.RequestedDestination = &messages.Destination{Host: peerHost}
	r.refuses(beside, client.ErrNoValidHost, "ServerGroupAntiAffinityFilter")
	guarded := messages.Request{InstanceUUIDs: []string{"x"}, Inherit: true, Move: &messages.Move{From: "a"}, AvailabilityZone: "west"}
	r.refuses(guarded, client.ErrInvalidRequest, "move:", "cell1")

	move := messages.Request{RequestID: "move", InstanceUUIDs: []string{"x"}, Inherit: true, AvailabilityZone: "west"}
	host := r.place(move)
	if again := r.place(move); again != host || host == peerHost {
		t.Errorf("it went to %s and then %s, and its peer is on %s", host, again, peerHost)
	}
	r.west.runs(host, "x")
	r.east.runs("a")
	row := r.rowsOf(messages.InstancesQuery{InstanceUUID: "x"})[0]
	if row.Host != host || row.Name != "primary" || row.ProjectID != "shop" || row.Movable || row.Flavor.MemoryMB != 64 || row.InstanceGroup.UUID != "db" {
		t.Errorf("after the move it is %+v", row)
	}
	if again := r.place(move); again != host {
		t.Errorf("once the source has dropped it, a repeat gets %s", again)
	}
	r.refuses(tiny("third", "west", group), client.ErrNoValidHost)

	// A request that names no place goes to the cell where its instance runs.
	resize := messages.Request{InstanceUUIDs: []string{"x"}, Inherit: true, Resize: true, Flavor: messages.Flavor{MemoryMB: 128}}
	if resized := r.place(resize); resized != host {
		t.Errorf("the resize went to %s", resized)
	}
}

func TestANewClaimReplacesOneInAnotherCell(t *testing.T) {
	r := deployCells(t, "")
	r.east.place(tiny("x", "east", &messages.InstanceGroup{UUID: "db", Policy: messages.AntiAffinity}))
	again := tiny("x", "west", nil)
	again.RequestID = "again"
	host := r.place(again)
	rows := r.rowsOf(messages.InstancesQuery{InstanceUUID: "x"})
	if len(rows) != 1 || rows[0].Host != host || rows[0].InstanceGroup == nil || r.place(again) != host {
		t.Errorf("the instance is %+v", rows)
	}
}

func TestARequestIDClaimsInOneCellOnly(t *testing.T) {
	r := deployCells(t, "")
	withID := func(id, zone string, instances ...string) messages.Request {
		request := tiny("", zone, nil)
		request.RequestID = id
		request.InstanceUUIDs = instances
		return request
	}
	var racing sync.WaitGroup
	for _, zone := range []string{"east", "west"} {
		racing.Go(func() { _, _ = r.Schedule(t.Context(), withID("raced", zone)) }) // the claims show who won
	}
	racing.Wait()
	if rows := r.rowsOf(messages.InstancesQuery{}); len(rows) != 1 {
		t.Errorf("two requests under one id placed %+v", rows)
	}

	second := r.addRouter()
	for i := range 12 {
		id := fmt.Sprint("r", i)
		host := r.place(withID(id, "east", id+"-vm"))
		r.refuses(withID(id, "west", id+"-other"), client.ErrInvalidRequest, "request_id", "cell1")
		if again := r.place(withID(id, "east", id+"-vm")); again != host {
			t.Errorf("a repeat of %s got %s, not %s", id, again, host)
		}
	}

	refused := withID("fallback", "east")
	refused.IgnoreHosts = []string{"a", "c"}
	r.refuses(refused, client.ErrNoValidHost)
	r.place(withID("fallback", "west"))

	r.router.interrupt()
	second.interrupt()
	r.addRouter()
	r.refuses(withID("r0", "west"), client.ErrInvalidRequest, "request_id")
}

func TestOnlyWhatADownCellMayHoldWaitsForIt(t *testing.T) {
	r := deployCells(t, "")
	old := &messages.InstanceGroup{UUID: "old", Policy: messages.Affinity}
	r.place(tiny("x", "west", old))
	r.west.stop()
	r.router.await(t, "a cell is down")
	r.Client = client.New(r.conn, client.WithAttempts(1), client.WithTimeout(harness.Patience))
	r.refuses(tiny("y", "east", old), client.ErrUnavailable, "cell2")
	r.refuses(tiny("x", "east", nil), client.ErrUnavailable, "cell2")
	r.place(tiny("z", "east", &messages.InstanceGroup{UUID: "new", Policy: messages.Affinity}))
}

// restartWithoutWest gives the west an instance x2 with a peer in the east, a request Q and an
// affinity group. It then stops that cell's worker and the router, calls meanwhile, and starts a new router.
func (r *routed) restartWithoutWest(meanwhile func()) {
	apart := &messages.InstanceGroup{UUID: "apart", Policy: messages.AntiAffinity}
	r.east.runs(r.place(tiny("x1", "east", apart)), "x1")
	r.west.runs(r.place(tiny("x2", "west", apart)), "x2")
	r.expect(small+"--zone west --request-id Q --group together --policy affinity", 0)
	r.west.stop()
	r.router.interrupt()
	meanwhile()
	r.router = r.addRouter()
}

func (r routed) refusesWhatTheWestHolds() {
	r.t.Helper()
	const east = small + "--attempts 1 --zone east "
	r.expect(east+"--id x2", 1, "cell2", `"x2"`)
	r.expect(east+"--id x2 --dry-run", 1, "cell2", `"x2"`)
	r.expect(east+"--request-id Q", 1, "cell2", `"Q"`)
	r.expect(east+"--request-id Q --id other", 1, "cell2")
	r.expect(east+"--group together --policy affinity", 1, "cell2", `"together"`)
	r.expect(east+"--group listed --policy affinity --member x2", 1, "cell2")
	r.east.expect("claims --subject-prefix cell1", 0, "!x2", "!Q", "!other")
}

func TestARouterThatStartsWhileACellIsDownReadsItsJournal(t *testing.T) {
	r := deployCells(t, "")
	r.restartWithoutWest(func() {})
	r.refusesWhatTheWestHolds()
	r.expect(small+"--attempts 1 --zone east --id new --request-id R --group new --policy affinity", 0)
}

func TestARouterThatKnowsNothingOfACellTakesOnlyNewIDs(t *testing.T) {
	r := deployCells(t, "")
	r.restartWithoutWest(func() {
		js, err := jetstream.New(r.conn, jetstream.WithDefaultTimeout(harness.Patience))
		check(t, err)
		check(t, js.DeleteStream(t.Context(), "novasched-cell2"))
		check(t, js.DeleteObjectStore(t.Context(), "novasched-cell2"))
	})
	r.router.await(t, "its journal cannot be read")
	r.refusesWhatTheWestHolds()
	const east = small + "--attempts 1 --zone east "
	r.expect(east+"--id new", 1, "cell2", `"new"`)
	r.expect(east+"--group apart --policy anti-affinity", 0)
	r.expect(east, 0)
	withoutID := `{"flavor": {"vcpus": 1, "memory_mb": 1}, "availability_zone": "east"}`
	answer, err := r.conn.Request(messages.DefaultPrefix.RPC(messages.MethodSelectDestinations), []byte(withoutID), harness.Patience)
	if err != nil || !strings.Contains(string(answer.Data), `"host"`) {
		t.Errorf("a request without an id got %v, %v", answer, err)
	}

	deployOn(t, r.server, "cell2")
	r.expect(east+"--id new", 0)
}

func TestReservationsWorkThroughTheRouter(t *testing.T) {
	r := deployCells(t, "")
	ctx := t.Context()
	large := messages.Request{ProjectID: "shop", AvailabilityZone: "west", Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 16384}}
	launch := messages.Reserve{Name: "launch", Count: 3, Request: large}
	if _, err := r.Reserve(ctx, launch); !errors.Is(err, client.ErrNoValidHost) || !strings.Contains(err.Error(), "Only 2") {
		t.Errorf("three slots on two hosts: %v", err)
	}
	launch.Count = 2
	for range 2 {
		if row, err := r.Reserve(ctx, launch); err != nil || row.Held != 2 {
			t.Fatalf("got %+v, %v", row, err)
		}
	}
	launch.AvailabilityZone = "east"
	if _, err := r.Reserve(ctx, launch); !errors.Is(err, client.ErrInvalidRequest) || !strings.Contains(err.Error(), "cell2") {
		t.Errorf("the same name in another cell: %v", err)
	}
	r.refuses(tiny("stranger", "west", nil), client.ErrNoValidHost)
	r.place(large)

	names := func() (names []string) {
		rows, err := admin.Collect(r.Reservations(ctx, messages.ReservationsQuery{Limit: 1}))
		check(t, err)
		for _, row := range rows {
			names = append(names, fmt.Sprint(row.Name, " ", row.Used))
		}
		return names
	}
	unreserve := func(name string, want bool) {
		if deleted, err := r.Unreserve(ctx, name); err != nil || deleted != want {
			t.Errorf("deleting %s gives %v, %v", name, deleted, err)
		}
	}
	_, err := r.Reserve(ctx, messages.Reserve{Name: "east-n1", Failover: true, Request: messages.Request{AvailabilityZone: "east"}})
	check(t, err)
	everywhere := messages.Reserve{Name: "all-n1", Failover: true}
	if _, err := r.Reserve(ctx, everywhere); !errors.Is(err, client.ErrInvalidRequest) {
		t.Errorf("a failover reservation that overlaps in one cell: %v", err)
	}
	if got := names(); !slices.Equal(got, []string{"east-n1 0", "launch 1"}) {
		t.Errorf("after a refusal in one cell, the reservations are %q", got)
	}
	unreserve("east-n1", true)
	_, err = r.Reserve(ctx, everywhere)
	check(t, err)
	for _, cell := range []deployment{r.east, r.west} {
		parts, err := admin.Collect(cell.Reservations(ctx, messages.ReservationsQuery{Name: "all-n1"}))
		if err != nil || len(parts) != 1 {
			t.Errorf("a cell has %+v, %v", parts, err)
		}
	}
	if got := names(); !slices.Equal(got, []string{"all-n1 0", "launch 1"}) {
		t.Errorf("the reservations are %q", got)
	}
	unreserve("launch", true)
	unreserve("launch", false)
	r.place(tiny("stranger", "east", nil))
}
