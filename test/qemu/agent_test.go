package qemu_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/test/qemu"
)

func TestMain(m *testing.M) { harness.Main(m) }

// cloud is a scheduler, and hosts whose agents report to it.
type cloud struct {
	t      *testing.T
	url    string
	client *client.Client
}

// startCloud lets a host go down three seconds after its last heartbeat, so that an agent which falls silent is noticed.
func startCloud(t *testing.T, names ...string) (*cloud, []*qemu.Host) {
	hosts := qemu.Start(t, names...)
	server := harness.Serve(t, "--set", "service_down_time=3")
	return &cloud{t, server.URL, client.New(harness.Connect(t, server.URL))}, hosts
}

func (c *cloud) startAgent(host *qemu.Host, flags ...string) *harness.Process {
	return host.StartAgent(c.url, append(flags, "--heartbeat", "500ms")...)
}

// await waits until the scheduler shows what is wanted, and otherwise fails with the last that it showed.
func (c *cloud) await(want string, show func() string) {
	c.t.Helper()
	got := ""
	defer func() {
		if got != want {
			c.t.Logf("the scheduler shows %q", got)
		}
	}()
	harness.Eventually(c.t, "the scheduler shows "+want, func() bool {
		got = show()
		return got == want
	})
}

// awaitGuest wants a row for each host of a guest, such as "a running 1x64 3GB".
func (c *cloud) awaitGuest(name string, rows ...string) {
	c.t.Helper()
	c.await(strings.Join(rows, "; "), func() string {
		var got []string
		for row, err := range c.client.Instances(c.t.Context(), messages.InstancesQuery{Name: name}) {
			if err != nil || row.Flavor == nil {
				return fmt.Sprint(row, err)
			}
			text := fmt.Sprintf("%s %s %dx%d %dGB", row.Host, row.State, row.Flavor.VCPUs, row.Flavor.MemoryMB, row.Flavor.RootGB)
			for mark, isSet := range map[string]bool{" duplicate": row.Duplicate, " leftover": row.Leftover} {
				if isSet {
					text += mark
				}
			}
			got = append(got, text)
		}
		slices.Sort(got)
		return strings.Join(got, "; ")
	})
}

