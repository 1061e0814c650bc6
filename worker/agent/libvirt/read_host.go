package libvirt

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
)

// host is what libvirtd says of a hypervisor without touching a domain.
type host struct {
	kind     string
	version  uint64
	cpus     int64
	memoryKB int64
	capabilities
	// pool is nil if there is none.
	pool    *pool
	devices []*device
}

// mostDevices is far more PCI functions than a machine has.
const mostDevices = 1 << 14

func readHost(conn *virt.Libvirt, options Options) (*host, error) {
	h, err := readMachine(conn)
	if err != nil {
		return nil, fmt.Errorf("cannot read the host: %w", err)
	}
	h.pool, err = readPool(conn, options.Pool)
	if err != nil {
		return nil, fmt.Errorf("cannot read the storage pool: %w", err)
	}
	if h.pool != nil {
		h.pool.isOnThisMachine = options.URI.Host == ""
	}
	if len(options.Devices) > 0 {
		h.devices, err = readDevices(conn)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the PCI devices: %w", err)
	}
	return h, nil
}

// parse takes the results of a call that returns XML.
func parse[T any](text string, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, xml.Unmarshal([]byte(text), value)
}

func readMachine(conn *virt.Libvirt) (*host, error) {
	kind, kindErr := conn.ConnectGetType()
	version, versionErr := conn.ConnectGetVersion()
	_, memoryKB, cpus, _, _, _, _, _, nodeErr := conn.NodeGetInfo()
	described, describedErr := parse[capabilities](conn.ConnectGetCapabilities())
	if err := cmp.Or(kindErr, versionErr, nodeErr, describedErr); err != nil {
		return nil, err
	}
	h := &host{kind: kind, version: version, cpus: int64(cpus), memoryKB: int64(memoryKB), capabilities: *described}
	if err := expandFeatures(conn, &h.CPU); err != nil {
		return nil, err
	}
	for i := range h.Cells {
		if err := countTakenPages(conn, &h.Cells[i]); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// expandFeatures adds the features that the CPU's model implies, which the capabilities
// leave out. For some architectures libvirt cannot, and the listed ones are all there is.
func expandFeatures(conn *virt.Libvirt, cpu *hostCPU) error {
	if cpu.Model == "" {
		return nil
	}
	expanded, err := parse[hostCPU](conn.ConnectBaselineCPU([]string{"<cpu>" + cpu.XML + "</cpu>"}, virt.ConnectBaselineCPUExpandFeatures))
	if isRefusal(err) {
		return nil
	}
	if err != nil {
		return err
	}
	cpu.Features = append(cpu.Features, expanded.Features...)
	return nil
}

// countTakenPages asks how many of a cell's huge pages the kernel has given out, to guests or to other programs.
func countTakenPages(conn *virt.Libvirt, cell *hostCell) error {
	for i := 1; i < len(cell.Pages); i++ {
		pages := &cell.Pages[i]
		if pages.Count == 0 {
			continue
		}
		free, err := conn.NodeGetFreePages([]uint32{uint32(pages.SizeKB)}, int32(cell.ID), 1, 0)
		if err != nil && !isRefusal(err) {
			return err
		}
		if len(free) == 1 {
			pages.taken = pages.Count - int64(free[0])
		}
	}
	return nil
}

// readPool returns nil if no pool is named and the hypervisor has none.
func readPool(conn *virt.Libvirt, name string) (*pool, error) {
	handles, _, err := conn.ConnectListAllStoragePools(1, virt.ConnectListStoragePoolsActive)
	if name == "" && (isRefusal(err) || err == nil && len(handles) == 0) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if name == "" && len(handles) == 1 {
		name = handles[0].Name
	}
	name = cmp.Or(name, "default")
	var names []string
	for _, handle := range handles {
		names = append(names, handle.Name)
		if handle.Name != name {
			continue
		}
		p, err := parse[pool](conn.StoragePoolGetXMLDesc(handle, 0))
		if err != nil {
			return nil, err
		}
		p.handle = handle
		return p, nil
	}
	slices.Sort(names)
	return nil, fmt.Errorf("no active pool is named %q; choose one with --pool (the active ones: %s)", name, cmp.Or(strings.Join(names, ", "), "none"))
}

func readDevices(conn *virt.Libvirt) ([]*device, error) {
	names, err := conn.NodeListDevices(virt.OptString{"pci"}, mostDevices, 0)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	var devices []*device
	for _, name := range names {
		d, err := parse[device](conn.NodeDeviceGetXMLDesc(name, 0))
		if isRefusal(err) {
			continue // a virtual function may go away at any time
		}
		if err != nil {
			return nil, err
		}
		devices = append(devices, d)
	}
	return devices, nil
}
