package agent_test

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

const libvirtd = "/usr/sbin/libvirtd"

// daemon is a libvirtd of the test's own. It has only the test driver, so it touches nothing of the machine.
type daemon struct {
	*harness.Process
	folder string
}

func startLibvirtd(t *testing.T) daemon {
	_, err := os.Stat(libvirtd)
	harness.Need(t, err == nil, "libvirtd (Debian's libvirt-daemon)")
	// The path of a socket must be shorter than those of t.TempDir may be.
	folder, err := os.MkdirTemp("", "libvirt") //nolint:usetesting // See above.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	config := harness.WriteFile(t, "libvirtd.conf", fmt.Sprintf("unix_sock_dir = %q\nauth_unix_rw = \"none\"\nauth_unix_ro = \"none\"\n", folder))
	return daemon{harness.Launch(t, "env", "LIBVIRT_DRIVER_DIR="+t.TempDir(), "HOME="+folder, "XDG_RUNTIME_DIR="+folder,
		libvirtd, "--config", config, "--pid-file", filepath.Join(folder, "pid")), folder}
}

// uri names the test driver's built-in node, "/default", or a file that describes one.
func (d daemon) uri(node string) string {
	return "test+unix://" + node + "?socket=" + filepath.Join(d.folder, "libvirt-sock")
}

// connect waits for the daemon. The built-in node keeps its state while any connection to it is open.
func (d daemon) connect(t *testing.T) (conn *virt.Libvirt) {
	uri, _ := url.Parse(d.uri("/default"))
	harness.Eventually(t, "libvirtd answers", func() bool {
		conn, _ = virt.ConnectToURI(uri)
		return conn != nil
	})
	t.Cleanup(func() { _ = conn.Disconnect() })
	return conn
}

func TestADomainConfirmsItsClaimAndItsEndFreesTheRoom(t *testing.T) {
	daemon, server := startLibvirtd(t), harness.Serve(t, "--set", "enabled_filters=ComputeFilter,NUMATopologyFilter")
	hypervisor, conn := daemon.connect(t), harness.Connect(t, server.URL)
	// With an interval this long, only a change can make the agent report again.
	start(t, "--nats", server.URL, "--libvirt", daemon.uri("/default"), "--dedicated-cpus", "6-7", "--interval", "1h")
	awaitHost(t, conn, "the built-in domain is reported with its balloon", func(h messages.HostRow) bool { return h.MemoryMBUsed == 8192 })
	builtIn, err := hypervisor.DomainLookupByName("test")
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(hypervisor.DomainUndefine(builtIn), hypervisor.DomainDestroy(builtIn)); err != nil {
		t.Fatal(err)
	}
	awaitHost(t, conn, "the host is empty", func(h messages.HostRow) bool { return h.MemoryMBUsed == 0 })

	scheduler := client.New(conn)
	request := messages.Request{Flavor: messages.Flavor{VCPUs: 2, MemoryMB: 512, ExtraSpecs: map[string]string{"hw:cpu_policy": "dedicated"}}}
	reply, err := scheduler.Schedule(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	selection := reply.Selections[0]
	pinned := selection.NUMA.Cells[0].PinnedCPUs
	domain, err := hypervisor.DomainCreateXML(fmt.Sprintf(`<domain type="test"><name>web</name><uuid>%s</uuid><memory unit="MiB">512</memory><vcpu>2</vcpu>
		<cputune><vcpupin vcpu="0" cpuset="%d"/><vcpupin vcpu="1" cpuset="%d"/></cputune><os><type>hvm</type></os></domain>`,
		selection.InstanceUUID, pinned[0], pinned[1]), 0)
	if err != nil {
		t.Fatal(err)
	}
	awaitHost(t, conn, "the claim is confirmed", func(h messages.HostRow) bool { return h.PendingClaims == 0 && h.MemoryMBUsed == 512 })
	if _, err := scheduler.Schedule(t.Context(), request); err == nil {
		t.Error("the dedicated CPUs were given twice")
	}
	var names []string
	for row, err := range scheduler.Instances(t.Context(), messages.InstancesQuery{}) {
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, fmt.Sprint(row.Name, row.Flavor.MemoryMB))
	}
	if all := strings.Join(names, " "); all != "web512" {
		t.Errorf("got the instances %s", all)
	}

	if err := hypervisor.DomainDestroy(domain); err != nil {
		t.Fatal(err)
	}
	awaitHost(t, conn, "the room returns", func(h messages.HostRow) bool { return h.MemoryMBUsed == 0 })
	if _, err := scheduler.Schedule(t.Context(), request); err != nil {
		t.Error(err)
	}
}

