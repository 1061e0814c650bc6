package main

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/test/openstack"
)

// ghostInstances is the number of instances on each of the lab's ghosts.
const ghostInstances = 20

// scaleFigures is what a bridge cost in a cloud of one size.
type scaleFigures struct {
	hosts int
	// The latencies are medians, in milliseconds.
	plain, group       float64
	tooLarge, whenFull refusalFigures
	// The others are an idle bridge's: what the databases examine and send for it in a second, and what it takes itself.
	rowsExamined, rowsSent, cpuPercent, residentMB float64
}

// bridge measures a bridge in a cloud, and then in one of ten times the size.
func (b *bench) bridge() {
	hosts := 1000
	calls := 100
	idle := time.Minute
	if b.hosts == quick.hosts {
		hosts = 10
		calls = 5
		idle = 4 * time.Second
	}
	lab := openstack.Start(b)
	small := b.measureBridge(lab, hosts, calls, idle)
	large := b.measureBridge(lab, 10*hosts, calls, idle)
	both := func(format string, of func(scaleFigures) float64) string {
		return text(format+" at %d hosts, "+format+" at %d", of(small), small.hosts, of(large), large.hosts)
	}
	const slower = "%s in the large cloud, against a plain one in the small"
	b.row(text(slower, "a plain call"), large.plain/small.plain, atMost(2, "%.2f ×"), both("%.1f ms", func(f scaleFigures) float64 { return f.plain }))
	b.row(text(slower, "a call with a group"), large.group/small.plain, atMost(2, "%.2f ×"), both("%.1f ms", func(f scaleFigures) float64 { return f.group }))
	b.row("calls of Placement for a refusal", max(small.tooLarge.asked, large.tooLarge.asked), atMost(1, "%.0f"),
		both("%.0f ms", func(f scaleFigures) float64 { return f.tooLarge.ms }))
	b.row("the same in a full cloud", max(small.whenFull.asked, large.whenFull.asked), atMost(1, "%.0f"),
		both("%.0f ms", func(f scaleFigures) float64 { return f.whenFull.ms }))
	// It has three attempts at most, each with three claims and a survey, and it asks once where there is room.
	b.row("the most for one refusal, as the cloud fills unseen", max(small.whenFull.mostAsked, large.whenFull.mostAsked), atMost(13, "%.0f"),
		both("%.0f", func(f scaleFigures) float64 { return f.whenFull.mostAsked }))
	b.row("rows examined a second for an idle bridge, large cloud against small", large.rowsExamined/small.rowsExamined, atMost(2.5, "%.2f ×"),
		both("%.0f", func(f scaleFigures) float64 { return f.rowsExamined }))
	b.row("rows sent to it a second, large cloud against small", large.rowsSent/small.rowsSent, atMost(2, "%.2f ×"),
		both("%.0f", func(f scaleFigures) float64 { return f.rowsSent }))
	for _, f := range []scaleFigures{small, large} {
		b.figure(text("an idle bridge with its worker, %d hosts and %d instances", f.hosts, f.hosts*ghostInstances),
			text("%.1f%% of a core", f.cpuPercent), text("%.0f MB resident", f.residentMB))
	}
}

func (b *bench) measureBridge(lab *openstack.Lab, hosts, calls int, idle time.Duration) scaleFigures {
	f := scaleFigures{hosts: hosts}
	lab.Run(b, "ghosts", strconv.Itoa(hosts), "--populate")
	asked := b.countPlacement(lab)
	b.within(func(t testing.TB) {
		bridge := startBridge(t, lab, asked.conf)
		f.measureIdle(t, lab, bridge, idle)
		caller := lab.Caller(t, "")
		var plain, group []float64
		for n := range calls {
			plain = append(plain, timeAnswer(t, caller, "", func(openstack.Call) {}))
			group = append(group, timeAnswer(t, caller, "", inGhostGroup(n%(hosts/5))))
		}
		f.plain, f.group = median(plain), median(group)
		f.tooLarge = timeRefusals(t, caller, asked, func(call openstack.Call) { flavorOf(call)["vcpus"] = 9999 })
		t.Cleanup(func() { lab.Run(t, "sql", fillCloud(-1)) })
		lab.Run(t, "sql", fillCloud(1))
		f.whenFull = timeRefusals(t, caller, asked, func(openstack.Call) {})
	})
	return f
}

// fillCloud is the SQL that takes all the ghosts' memory, in Nova and in Placement, or with -1 gives it back. It disables the other hosts.
func fillCloud(sign int) string {
	return fmt.Sprintf(`UPDATE nova.compute_nodes SET memory_mb_used = memory_mb_used + %[1]d * 2 * memory_mb WHERE host LIKE 'ghost-%%';
		UPDATE placement.inventories SET reserved = reserved + %[1]d * total WHERE resource_class_id = 1;
		UPDATE nova.services SET disabled = %[1]d > 0 WHERE host LIKE 'node-%%'; UPDATE nova_cell2.services SET disabled = %[1]d > 0 WHERE host LIKE 'node-%%'`, sign)
}

