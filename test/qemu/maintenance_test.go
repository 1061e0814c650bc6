package qemu_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	virt "github.com/digitalocean/go-libvirt"
	"golang.org/x/sys/unix"

	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/test/qemu"
)

// launchPlan starts "novasched plan ... --apply" on hosts of which one is named a.
func (c *cloud) launchPlan(a *qemu.Host, args ...string) *harness.Process {
	pattern := func(uri string) string { return strings.Replace(uri, "/a/run/", "/{host}/run/", 1) }
	args = append([]string{"plan"}, args...)
	return harness.Launch(c.t, harness.Binary(c.t),
		append(args, "--apply", "--yes", "--nats", c.url, "--libvirt-uri", pattern(a.URI), "--migrate-uri", pattern(a.MigrateURI))...)
}

// holdings lists a host's domains and the files in its pool.
func holdings(t *testing.T, host *qemu.Host) (names []string) {
	domains, _, err := host.Conn.ConnectListAllDomains(1, virt.ConnectListDomainsPersistent)
	must(t, err)
	for _, domain := range domains {
		names = append(names, domain.Name)
	}
	files, err := os.ReadDir(host.Images)
	must(t, err)
	for _, file := range files {
		names = append(names, file.Name())
	}
	slices.Sort(names)
	return names
}

// qemuIO runs a command of qemu-io on a disk, which may be in use if the command only reads.
func qemuIO(t *testing.T, path, command string, flags ...string) {
	t.Helper()
	output, err := exec.Command("qemu-io", append(flags, "-f", "qcow2", "-c", command, path)...).CombinedOutput()
	if err != nil || bytes.Contains(output, []byte("failed")) {
		t.Fatalf("%s on %s: %v\n%s", command, path, err, output)
	}
}

func TestARollingPassTakesGuestsAndTheirDisksOverThreeHosts(t *testing.T) {
	c, hosts := startPatientCloud(t, "a", "b", "c")
	a, b := hosts[0], hosts[1]
	for _, host := range hosts {
		c.startAgent(host)
	}
	web := a.Define(qemu.Guest{Name: "web", DisksGB: []int{1}})
	qemuIO(t, filepath.Join(a.Images, "web-vda.qcow2"), "write -P 17 1M 1M")
	must(t, a.Conn.DomainCreate(web))
	must(t, a.Conn.DomainSetAutostart(web, 1))
	b.Define(qemu.Guest{Name: "old", DisksGB: []int{1}})
	qemuIO(t, filepath.Join(b.Images, "old-vda.qcow2"), "write -P 34 1M 1M")
	hosts[2].Create(qemu.Guest{Name: "idle", Paused: true})
	c.awaitGuest("web", "a running 1x64 1GB")
	c.awaitGuest("old", "b stopped 1x64 1GB")
	c.awaitGuest("idle", "c paused 1x64 0GB")

	// The command fails if the host still has a domain or a disk.
	root := filepath.Dir(filepath.Dir(a.Images))
	t.Setenv("HOSTS", root)
	run := c.launchPlan(a, "rolling", "--host-command",
		`cd "$HOSTS/$NOVASCHED_HOST" && [ -z "$(ls images)$(find . -path '*/qemu/*.xml' ! -path '*/cache/*')" ] && echo "is clear"`)
	if run.Wait() != 0 || strings.Count(run.Log(), ": is clear") != 3 || strings.Contains(run.Log(), "failed") {
		t.Fatal("the pass did not go well")
	}

	var got []string
	for _, host := range hosts {
		for _, name := range holdings(t, host) {
			if filepath.Ext(name) != "" {
				qemuIO(t, filepath.Join(host.Images, name), fmt.Sprintf("read -P %d 1M 1M", map[byte]int{'w': 17, 'o': 34}[name[0]]), "-r", "-U")
				got = append(got, name)
				continue
			}
			domain, err := host.Conn.DomainLookupByName(name)
			must(t, err)
			state, _, _ := host.Conn.DomainGetState(domain, 0)
			autostart, _ := host.Conn.DomainGetAutostart(domain)
			got = append(got, fmt.Sprint(name, " ", state, autostart))
		}
	}
	slices.Sort(got)
	want := fmt.Sprintf("idle %d 0, old %d 0, old-vda.qcow2, web %d 1, web-vda.qcow2", virt.DomainPaused, virt.DomainShutoff, virt.DomainRunning)
	if strings.Join(got, ", ") != want {
		t.Fatalf("got %q, want %s", got, want)
	}
}