func TestTheHostIsDownWhileLibvirtdIsAway(t *testing.T) {
	daemon, server := startLibvirtd(t), harness.Serve(t, "--set", "service_down_time=1")
	scheduler := client.New(harness.Connect(t, server.URL))
	awaitUp := func(what string, want bool) {
		t.Helper()
		harness.Eventually(t, what, func() bool {
			for row, err := range scheduler.Hosts(t.Context(), messages.Query{}) {
				return err == nil && row.Up == want
			}
			return false
		})
	}
	daemon.Kill()
	start(t, "--nats", server.URL, "--libvirt", daemon.uri("/default"), "--heartbeat", "250ms")("libvirt cannot be read")
	daemon.Start()
	awaitUp("the host comes up with libvirtd", true)
	daemon.Kill()
	awaitUp("it goes down when libvirtd dies", false)
	daemon.Start()
	awaitUp("the agent reconnects", true)
	daemon.Signal(syscall.SIGSTOP)
	awaitUp("it goes down when libvirtd hangs", false)
	daemon.Signal(syscall.SIGCONT)
	awaitUp("it comes up when libvirtd answers again", true)
}

func TestPrintShowsAHypervisorsPoolAndDevices(t *testing.T) {
	daemon := startLibvirtd(t)
	daemon.connect(t)
	node, err := filepath.Abs("testdata/node.xml")
	if err != nil {
		t.Fatal(err)
	}
	printReport := func(args ...string) harness.Result {
		return harness.Run(t, append([]string{"agent", "--print", "--host", "a", "--libvirt", daemon.uri(node)}, args...)...)
	}
	result := printReport("--pool", "images", "--pci", "10DE:1eb8", "--pci", "0000:5e:*.*=physnet1")
	report, err := messages.UnmarshalReport("a", []byte(result.Stdout))
	if err != nil {
		t.Fatalf("%+v: %v", result, err)
	}
	// The test driver says of every disk that it has 1 TB. Only one of the domain's two is in the pool.
	got, _ := messages.JSON.Marshal([]any{report.MemoryMB, report.LocalGB, report.LocalGBUsed, report.StoragePool, report.InstanceSizes[0], report.PCIDevicePools})
	if want := `[16384,100,1024,"",{"instance_uuid":"00000000-0000-4000-8000-000000000001","name":"gpu","vcpus":2,"memory_mb":1024,"disk_gb":1024,` +
		`"pci_requests":[{"count":1,"spec":[{"vendor_id":"10de","product_id":"1eb8"}]},` +
		`{"count":1,"spec":[{"vendor_id":"8086","product_id":"154c","dev_type":"type-VF","physical_network":"physnet1"}]}],"state":"running"},` +
		`[{"vendor_id":"10de","product_id":"1eb8","numa_node":1,"count":1},` +
		`{"vendor_id":"8086","product_id":"1572","dev_type":"type-PF","count":0,"physical_network":"physnet1"},` +
		`{"vendor_id":"8086","product_id":"154c","dev_type":"type-VF","count":1,"physical_network":"physnet1"}]]`; string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for flag, want := range map[string]bool{"--node=n": true, "--count-stopped": true, "--count-stopped=false": false} {
		if result := printReport("--pool", "images", flag); result.Code != 0 || strings.Contains(result.Stdout, `"state": "stopped"`) != want {
			t.Errorf("%s and a domain that is shut off: got %+v", flag, result)
		}
	}
	for want, args := range map[string][]string{
		"(the active ones: images, isos)": nil,
		"names CPU 99":                    {"--pool", "images", "--dedicated-cpus", "99"},
		"such as 4-15":                    {"--dedicated-cpus", "7-4"},
		"such as 10de:1eb8":               {"--pci", "nvidia"},
		"with --pool":                     {"--disk", "/"},
	} {
		if result := printReport(args...); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%v: got %+v, want %q", args, result, want)
		}
	}
}

