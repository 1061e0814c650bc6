package cmd_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker/admin"
	"github.com/novasched/novasched/worker/embedded"
)

// routed is two cells behind a router. Hosts a and c are in the zone east of cell1, and b and d in west of cell2.
type routed struct {
	deployment
	east, west deployment
	router     *background
	server     *embedded.Server
}

func deployCells(t *testing.T, flags string) routed {
	server := startServer(t)
	r := routed{server: server, east: deployOn(t, server, "cell1", "a", "c"), west: deployOn(t, server, "cell2", "b", "d")}
	r.deployment = deployment{Client: client.New(r.east.conn, client.WithTimeout(harness.Patience)), t: t, conn: r.east.conn, url: server.URL()}
	r.router = start(t, "route --timeout 30s --cell cell1=east --cell cell2=west --nats "+r.url+" "+flags)
	for _, text := range []string{"routing", "a cell is up cell=cell1", "a cell is up cell=cell2"} {
		r.router.await(t, text)
	}
	r.expect("aggregate set east --zone east --host a,c", 0, "!warning")
	r.expect("aggregate set west --zone west --host b,d", 0, "!warning")
	return r
}

func TestTheRouterServesEveryRPC(t *testing.T) {
	r := deployCells(t, "")
	for _, method := range messages.Methods() {
		answer, err := r.conn.Request(messages.DefaultPrefix.RPC(method), []byte(`{"nonsense": 1}`), harness.Patience)
		if err != nil || answer.Header.Get("Nats-Service-Error-Code") != "400" || !strings.Contains(string(answer.Data), "nonsense") {
			t.Errorf("%s: got %v, %v, want InvalidRequest", method, answer, err)
		}
	}
	r.expect("journal status", 0, "journal of cell1 is in format 3", "journal of cell2 is in format 3")
	if status, err := r.UpgradeJournal(t.Context()); err != nil || status.Format != 3 {
		t.Errorf("got %+v, %v", status, err)
	}
	for _, err := range []error{r.Heartbeat(t.Context(), "a"), r.Report(t.Context(), messages.NodeReport{Host: "a", VCPUs: 1, MemoryMB: 1})} {
		if !errors.Is(err, client.ErrInvalidRequest) || !strings.Contains(err.Error(), "its own cell") {
			t.Errorf("a node that reports to the router gets %v", err)
		}
	}
	if code := r.router.interrupt(); code != 0 {
		t.Errorf("exit %d\n%s", code, r.router)
	}
}

func TestARequestGoesToItsCellOrItsZones(t *testing.T) {
	r := deployCells(t, "")
	r.expect(small+"--id x --zone west --request-id r1", 0, "x b ")
	r.expect(small+"--id x --zone west --request-id r1", 0, "x b ")
	r.expect(small+"--id y --cell cell1 --request-id r2", 0, "y a ")
	r.expect(small+"--id y --cell cell1 --request-id r2", 0, "y a ")
	r.expect(small+"--cell cell1 --zone west", 1, "AvailabilityZoneFilter")
	r.expect(small+"--zone north", 1, `no cell holds the zone "north"`, "cell1 (east), cell2 (west)")
	r.expect(small+"--cell cell3", 2, `no cell is named "cell3"`)
	r.expect(small, 2, "add availability_zone", "default_schedule_zone")
	r.expect("claims", 0, "x b ", "y a ")
	r.west.expect("claims --subject-prefix cell2", 0, "x b ", "!y a")

	preferred := `{"flavor": {"vcpus": 1, "memory_mb": 1}, "availability_zone": "west", "requested_destination": {"cell": "cell1", "allow_cross_cell_move": true}}`
	answer, err := r.conn.Request(messages.DefaultPrefix.RPC(messages.MethodSelectDestinations), []byte(preferred), harness.Patience)
	if err != nil || !strings.Contains(string(answer.Data), `"host":"d"`) {
		t.Errorf("a preferred cell overruled the zone: %v, %v", answer, err)
	}
	deployCells(t, "--set DEFAULT.default_schedule_zone=west").expect(small+"--id x", 0, "x b ")
}