func TestASlowMigrationIsAbortedOrSeenThroughAfterAKill(t *testing.T) {
	c, hosts := startPatientCloud(t, "a", "b")
	a, b := hosts[0], hosts[1]
	c.startAgent(a)
	c.startAgent(b)
	slow := a.Define(qemu.Guest{Name: "slow", MemoryMB: 256, DisksGB: []int{1}, RandomMB: 128})
	// The copy of a disk keeps the speed with which it began, so the disk must be small.
	must(t, exec.Command("qemu-img", "resize", "--shrink", filepath.Join(a.Images, "slow-vda.qcow2"), "1M").Run())
	must(t, a.Conn.DomainCreate(slow))
	must(t, a.Conn.DomainMigrateSetMaxSpeed(slow, 1, 0))
	c.awaitGuest("slow", "a running 1x256 1GB")
	c.awaitUp(b, 0)

	run := c.launchPlan(a, "drain", "a", "--move-timeout", "4s")
	if run.Wait() != 1 || !strings.Contains(run.Log(), "was aborted; no other host was found for it") || len(holdings(t, b)) > 0 {
		t.Fatalf("b is left with %q", holdings(t, b))
	}
	c.awaitGuest("slow", "a running 1x256 1GB")

	run = c.launchPlan(a, "drain", "a")
	c.awaitGuest("slow", "a running 1x256 1GB", "b busy 1x256 1GB")
	a.AwaitCopyOfMemory(slow)
	run.Kill()
	run.Start()
	harness.Eventually(t, "the run goes on", func() bool { return strings.Contains(run.Log(), "Moves under way: 1") })
	must(t, a.Conn.DomainMigrateSetMaxSpeed(slow, 1000, 0))
	if run.Wait() != 0 || len(holdings(t, a)) > 0 || strings.Count(run.Log(), "is moving") != 1 {
		t.Fatalf("a is left with %q", holdings(t, a))
	}
	c.awaitGuest("slow", "b running 1x256 1GB")
}

func TestAPinnedGuestOnASharedPoolGetsItsNewCPUAndKeepsItsDisk(t *testing.T) {
	var allowed unix.CPUSet
	must(t, unix.SchedGetaffinity(0, &allowed))
	var cpus []int
	for cpu := 0; len(cpus) < min(2, allowed.Count()); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	harness.Need(t, len(cpus) == 2, "two CPUs")
	c, hosts := startPatientCloud(t, "a", "b")
	a, b := hosts[0], hosts[1]
	b.UsePool(a.Images)
	for i, host := range hosts {
		c.startAgent(host, "--dedicated-cpus", fmt.Sprint(cpus[i]), "--usage", harness.WriteFile(t, "usage.json", `{"storage_pool": "san"}`))
	}
	pin := func(cpu int) string { return fmt.Sprintf(`<vcpupin vcpu='0' cpuset='%d'/>`, cpu) }
	pinned := a.Create(qemu.Guest{Name: "pinned", DisksGB: []int{1}, XML: "<cputune>" + pin(cpus[0]) + "</cputune>"})
	a.Define(qemu.Guest{Name: "stopped", DisksGB: []int{1}})
	c.awaitGuest("pinned", "a running 1x64 1GB")
	c.awaitGuest("stopped", "a stopped 1x64 1GB")
	c.awaitUp(b, 0)

	code := c.launchPlan(a, "drain", "a").Wait()
	if got := fmt.Sprint(holdings(t, b)); code != 0 || got != "[pinned pinned-vda.qcow2 stopped stopped-vda.qcow2]" {
		t.Fatalf("exit %d, and b has %s", code, got)
	}
	for _, which := range []virt.DomainXMLFlags{0, virt.DomainXMLInactive} {
		if definition, err := b.Conn.DomainGetXMLDesc(pinned, which); !strings.Contains(definition, pin(cpus[1])) {
			t.Errorf("it is not pinned to CPU %d: %v\n%s", cpus[1], err, definition)
		}
	}
}

// startPatientCloud is startCloud for a scheduler that takes no host for down because the machine is busy.
func startPatientCloud(t *testing.T, names ...string) (*cloud, []*qemu.Host) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	hosts := qemu.Start(t, names...)
	server := harness.Serve(t, "--set", "enabled_filters=ComputeFilter,NUMATopologyFilter")
	return &cloud{t: t, url: server.URL, client: client.New(harness.Connect(t, server.URL))}, hosts
}
