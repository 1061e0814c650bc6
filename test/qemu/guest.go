package qemu

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/novasched/novasched/test/harness"
)

// Guest describes a small guest. It has no operating system, so it idles in its firmware.
type Guest struct {
	Name string
	// UUID is the instance's id. The default is a random one.
	UUID string
	// VCPUs is 1 by default. MostVCPUs, if it is set, is how many the guest can be given while it runs.
	VCPUs, MostVCPUs int
	// MemoryMB is 64 by default.
	MemoryMB int
	// DisksGB lists the sizes of thin disks, which are made in the host's pool without telling libvirtd.
	DisksGB []int
	// RandomMB fills this much of the memory with random bytes. At a bandwidth of 1 MB/s, a migration then takes as many seconds.
	RandomMB int
	// Paused starts the guest without running it, which saves CPU time. With qemu 7.2, a guest
	// that has a disk and has never run crashes on its second migration.
	Paused bool
	// XML is added to the domain's.
	XML string
}

// Create defines a guest on the host, and starts it.
func (h *Host) Create(g Guest) virt.Domain {
	h.t.Helper()
	domain := h.Define(g)
	var flags virt.DomainCreateFlags
	if g.Paused {
		flags = virt.DomainStartPaused
	}
	domain, err := h.Conn.DomainCreateWithFlags(domain, uint32(flags))
	must(h.t, err)
	return domain
}

// Define makes a guest's disks, and defines it on the host as a domain that is shut off.
func (h *Host) Define(g Guest) virt.Domain {
	h.t.Helper()
	var disks strings.Builder
	for i, size := range g.DisksGB {
		target := fmt.Sprintf("vd%c", 'a'+i)
		path := filepath.Join(h.Images, g.Name+"-"+target+".qcow2")
		must(h.t, exec.Command("qemu-img", "create", "-q", "-f", "qcow2", path, fmt.Sprint(size, "G")).Run())
		giveAway(h.t, path)
		fmt.Fprintf(&disks, `<disk type="file"><driver name="qemu" type="qcow2"/><source file=%q/><target dev=%q/></disk>`, path, target)
	}
	if g.RandomMB > 0 {
		random := make([]byte, g.RandomMB<<20)
		_, _ = rand.Read(random) // it never fails
		g.XML += `<commandline xmlns="http://libvirt.org/schemas/domain/qemu/1.0"><arg value="-device"/>` +
			`<arg value="loader,file=` + h.WriteFile(g.Name+".random", random) + `,addr=0x1000000,force-raw=on"/></commandline>`
	}
	vcpus := cmp.Or(g.VCPUs, 1)
	domain, err := h.Conn.DomainDefineXML(fmt.Sprintf(`<domain type="qemu"><name>%s</name><uuid>%s</uuid>
		<memory unit="MiB">%d</memory><vcpu current="%d">%d</vcpu>
		<os><type arch="x86_64" machine="pc">hvm</type></os><features><acpi/></features>
		<devices><controller type="usb" model="none"/>%s</devices>%s</domain>`,
		g.Name, cmp.Or(g.UUID, NewUUID()), cmp.Or(g.MemoryMB, 64), vcpus, cmp.Or(g.MostVCPUs, vcpus), &disks, g.XML))
	must(h.t, err)
	return domain
}

// Migrate moves a guest live to another host, with its definition, and returns when that has succeeded or failed.
// It copies no disks. The target opens the same files, which it can since the hosts are one machine.
func (h *Host) Migrate(domain virt.Domain, to *Host) error {
	params := []virt.TypedParam{{Field: virt.MigrateParamURI, Value: *virt.NewTypedParamValueString(to.MigrateURI)}}
	const flags = virt.MigrateLive | virt.MigratePeer2peer | virt.MigratePersistDest | virt.MigrateUndefineSource | virt.MigrateUnsafe
	_, err := h.Conn.DomainMigratePerform3Params(domain, virt.OptString{to.URI}, params, nil, flags)
	return err
}

// AwaitCopyOfMemory waits until a migration has begun to send the guest's memory.
// A change of the migration's speed that comes earlier than that may be lost.
func (h *Host) AwaitCopyOfMemory(domain virt.Domain) {
	h.t.Helper()
	harness.Eventually(h.t, "the guest's memory is being copied", func() bool {
		_, figures, err := h.Conn.DomainGetJobStats(domain, 0)
		return err == nil && slices.ContainsFunc(figures, func(figure virt.TypedParam) bool {
			return figure.Field == virt.DomainJobMemoryProcessed && figure.Value.I != uint64(0)
		})
	})
}

// Freeze stops a guest's qemu process, as hanging storage would, until thaw is called or the test ends.
func (h *Host) Freeze(domain virt.Domain) (thaw func()) {
	h.t.Helper()
	text, err := os.ReadFile(filepath.Join(h.folder, "run/libvirt/qemu/run", domain.Name+".pid"))
	must(h.t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(h.t, err)
	process, err := os.FindProcess(pid)
	must(h.t, err)
	must(h.t, process.Signal(syscall.SIGSTOP))
	thaw = func() { _ = process.Signal(syscall.SIGCONT) } // the process may be gone
	h.t.Cleanup(thaw)
	return thaw
}