func TestChangesReachTheCellThatHasTheirSubject(t *testing.T) {
	r := deployCells(t, "")
	r.expect("service disable a,b", 0, "2 hosts are disabled", "!warning")
	r.expect("service disable later", 0, "warning")
	r.west.runs("later")
	r.expect("node delete c", 0)
	r.expect("hosts", 0, "a disabled", "b disabled", "d up", "later down, disabled", "4 nodes")
	r.expect("service enable --aggregate east b", 0)

	r.expect("aggregate set ssd --host a --metadata ssd=true", 0)
	r.expect("aggregate add ssd d", 0, "2 hosts")
	r.expect("aggregate list", 0, "east availability_zone=east a,c ssd ssd=true a,d west")
	r.expect("hosts --aggregate ssd --zone west", 0, "d up", "1 node ")
	check(t, r.west.UpdateAggregates(t.Context(), messages.Aggregate{Name: "ssd", Hosts: []string{"b"}}))
	r.expect("aggregate add ssd d", 1, "other metadata in each cell")
	r.expect("aggregate delete ssd", 0)
	r.expect("aggregate list", 0, "!ssd")
	r.expect("aggregate set north --zone north", 0, `no cell holds the zone "north"`)

	r.expect(small+"--id x --zone east", 0)
	r.expect(small+"--id y --zone west", 0)
	r.expect("release x y z", 0, "x released y released z none pending")
	r.east.runs("a", "x")
	r.west.runs("b", "y")
	describe := func(id string) messages.InstanceDescription {
		return messages.InstanceDescription{InstanceUUID: id, Name: "vm-" + id, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1}}
	}
	if unknown, err := r.DescribeInstances(t.Context(), describe("x"), describe("y"), describe("z")); err != nil || !slices.Equal(unknown, []string{"z"}) {
		t.Errorf("unknown are %v, %v", unknown, err)
	}
	r.expect("instances", 0, "x vm-x a running", "y vm-y b running")
	r.expect(small+"--id x --zone west", 0)
	r.expect("instances x", 0, "a moving ", "moving here")
	r.west.runs("d", "x")
	r.router.interrupt()
	r.addRouter()
	r.expect("instances x", 0, "a moving ", "d moving ", "!DUPLICATE", "!moving here")
	r.east.runs("a")
	r.expect("instances x", 0, "d running", "!moving")

	// No request took y into the other cell.
	r.east.runs("c", "y")
	r.expect("instances --duplicates", 0, "b DUPLICATE", "c DUPLICATE", "!vm-x")

	// A stopped copy is no duplicate, and a request for the instance goes to the cell where it runs.
	stopped := messages.InstanceSize{InstanceUUID: "y", VCPUs: 1, MemoryMB: 1, State: messages.StateStopped}
	check(t, r.east.Report(t.Context(), messages.NodeReport{Host: "c", VCPUs: 8, MemoryMB: 16384, InstanceSizes: []messages.InstanceSize{stopped}}))
	r.expect("instances y", 0, "b running", "leftover", "!DUPLICATE")
	if host := r.place(messages.Request{InstanceUUIDs: []string{"y"}, Inherit: true, Resize: true, DryRun: true}); host != "b" && host != "d" {
		t.Errorf("its resize went to %s", host)
	}
}

func TestALateTryOfAChangeIsKnownThroughTheRouter(t *testing.T) {
	r := deployCells(t, "")
	enable := &nats.Msg{
		Subject: messages.DefaultPrefix.RPC(messages.MethodUpdateService), Data: []byte(`{"host": "b", "disabled": false}`),
		Header: nats.Header{messages.ChangeIDHeader: {"first"}},
	}
	_, err := r.conn.RequestMsg(enable, harness.Patience)
	check(t, err)
	r.expect("service disable b", 0)
	_, err = r.conn.RequestMsg(enable, harness.Patience)
	check(t, err)
	r.expect("hosts b", 0, "b disabled")
}

func TestMergedPagesHoldEachRowOnceAndInOrder(t *testing.T) {
	r := deployCells(t, "")
	want := []string{"a", "b", "c", "d"}
	for n := range 14 {
		host, cell := fmt.Sprintf("h%02d", n), r.east
		if n > 5 && n%3 > 0 {
			cell = r.west
		}
		cell.runs(host, host)
		want = append(want, host)
	}
	for _, limit := range []int64{1, 2, 5, 100} {
		hosts, err := admin.Collect(r.Hosts(t.Context(), messages.Query{Limit: limit}))
		check(t, err)
		instances, err := admin.Collect(r.Instances(t.Context(), messages.InstancesQuery{Limit: limit}))
		check(t, err)
		aggregates, err := admin.Collect(r.Aggregates(t.Context(), messages.AggregatesQuery{Limit: limit}))
		if err != nil || len(aggregates) != 2 ||
			!slices.EqualFunc(hosts, want, func(row messages.HostRow, host string) bool { return row.Host == host }) ||
			!slices.EqualFunc(instances, want[4:], func(row messages.InstanceRow, id string) bool { return row.InstanceUUID == id }) {
			t.Errorf("in pages of %d: %v\n%v\n%v\n%v", limit, err, hosts, instances, aggregates)
		}
	}
	r.east.runs("b")
	r.expect("hosts", 0, `the host "b" is in several cells`)
}

