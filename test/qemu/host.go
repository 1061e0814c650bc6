// Package qemu starts private libvirtds with the real qemu driver, for tests. They need no KVM,
// listen only on sockets in a temporary folder, and can live-migrate guests to each other.
package qemu

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker/agent/libvirt"
)

const (
	libvirtd = "/usr/sbin/libvirtd"
	driver   = "/usr/lib/x86_64-linux-gnu/libvirt/connection-driver/libvirt_driver_qemu.so"
	// nobody is the user and the group of a libvirtd that root starts. As root, it would use the machine's own folders.
	nobody = 65534
)

// Host is one libvirtd. It ends with the test, and so do its guests.
type Host struct {
	Name string
	// URI is for the agent, for virsh and for the source of a migration.
	URI string
	// MigrateURI is where the host's qemu listens for a migration. It takes one at a time.
	MigrateURI string
	Conn       *virt.Libvirt
	// Images is the folder of the host's storage pool, which is named "default".
	Images string

	t      testing.TB
	folder string
}

// Start starts a host for each name, and waits until all can run guests. Names must be a few letters long,
// since they are part of the paths of sockets. It skips the test on a machine that lacks libvirt or qemu.
func Start(t testing.TB, names ...string) []*Host {
	t.Helper()
	for _, program := range []string{libvirtd, driver, "qemu-system-x86_64", "qemu-img"} {
		_, statErr := os.Stat(program)
		_, pathErr := exec.LookPath(program)
		harness.Need(t, statErr == nil || pathErr == nil, program+" (Debian's libvirt-daemon-driver-qemu and qemu-system-x86)")
	}
	root, err := os.MkdirTemp("/tmp", "qemu")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	giveAway(t, root)
	var hosts []*Host
	for _, name := range names {
		hosts = append(hosts, startHost(t, filepath.Join(root, name), name))
	}
	return hosts
}

// capabilities holds the files in which the first host noted what qemu can do, by their names.
// Finding that out takes seconds, so the later hosts start with a copy.
var capabilities sync.Map

const capabilitiesFolder = "cache/libvirt/qemu/cache/capabilities"

func (h *Host) rememberCapabilities() {
	_, err := h.Conn.ConnectGetCapabilities()
	must(h.t, err)
	files, err := os.ReadDir(filepath.Join(h.folder, capabilitiesFolder))
	must(h.t, err)
	for _, file := range files {
		name := filepath.Join(capabilitiesFolder, file.Name())
		content, err := os.ReadFile(filepath.Join(h.folder, name))
		must(h.t, err)
		capabilities.Store(name, content)
	}
}

func startHost(t testing.TB, folder, name string) *Host {
	t.Helper()
	h := &Host{
		Name:       name,
		URI:        "qemu+unix:///session?socket=" + folder + "/run/libvirt/libvirt-sock",
		MigrateURI: "unix://" + folder + "/run/migrate",
		t:          t,
		folder:     folder,
	}
	// libvirtd refuses to migrate between two hosts with one UUID.
	h.WriteFile("libvirtd.conf", fmt.Appendf(nil, "host_uuid = %q\n", NewUUID()))
	h.WriteFile("config/libvirt/qemu.conf", []byte("stdio_handler = \"file\"\nsecurity_driver = \"none\"\n"))
	for name, content := range capabilities.Range {
		h.WriteFile(name.(string), content.([]byte))
	}
	makeFolder(t, folder+"/run")

	command := []string{"HOME=" + folder, "XDG_RUNTIME_DIR=" + folder + "/run", "XDG_CONFIG_HOME=" + folder + "/config", "XDG_CACHE_HOME=" + folder + "/cache"}
	if os.Getuid() == 0 {
		command = append(command, "setpriv", fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups", "--pdeathsig=KILL")
	}
	harness.Launch(t, "env", append(command, libvirtd, "--config", folder+"/libvirtd.conf", "--pid-file", folder+"/pid")...)
	uri, err := libvirt.ParseURI(h.URI)
	must(t, err)
	harness.Eventually(t, "libvirtd answers", func() bool {
		h.Conn, err = libvirt.Dial(t.Context(), uri)
		return err == nil
	})
	t.Cleanup(h.destroyGuests)
	h.rememberCapabilities()
	h.UsePool(folder + "/images")
	return h
}

// UsePool moves the host's storage pool to a folder. Hosts share their disks after b.UsePool(a.Images).
func (h *Host) UsePool(folder string) {
	h.t.Helper()
	if old, err := h.Conn.StoragePoolLookupByName("default"); err == nil {
		must(h.t, h.Conn.StoragePoolDestroy(old))
	}
	makeFolder(h.t, folder)
	_, err := h.Conn.StoragePoolCreateXML(`<pool type="dir"><name>default</name><target><path>`+folder+`</path></target></pool>`, 0)
	must(h.t, err)
	h.Images = folder
}

// StartAgent runs `novasched agent` for the host, with more flags if any are given. It does not wait for the first report.
func (h *Host) StartAgent(natsURL string, flags ...string) *harness.Process {
	h.t.Helper()
	args := []string{"agent", "--nats", natsURL, "--libvirt", h.URI, "--host", h.Name}
	return harness.Launch(h.t, harness.Binary(h.t), append(args, flags...)...)
}

// WriteFile writes a file that the host's libvirtd and guests may use, and returns its path.
func (h *Host) WriteFile(name string, content []byte) string {
	h.t.Helper()
	path := filepath.Join(h.folder, name)
	makeFolder(h.t, filepath.Dir(path))
	must(h.t, os.WriteFile(path, content, 0o600))
	giveAway(h.t, path)
	return path
}

// destroyGuests is needed because a qemu outlives its libvirtd.
func (h *Host) destroyGuests() {
	domains, _, err := h.Conn.ConnectListAllDomains(1, virt.ConnectListDomainsActive)
	if err != nil {
		h.t.Errorf("guests may be left running on %s: %v", h.Name, err)
	}
	for _, domain := range domains {
		_ = h.Conn.DomainDestroy(domain) // it may have ended by itself
	}
	_ = h.Conn.Disconnect()
}

// NewUUID returns a random UUID.
func NewUUID() string {
	var b virt.UUID
	_, _ = rand.Read(b[:]) // it never fails
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// makeFolder makes a folder and its missing parents, for libvirtd's user.
func makeFolder(t testing.TB, path string) {
	t.Helper()
	if _, err := os.Stat(path); err == nil {
		return
	}
	makeFolder(t, filepath.Dir(path))
	must(t, os.Mkdir(path, 0o700))
	giveAway(t, path)
}

// giveAway makes libvirtd's user the owner of a file.
func giveAway(t testing.TB, path string) {
	t.Helper()
	if os.Getuid() == 0 {
		must(t, os.Chown(path, nobody, nobody))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
