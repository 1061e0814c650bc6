package browser

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

// markup is a project's name, and with a prefix that of a host, an aggregate and an instance.
const markup = `"'&#<em/x`

// fill makes 72 hosts in three zones and six racks, of which one is down and one disabled.
func fill(t *testing.T, c *client.Client) {
	var aggregates []messages.Aggregate
	for rack := range 6 {
		a := messages.Aggregate{Name: fmt.Sprint("rack-", rack), Metadata: map[string]string{
			"rack": fmt.Sprint("r", rack), "availability_zone": []string{"east", "north", "west"}[rack/2],
		}}
		for i := rack * 12; i < rack*12+12; i++ {
			host, used := fmt.Sprintf("node-%02d", i), int64(i*37%83+12)
			must(t, c.Report(t.Context(), messages.NodeReport{
				Host: host, VCPUs: 64, VCPUsUsed: 2 * used, MemoryMB: 262144, MemoryMBUsed: 2621 * used, LocalGB: 2000, LocalGBUsed: 9 * used,
				NumInstances: new(used / 3),
			}))
			must(t, c.Heartbeat(t.Context(), host))
			a.Hosts = append(a.Hosts, host)
		}
		aggregates = append(aggregates, a)
	}
	must(t, c.UpdateAggregates(t.Context(), aggregates...))
	must(t, c.UpdateService(t.Context(), messages.UpdateService{Host: "node-31", ForcedDown: new(true)}))
	must(t, c.UpdateService(t.Context(), messages.UpdateService{Host: "node-50", Disabled: new(true), DisabledReason: new("<em>fan</em>")}))
}