func TestCommandsThatReadAJournalFindTheCells(t *testing.T) {
	r := deployCells(t, "")
	r.expect(small+"--id x --zone west", 0)
	r.read("capacity --vcpus 1 --ram 4G", 0, "room for 15 more", "on 4 of 4 nodes")
	r.read("capacity --vcpus 1 --ram 4G --by zone --add-hosts 1 --like a --without d", 0, " 12 3 15")
	r.read("capacity --vcpus 1 --ram 4G --zone west", 0, "room for 7 more", "on 2 of 2 nodes")
	r.read("explain x", 0, "x b ")
	r.west.runs("b", "x")
	r.read("plan drain b", 0, "x 2 4 b d")
	r.read("plan drain a b", 2, "no one cell has all")
	r.read("plan balance --max-moves 1", 2, "--subject-prefix with one of: cell1, cell2")
	r.read("cluster status", 2, "--subject-prefix with one of: cell1, cell2")
	r.read("record --out "+t.TempDir()+"/night.jsonl", 2, "--subject-prefix with one of: cell1, cell2")
}

func TestAnImportGivesEachHostToItsZonesCell(t *testing.T) {
	r := deployCells(t, "")
	const hosts = "host,vcpus,memory_mb,zone\ne,8,8192,east\nw,8,8192,west\n"
	r.read("import --publish "+harness.WriteFile(t, "more.csv", hosts+"n,8,8192,north\n"), 1, "nothing was published", `zone "north"`)
	r.read("import --publish "+harness.WriteFile(t, "hosts.csv", hosts), 0)
	r.expect("hosts --subject-prefix cell1", 0, "e up", "3 nodes")
	r.expect("hosts --subject-prefix cell2", 0, "w up", "3 nodes")
}

func TestACellThatIsDownTakesOnlyItsOwnZones(t *testing.T) {
	r := deployCells(t, "")
	r.east.runs("c", "running")
	r.west.stop()
	r.router.await(t, "a cell is down")
	const once = " --attempts 1"
	r.expect(small+"--id x --zone east"+once, 0, "x a ", "!warning")
	r.expect(small+"--zone west"+once, 1, "the cell cell2 (west) does not answer")
	r.expect("hosts"+once, 0, "2 nodes", "cell2 (west) is unavailable")
	r.expect("service disable c"+once, 0, "Host c is disabled")
	r.expect("service disable b"+once, 1, "nothing changed")
	r.expect("aggregate set east --zone east --host a"+once, 0)
	r.expect("aggregate set ssd --host a"+once, 1, "made in cell1")
	r.expect("aggregate add east c"+once, 1, "may be incomplete")
	r.expect("release x running"+once, 0, "x released running none pending")
	r.expect("release elsewhere"+once, 1, "cell2")
	r.expect("journal status"+once, 1, "cell1 is in format 3", "cell2: Unavailable")
}

func TestTheRouterRepliesToNoSubjectOfACell(t *testing.T) {
	r := deployCells(t, "")
	target := messages.Prefix("cell2").Report("x")
	seen, err := r.conn.SubscribeSync(target)
	check(t, err)
	check(t, r.conn.PublishRequest(messages.DefaultPrefix.RPC(messages.MethodSelectDestinations), target, []byte("{}")))
	r.expect(small, 2) // the router has handled the message before this one
	if msg, err := seen.NextMsg(time.Millisecond); err == nil {
		t.Errorf("the router published %s", msg.Data)
	}
}

func TestARoutersMistakesAreFoundAtItsStart(t *testing.T) {
	d := deploy(t)
	for flags, want := range map[string]string{
		"":                            "name each cell",
		"--cell nova=east":            "the router's own",
		"--cell a=east --cell b=east": "already in a",
		"--cell a=east --cell a=west": "named twice",
		"--cell a*=east":              "must hold no",
		"--cell a=east --set DEFAULT.default_schedule_zone=west": "which no --cell holds",
	} {
		d.read("route "+flags, 2, want)
	}
	d.read("route --timeout 1m --cell a=east", 1, "a worker serves the subject prefix nova")
}
