package browser

import (
	"fmt"
	"strings"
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

	b.visit(worker.HTTP+"/try", "Dry run")
	b.use("[name=ram]", "300G")
	b.see("refused by RamFilter", "Nearest misses")
	b.use("[name=ram]", "250G")
	b.see("→ node-01")
	b.inspect("try")
	b.use("[value=capacity]", "")
	b.see("Room for 1 ", "in east 1 in north 0", "What runs out first")
	b.inspect("capacity")

	b.visit(worker.HTTP+"/plans", "Could these hosts go?")
	b.use("[name=hosts]", "node-01")
	b.see("The goal is reached", "Before and after", "web 2 4,096 node-01")
	b.inspect("plans")
	b.use(".another button", "")
	b.see("Failures, worst first")

	must(t, c.Report(t.Context(), messages.NodeReport{Host: "h" + markup, VCPUs: 1, MemoryMB: 1}))
	b.visit(worker.HTTP+"/?status=down", "h"+markup+" down")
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

func TestAFileOfTenThousandHosts(t *testing.T) {
	b := openTab(t)
	var scenario strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&scenario, `{"subject":"nova.compute.state.h%04d","data":{"host":"h%04[1]d","vcpus":8,"memory_mb":1000,"memory_mb_used":%d}}`+"\n", i, i*7919%1001)
		fmt.Fprintf(&scenario, `{"subject":"nova.compute.heartbeat.h%04d"}`+"\n", i)
	}
	address := harness.FreeAddress(t)
	harness.Launch(t, harness.Binary(t), "console", "--http", address, "--fleet", harness.WriteFile(t, "fleet.jsonl", scenario.String()))
	harness.Eventually(t, "the console answers", func() bool {
		var navigation struct{ ErrorText string }
		return b.call("Page.navigate", object{"url": "http://" + address}, &navigation) && navigation.ErrorText == ""
	})
	b.until(`document.querySelectorAll(".heat a").length === 10000`)
	b.inspect("large")
	b.eval(`document.querySelector(".heat a").focus()`)
	b.press("End")
	b.press("Enter")
	b.see("h9999", "It is in no aggregate")
}
