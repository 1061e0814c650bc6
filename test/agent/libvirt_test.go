package agent_test

import (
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
	// With intervals this long, only an event can make the agent report again.
	start(t, "--nats", server.URL, "--libvirt", daemon.uri("/default"), "--dedicated-cpus", "6-7", "--interval", "1h", "--heartbeat", "1h")
	awaitHost(t, conn, "the built-in domain is reported", func(h messages.HostRow) bool { return h.MemoryMBUsed == 2048 })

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
	awaitHost(t, conn, "the claim is confirmed", func(h messages.HostRow) bool { return h.PendingClaims == 0 && h.MemoryMBUsed == 2560 })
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
	if all := strings.Join(names, " "); !strings.Contains(all, "web512") || !strings.Contains(all, "test2048") {
		t.Errorf("got the instances %s", all)
	}

	if err := hypervisor.DomainDestroy(domain); err != nil {
		t.Fatal(err)
	}
	awaitHost(t, conn, "the room returns", func(h messages.HostRow) bool { return h.MemoryMBUsed == 2048 })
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
	got, _ := messages.JSON.Marshal([]any{report.MemoryMB, report.LocalGB, report.LocalGBUsed, report.InstanceSizes, report.PCIDevicePools})
	if want := `[16384,100,1024,[{"instance_uuid":"00000000-0000-4000-8000-000000000001","name":"gpu","vcpus":2,"memory_mb":1024,"disk_gb":1024}],` +
		`[{"vendor_id":"10de","product_id":"1eb8","numa_node":1,"count":1},` +
		`{"vendor_id":"8086","product_id":"1572","dev_type":"type-PF","count":0,"physical_network":"physnet1"},` +
		`{"vendor_id":"8086","product_id":"154c","dev_type":"type-VF","count":1,"physical_network":"physnet1"}]]`; string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if result := printReport("--pool", "images", "--count-stopped"); !strings.Contains(result.Stdout, `"name": "stopped"`) {
		t.Errorf("a domain that is shut off: got %+v", result)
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