// printed runs the agent with --print, and returns its report.
func printed(t *testing.T, args ...string) *messages.NodeReport {
	t.Helper()
	result := harness.Run(t, append(args, "--print", "--host", "a")...)
	report, err := messages.UnmarshalReport("a", []byte(result.Stdout))
	if err != nil {
		t.Fatalf("%+v: %v", result, err)
	}
	return report
}

func TestAllThatAGuestHoldsIsCharged(t *testing.T) {
	daemon := startLibvirtd(t)
	hypervisor := daemon.connect(t)
	// Each case wants the pinned CPUs and the memory in use of the first cell, and the guest's memory.
	for file, want := range map[string]string{
		"iothread-pin.xml":        "[4 5 6 7] 1024 1024",
		"dimm.xml":                "[4 5] 1536 1536",
		"floats-on-dedicated.xml": "[4 5] 1024 1024",
	} {
		t.Run(file, func(t *testing.T) {
			text, err := os.ReadFile("testdata/" + file)
			if err != nil {
				t.Fatal(err)
			}
			domain, err := hypervisor.DomainCreateXML(string(text), 0)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = hypervisor.DomainDestroy(domain) }()
			if err := hypervisor.DomainSetMemory(domain, 256<<10); err != nil {
				t.Fatalf("inflating the balloon: %v", err)
			}
			report := printed(t, "agent", "--libvirt", daemon.uri("/default"), "--dedicated-cpus", "4-7,12-15")
			cell := report.NUMATopology.Cells[0]
			if got := fmt.Sprint(cell.PinnedCPUs, cell.MemoryMBUsed, report.InstanceSizes[0].MemoryMB); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestHostsNameOneExportAlikeHoweverTheyMountIt(t *testing.T) {
	daemon := startLibvirtd(t)
	daemon.connect(t)
	folder := t.TempDir()
	mounts := "HOST_PROC_MOUNTINFO=" + harness.WriteFile(t, "mountinfo", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:50 / "+folder+" rw - nfs4 files:/vms rw\n")
	nodeWith := func(pool string) string {
		return daemon.uri(harness.WriteFile(t, "node.xml", `<node><domain type="test"><name>vm</name><uuid>00000000-0000-4000-8000-000000000001</uuid>
			<memory>1024</memory><os><type>hvm</type></os><devices><disk type="file"><source file="`+folder+`/vm"/><target dev="vda"/></disk></devices></domain>
			<pool `+pool+`<name>images</name><target><path>`+folder+`</path></target>
			<volume type="file"><name>vm</name><capacity unit="GiB">7</capacity><allocation unit="GiB">1</allocation></volume>
			<volume type="file"><name>another</name><capacity unit="GiB">30</capacity><allocation unit="GiB">30</allocation></volume></pool></node>`))
	}
	usage := harness.WriteFile(t, "usage.json", `{"instance_sizes": [{"instance_uuid": "vm", "vcpus": 1, "memory_mb": 1, "disk_gb": 7}]}`)
	for name, args := range map[string][]string{
		"a pool of NFS":   {"agent", "--libvirt", nodeWith(`type="netfs"><source><host name="files"/><dir path="/vms"/></source>`)},
		"a folder on NFS": {mounts, "agent", "--libvirt", nodeWith(`type="dir">`)},
		"no libvirt":      {mounts, "agent", "--disk", folder, "--usage", usage},
	} {
		if report := printed(t, args...); report.StoragePool != "nfs://files/vms" || report.LocalGBUsed != 7 {
			t.Errorf("%s: got the pool %q, with %d GB in use", name, report.StoragePool, report.LocalGBUsed)
		}
	}
}