func TestEveryViewOfALiveDeploymentByKeyboard(t *testing.T) {
	b := openTab(t)
	server := harness.NATS(t, "")
	worker := harness.Join(t, server.URL, "--set", "DEFAULT.service_down_time=3600", "--set", "DEFAULT.ram_allocation_ratio=1")
	c := client.New(harness.Connect(t, server.URL))
	schedule := func(id, project string, memoryMB int64, hosts ...string) {
		_, _ = c.Schedule(t.Context(), messages.Request{
			RequestID: "for " + id, InstanceUUIDs: []string{id}, ProjectID: project, ForceHosts: hosts, Flavor: messages.Flavor{VCPUs: 2, MemoryMB: memoryMB},
		})
	}

	b.visit(worker.HTTP+"/decisions", "No decision lately")
	b.visit(worker.HTTP, "No node has reported yet")
	fill(t, c)
	b.see("70 up, 1 down, 1 disabled", "east 24 up", "node-00 12% RAM", "Disk used", "of 6 TB free")
	b.inspect("fleet")
	b.visit(worker.HTTP+"/?by=rack", "r5 12 up")
	b.press("/")
	b.until(`document.activeElement.name === "q"`)
	b.use("[name=q]", "NODE-0")
	b.see("r0 12 up; 10 of 12 shown")
	b.see("10 of 72 nodes")

	schedule("web", "shop", 4096, "node-01")
	schedule("<em>db</em>", markup, 4096)
	schedule("huge", "shop", 1<<20)
	must(t, c.Report(t.Context(), messages.NodeReport{Host: "node-01", VCPUs: 64, VCPUsUsed: 2, MemoryMB: 262144, MemoryMBUsed: 4096, LocalGB: 2000, Instances: []string{"web"}}))
	b.eval(`document.querySelector(".heat a").focus()`)
	b.press("ArrowRight")
	b.press("Enter")
	b.see("252 of 256 GB free", "rack-0 availability_zone=east rack=r0", "web 2 vCPUs, 4096 MB shop running", "confirmed web on node-01")
	b.inspect("host")

	b.use(`nav a[href="/decisions"]`, "")
	b.see("refused huge", "<em>db</em>", markup)
	b.inspect("decisions")
	b.use("[name=project]", markup)
	b.until(`document.querySelectorAll(".feed tbody tr").length === 1`)
	b.use(".feed a", "")
	b.see("Request for <em>db</em>", "Ranking", "RAMWeigher", "Hosts left after each filter")
	b.use("[name=host]", "node-50")
	b.see("Every filter that node-50 fails: ComputeFilter", "<em>fan</em>")
	b.inspect("decision")
	b.eval(`window.askedOnce = true`)
	b.use("[name=host]", "node-50")
	b.until(`!window.askedOnce && !document.querySelector("[aria-busy]")`)

	b.visit(worker.HTTP+"/try", "Dry run")
	b.use("[name=ram]", "300G")
	b.see("refused by RamFilter", "Nearest misses")
	b.use("[name=ram]", "250G")
	b.see("→ node-01")
	b.inspect("try")
	b.eval(`history.back()`)
	b.see("refused by RamFilter")
	b.until(`document.querySelector("[name=ram]").value === "300G"`)
	b.resize(360, 600, "light")
	b.use("[name=ram]", "250G")
	b.see("→ node-01")
	b.until(`document.getElementById("answer").getBoundingClientRect().top < innerHeight / 2`)
	b.resize(1280, 790, "light")
	b.use("[value=capacity]", "")
	b.see("There is room for 1 more instance", "in east 1 Asked for in north 0", "What runs out first")
	b.inspect("capacity")

	b.visit(worker.HTTP+"/plans", "Could these hosts go?")
	b.use("[name=hosts]", "node-01")
	b.see("The goal is reached", "Before and after", "web", "4,096 node-01")
	b.inspect("plans")
	b.use("[name=max-hosts]", "2")
	b.see("Wave 1 Hosts: node-01")
	b.inspect("rolling")
	b.visit(worker.HTTP+"/plans", "Could these hosts go?")
	b.use(`button[value=""]`, "")
	b.see("Failures, worst first")

	_, err := c.Reserve(t.Context(), messages.Reserve{
		Name: "launch", Count: 12, Request: messages.Request{ProjectID: "shop", Flavor: messages.Flavor{VCPUs: 8, MemoryMB: 32768}},
	})
	must(t, err)
	b.use(`nav a[href="/reservations"]`, "")
	b.use(".rows a", "")
	b.see("0 used, 12 held", "Where the room is held")
	b.inspect("reservations")
	b.visit(worker.HTTP, "384 GB held")
	b.inspect("held")

	must(t, c.Report(t.Context(), messages.NodeReport{Host: "h" + markup, VCPUs: 1, MemoryMB: 1}))
	b.visit(worker.HTTP+"/?status=down", "h"+markup+" down")
	b.eval(`window.notSent = true`)
	b.use("form button", "")
	b.until(`!window.notSent && location.search.includes("status=down")`)
	b.use(".groups section:last-child .heat a", "")
	b.see("h"+markup, "It has sent no heartbeat")
	server.Kill()
	b.see("Disconnected from the journal", "It has sent no heartbeat")
	worker.Kill()
	b.see("The console does not answer")
	server.Restart()
	worker.Start()
	b.until(`!document.body.innerText.includes("Disconnected") && document.body.innerText.includes("It has sent no heartbeat")`)
}

func TestARefreshKeepsTheUsersPlaceAndAHangIsInSight(t *testing.T) {
	b := openTab(t)
	server := harness.NATS(t, "")
	worker := harness.Join(t, server.URL, "--set", "DEFAULT.service_down_time=3600")
	c := client.New(harness.Connect(t, server.URL))
	fill(t, c)
	b.resize(400, 500, "light")
	b.visit(worker.HTTP, "70 up", "Live")

	// A host and a key arrive that sort before those that the user is at.
	b.eval(`document.querySelector("[name=by]").value = "rack"; document.querySelector('.heat a[href$="node-70"]').focus()`)
	must(t, c.Report(t.Context(), messages.NodeReport{Host: "a-new-one", VCPUs: 1, MemoryMB: 1}))
	must(t, c.UpdateAggregates(t.Context(), messages.Aggregate{
		Name: "new", Hosts: []string{"a-new-one"}, Metadata: map[string]string{"availability_zone": "west", "aisle": "1"},
	}))
	b.see("west 23 up, 1 down")
	b.until(`document.activeElement.href.endsWith("node-70") && document.querySelector("[name=by]").value === "rack" && scrollY > 0`)

	worker.Signal(syscall.SIGSTOP)
	b.until(`(box => box.height > 0 && box.top >= 0 && box.bottom < innerHeight)(document.getElementById("offline").getBoundingClientRect())`)
	// The request is still waiting, so the page did not wait for it to fail.
	b.until(`performance.getEntriesByType("resource").every(entry => entry.responseStatus === 200) && document.getElementById("status").textContent === ""`)
	worker.Signal(syscall.SIGCONT)
	b.until(`document.getElementById("offline").hidden`)
}