// awaitUp waits until a host is up, and its guests take this much memory.
func (c *cloud) awaitUp(host *qemu.Host, memoryMB int) {
	c.t.Helper()
	c.await(fmt.Sprint("up: true, MB: ", memoryMB), func() string {
		for row, err := range c.client.Hosts(c.t.Context(), messages.Query{Host: host.Name}) {
			if err == nil {
				return fmt.Sprintf("up: %v, MB: %d", row.Up, row.MemoryMBUsed)
			}
		}
		return "no host"
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAMigrationWithoutAClaimHoldsUpNothingAndIsNoDuplicate(t *testing.T) {
	c, hosts := startCloud(t, "a", "b")
	a, b := hosts[0], hosts[1]
	b.UsePool(a.Images)
	c.startAgent(a, "--interval", "1s")
	c.startAgent(b, "--interval", "1s")
	guest := a.Create(qemu.Guest{Name: "mover", MemoryMB: 128, DisksGB: []int{1, 2, 3}, RandomMB: 64})
	c.awaitGuest("mover", "a running 1x128 6GB")

	must(t, a.Conn.DomainMigrateSetMaxSpeed(guest, 1, 0))
	migrated := make(chan error, 1)
	go func() { migrated <- a.Migrate(guest, b) }()
	c.awaitGuest("mover", "a running 1x128 6GB", "b busy 1x128 6GB")
	a.AwaitCopyOfMemory(guest)
	// With its source frozen, the migration lasts for as long as the test needs.
	thaw := a.Freeze(guest)
	b.Create(qemu.Guest{Name: "newcomer", DisksGB: []int{4}, Paused: true})
	c.awaitGuest("newcomer", "b paused 1x64 4GB")
	c.awaitUp(a, 128)
	c.awaitUp(b, 128+64)

	thaw()
	must(t, a.Conn.DomainMigrateSetMaxSpeed(guest, 10_000, 0))
	must(t, <-migrated)
	c.awaitGuest("mover", "b running 1x128 6GB")
	c.awaitUp(a, 0)

	a.Define(qemu.Guest{Name: "mover", UUID: fmt.Sprintf("%x", guest.UUID), MemoryMB: 128})
	c.awaitGuest("mover", "a stopped 1x128 6GB leftover", "b running 1x128 6GB")
}

func TestAFrozenQemuHoldsUpNothing(t *testing.T) {
	c, hosts := startCloud(t, "a")
	a := hosts[0]
	agent := c.startAgent(a, "--interval", "500ms")
	frozen := a.Create(qemu.Guest{Name: "frozen", DisksGB: []int{2}, Paused: true})
	c.awaitGuest("frozen", "a paused 1x64 2GB")
	a.Freeze(frozen)
	harness.Eventually(t, "a call of the agent's hangs", func() bool {
		state, _, milliseconds, err := a.Conn.DomainGetControlInfo(frozen, 0)
		return err == nil && virt.DomainControlState(state) == virt.DomainControlOccupied && milliseconds > 1000
	})
	newcomer := a.Create(qemu.Guest{Name: "newcomer", DisksGB: []int{4}, Paused: true})
	c.awaitGuest("newcomer", "a paused 1x64 4GB")
	c.awaitUp(a, 2*64)

	// An agent that starts now has no earlier figures to fall back on.
	agent.Stop()
	must(t, a.Conn.DomainDestroy(newcomer))
	must(t, a.Conn.DomainUndefine(newcomer))
	agent.Start()
	c.awaitUp(a, 64)
	c.awaitGuest("frozen", "a paused 1x64 2GB")
}

func TestAGuestIsFollowedThroughItsLife(t *testing.T) {
	c, hosts := startCloud(t, "a")
	a := hosts[0]
	// With an interval this long, no change is found by the regular reading.
	c.startAgent(a, "--interval", "1h")
	c.awaitUp(a, 0)
	guest := a.Define(qemu.Guest{Name: "web", MostVCPUs: 2, MemoryMB: 128, XML: `<currentMemory unit="MiB">64</currentMemory>
		<maxMemory slots="1" unit="GiB">1</maxMemory><cpu><numa><cell id="0" cpus="0-1" memory="128" unit="MiB"/></numa></cpu>`})
	c.awaitGuest("web", "a stopped 1x128 0GB")
	const module = `<memory model="dimm"><target><size unit="MiB">128</size><node>0</node></target></memory>`
	for _, step := range []struct {
		do   func() error
		want string
	}{
		{func() error { return a.Conn.DomainCreate(guest) }, "a running 1x128 0GB"},
		{func() error { return a.Conn.DomainSetVcpusFlags(guest, 2, uint32(virt.DomainVCPULive)) }, "a running 2x128 0GB"},
		{func() error { return a.Conn.DomainAttachDevice(guest, module) }, "a running 2x256 0GB"},
		{func() error { return a.Conn.DomainSuspend(guest) }, "a paused 2x256 0GB"},
		{func() error { return a.Conn.DomainManagedSave(guest, 0) }, "a suspended 2x256 0GB"},
		{func() error { return a.Conn.DomainCreate(guest) }, "a paused 2x256 0GB"},
		{func() error { return a.Conn.DomainDestroy(guest) }, "a stopped 1x128 0GB"},
	} {
		must(t, step.do())
		c.awaitGuest("web", step.want)
	}
	c.awaitUp(a, 128)
	must(t, a.Conn.DomainUndefine(guest))
	c.awaitUp(a, 0)
}

func TestHostsOnOnePoolShareItsRoom(t *testing.T) {
	c, hosts := startPatientCloud(t, "a", "b")
	hosts[1].UsePool(hosts[0].Images)
	// The folder is on a disk of this machine, so nothing but the file says that the hosts share it.
	usage := harness.WriteFile(t, "usage.json", `{"storage_pool": "shared", "local_gb": 10}`)
	for i, host := range hosts {
		c.startAgent(host, "--usage", usage)
		host.Define(qemu.Guest{Name: "on-" + host.Name, DisksGB: []int{3 + i}})
		c.awaitGuest("on-"+host.Name, fmt.Sprintf("%s stopped 1x64 %dGB", host.Name, 3+i))
		c.awaitUp(host, 64)
	}
	for sizeGB, fits := range map[int64]bool{3: true, 4: false} {
		request := messages.Request{Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 64, RootGB: sizeGB}, DryRun: true}
		if _, err := c.client.Schedule(t.Context(), request); (err == nil) != fits {
			t.Errorf("a disk of %d GB beside 7 of 10: got %v", sizeGB, err)
		}
	}
}