// startBridge returns once the bridge has described every instance, and so has nothing left to do.
// The bridge has an account of its own in the databases, which count by account.
func startBridge(t testing.TB, lab *openstack.Lab, conf string) *harness.Process {
	conf += fmt.Sprintf("[api_database]\nconnection = %[1]s/nova_api\n[cell_databases]\ncell1 = %[1]s/nova\ncell2 = %[1]s/nova_cell2\n",
		"mysql+pymysql://reader:"+lab.Password+"@"+lab.Address(openstack.Database))
	bridge := lab.Launch(t, "serve", noSweeps+conf)
	await(t, bridge, func() bool {
		status, _ := bridge.Get("/readyz")
		return status == http.StatusOK
	})
	scheduler := client.New(harness.Connect(t, bridge.URL))
	await(t, bridge, func() bool {
		for row, err := range scheduler.Instances(t.Context(), messages.InstancesQuery{}) {
			if err != nil || row.ProjectID == "" {
				return false
			}
		}
		return true
	})
	return bridge
}

// await waits for longer than the harness would.
func await(t testing.TB, bridge *harness.Process, holds func() bool) {
	for deadline := time.Now().Add(20 * time.Minute); !holds(); time.Sleep(5 * time.Second) {
		if !bridge.Running() || time.Now().After(deadline) || t.Context().Err() != nil {
			t.Fatal("the bridge did not come to rest")
		}
	}
}

func (f *scaleFigures) measureIdle(t testing.TB, lab *openstack.Lab, bridge *harness.Process, idle time.Duration) {
	lab.Run(t, "sql", "SET GLOBAL userstat = 1; FLUSH USER_STATISTICS")
	began := time.Now()
	watch := watchMemory(bridge.PID())
	time.Sleep(idle)
	samples, ended := watch(), time.Now()
	seconds := ended.Sub(began).Seconds()
	f.cpuPercent = 100 * (samples.cpuAt(ended) - samples[0].cpu).Seconds() / seconds
	f.residentMB = samples.medianMB(began, ended)
	counts := lab.Run(t, "sql", "SELECT rows_read, rows_sent FROM information_schema.user_statistics WHERE user = 'reader'; SET GLOBAL userstat = 0")
	if _, err := fmt.Sscan(counts, &f.rowsExamined, &f.rowsSent); err != nil {
		t.Fatalf("the database's counts are %q: %v", counts, err)
	}
	f.rowsExamined /= seconds
	f.rowsSent /= seconds
}

// refusalFigures is what some refusals in a row cost.
type refusalFigures struct {
	// ms and asked, which counts the calls of Placement, are medians.
	ms, asked, mostAsked float64
}

func timeRefusals(t testing.TB, caller *openstack.Caller, calls *placementCalls, change func(openstack.Call)) refusalFigures {
	var times, counts []float64
	for range 9 {
		before := calls.reads.Load() + calls.writes.Load()
		times = append(times, timeAnswer(t, caller, "left none", change))
		counts = append(counts, float64(calls.reads.Load()+calls.writes.Load()-before))
	}
	return refusalFigures{ms: median(times), asked: median(counts), mostAsked: slices.Max(counts)}
}

// timeAnswer returns the milliseconds of a call for one instance. It must be refused for a reason, or be placed if that is empty.
func timeAnswer(t testing.TB, caller *openstack.Caller, reason string, change func(openstack.Call)) float64 {
	call, _ := openstack.NewCall(1)
	change(call)
	began := time.Now()
	answer, err := caller.Ask(call)
	if err != nil || (reason == "") != (answer.Failure == "") || !strings.Contains(answer.Failure, reason) {
		t.Fatalf("the answer is %q, %v", answer.Failure, err)
	}
	return time.Since(began).Seconds() * 1000
}

func flavorOf(call openstack.Call) openstack.JSON {
	return call.Spec()["flavor"].(openstack.JSON)["nova_object.data"].(openstack.JSON)
}

// inGhostGroup puts a call's instance in an anti-affinity group of five, with the uuids that the lab's ghosts.py gives.
func inGhostGroup(number int) func(openstack.Call) {
	var members []string
	for ghost := 5*number + 1; ghost <= 5*number+5; ghost++ {
		members = append(members, fmt.Sprintf("00000003-0000-4000-8000-%012d", 100*ghost+1))
	}
	return func(call openstack.Call) {
		call.Spec()["instance_group"] = openstack.Object("InstanceGroup", "1.11", openstack.JSON{
			"uuid": fmt.Sprintf("00000004-0000-4000-8000-%012d", number), "policy": "anti-affinity", "members": members,
		})
	}
}