func TestOddNamesAndFigures(t *testing.T) {
	const file = "testdata/odd-names.jsonl"
	b := openTab(t)
	console := openFile(b, file)
	b.see("pinned 100% pCPUs", "almost 99% RAM", "both down, disabled", "1 down, 1 disabled; 1 both")
	b.inspect("odd-fleet")
	for name, view := range map[string]struct{ path, text string }{
		"host":      {"/host?name=bigdisk", "48 GB of 3 TB free"},
		"long-host": {"/host?name=overcloud-novacompute-dpdk-sriov-0123.rack-17.dc-frankfurt-2.prod.cloud.example.com", "k8s-prod"},
		"decisions": {"/decisions", "web-c"},
		"decision":  {"/decision?id=web-b&host=ironic/<b>bm-1</b>", "for web-b"},
		"plans":     {"/plans?goal=drain&zone=<s>zone</s>", "The goal is"},
	} {
		b.visit(console+view.path, view.text)
		b.inspect("odd-" + name)
		if b.eval(`[...document.querySelectorAll(".scroll")].some(table => table.scrollWidth > table.clientWidth)`) == true {
			t.Errorf("a long name pushes a table of %s out of a wide window", view.path)
		}
	}

	report := filepath.Join(t.TempDir(), "report.html")
	harness.Run(t, "replay", file, "--html", report)
	b.visit("file://"+report, "pinned (100% pCPUs)", "12 nodes up, 1 down, 1 disabled", "Left out as down or disabled: 1 node")
	b.inspect("odd-report")
	b.use("#find-decision", "WEB-B")
	b.see("Showing 1 of the 3 listed")
	b.until(`[...document.querySelectorAll("details:not([hidden]) [data-about]:not([hidden])")].map(part => part.dataset.about).join() === "web-b"`)
}

// openFile starts the console of a file, shows its fleet, and returns its URL.
func openFile(b *tab, path string) string {
	address := harness.FreeAddress(b.t)
	harness.Launch(b.t, harness.Binary(b.t), "console", "--http", address, "--fleet", path)
	harness.Eventually(b.t, "the console answers", func() bool {
		var navigation struct{ ErrorText string }
		return b.call("Page.navigate", object{"url": "http://" + address}, &navigation) && navigation.ErrorText == ""
	})
	return "http://" + address
}

func TestAFileOfTenThousandHosts(t *testing.T) {
	b := openTab(t)
	var scenario strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&scenario, `{"subject":"nova.compute.state.h%04d","data":{"host":"h%04[1]d","vcpus":8,"memory_mb":1000,"memory_mb_used":%d}}`+"\n", i, i*7919%1001)
		fmt.Fprintf(&scenario, `{"subject":"nova.compute.heartbeat.h%04d"}`+"\n", i)
	}
	openFile(b, harness.WriteFile(t, "fleet.jsonl", scenario.String()))
	b.until(`document.querySelectorAll(".heat a").length === 10000`)
	b.see("(100% RAM).")
	b.inspect("large")
	b.eval(`document.querySelector(".heat a").focus()`)
	b.press("End")
	b.press("Enter")
	b.see("h9999", "It is in no aggregate")
}
