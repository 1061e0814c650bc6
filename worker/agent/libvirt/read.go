package libvirt

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
)

// This file makes the calls to libvirtd. The others compute from what it gathers.

// hypervisor is all that libvirtd said in one reading.
type hypervisor struct {
	kind     string
	version  uint64
	cpus     int64
	memoryKB int64
	capabilities
	// pool is nil if there is none.
	pool    *pool
	domains []*domain
	devices []*device
}

// pool is the storage pool that holds the instances' disks.
type pool struct {
	Name   string `xml:"name"`
	Folder string `xml:"target>path"`
	// Remote is the pool's name in a store such as Ceph.
	Remote string `xml:"source>name"`
	// The sizes are in bytes.
	Capacity   int64 `xml:"capacity"`
	Allocation int64 `xml:"allocation"`
	Available  int64 `xml:"available"`
}

// mostDevices is far more PCI functions than a machine has.
const mostDevices = 1 << 14

func (s *session) read() (*Reading, error) {
	if s.conn == nil {
		if err := s.connect(); err != nil {
			return nil, err
		}
	}
	h := new(hypervisor)
	for _, step := range []struct {
		what string
		read func(*hypervisor) error
	}{{"the host", s.readHost}, {"the storage pool", s.readPool}, {"the PCI devices", s.readDevices}, {"the domains", s.readDomains}} {
		if err := step.read(h); err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", step.what, err)
		}
	}
	return h.reading(s.Options)
}

// parse takes the results of a call that returns XML.
func parse[T any](text string, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, xml.Unmarshal([]byte(text), value)
}

func (s *session) readHost(h *hypervisor) error {
	kind, kindErr := s.conn.ConnectGetType()
	version, versionErr := s.conn.ConnectGetVersion()
	_, memoryKB, cpus, _, _, _, _, _, nodeErr := s.conn.NodeGetInfo() //nolint:dogsled // The capabilities give the topology.
	host, hostErr := parse[capabilities](s.conn.ConnectGetCapabilities())
	if err := cmp.Or(kindErr, versionErr, nodeErr, hostErr); err != nil {
		return err
	}
	h.kind = kind
	h.version = version
	h.cpus = int64(cpus)
	h.memoryKB = int64(memoryKB)
	h.capabilities = *host
	return s.expandFeatures(&h.CPU)
}

// expandFeatures adds the features that the CPU's model implies, which the capabilities
// leave out. For some architectures libvirt cannot, and the listed ones are all there is.
func (s *session) expandFeatures(cpu *hostCPU) error {
	if cpu.Model == "" {
		return nil
	}
	expanded, err := parse[hostCPU](s.conn.ConnectBaselineCPU([]string{"<cpu>" + cpu.XML + "</cpu>"}, virt.ConnectBaselineCPUExpandFeatures))
	if err == nil {
		cpu.Features = append(cpu.Features, expanded.Features...)
	} else if !isRefusal(err) {
		return err
	}
	return nil
}

func (s *session) readPool(h *hypervisor) error {
	pools, _, err := s.conn.ConnectListAllStoragePools(1, virt.ConnectListStoragePoolsActive)
	if s.Pool == "" && (isRefusal(err) || err == nil && len(pools) == 0) {
		return nil
	} else if err != nil {
		return err
	}
	var names []string
	for _, p := range pools {
		names = append(names, p.Name)
		if p.Name == cmp.Or(s.Pool, "default") || s.Pool == "" && len(pools) == 1 {
			h.pool, err = parse[pool](s.conn.StoragePoolGetXMLDesc(p, 0))
			return err
		}
	}
	slices.Sort(names)
	return fmt.Errorf("no active pool is named %q; choose one with --pool (the active ones: %s)", cmp.Or(s.Pool, "default"), cmp.Or(strings.Join(names, ", "), "none"))
}

func (s *session) readDevices(h *hypervisor) error {
	if len(s.Devices) == 0 {
		return nil
	}
	names, err := s.conn.NodeListDevices(virt.OptString{"pci"}, mostDevices, 0)
	slices.Sort(names)
	for _, name := range names {
		// A virtual function may go away at any time.
		if d, err := parse[device](s.conn.NodeDeviceGetXMLDesc(name, 0)); err == nil {
			h.devices = append(h.devices, d)
		} else if !isRefusal(err) {
			return err
		}
	}
	return err
}

// readDomains leaves out a domain that ends while it reads. That sends an event, and so another reading follows.
func (s *session) readDomains(h *hypervisor) error {
	flags := virt.ConnectListDomainsActive
	if s.CountStopped {
		flags |= virt.ConnectListDomainsInactive
	}
	listed, _, err := s.conn.ConnectListAllDomains(1, flags)
	for _, handle := range listed {
		d, err := parse[domain](s.conn.DomainGetXMLDesc(handle, 0))
		if virt.IsNotFound(err) || err == nil && d.ID == "" && !s.CountStopped {
			continue
		}
		if err == nil {
			err = s.measureDisks(handle, d, h.pool)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", handle.Name, err)
		}
		h.domains = append(h.domains, d)
	}
	slices.SortFunc(h.domains, func(a, b *domain) int { return cmp.Compare(a.UUID, b.UUID) })
	return err
}

// measureDisks sums a domain's disks that lie in the pool. One that libvirtd cannot
// open must not take the whole node down, and still counts in the pool's own allocation.
func (s *session) measureDisks(handle virt.Domain, d *domain, p *pool) error {
	for _, disk := range d.Disks {
		if p == nil || !disk.liesIn(p) {
			continue
		}
		written, size, _, err := s.conn.DomainGetBlockInfo(handle, disk.Target.Dev, 0)
		if err != nil && !isRefusal(err) {
			return err
		}
		d.diskBytes, d.unwrittenBytes = d.diskBytes+int64(size), d.unwrittenBytes+int64(size-min(size, written))
	}
	return nil
}
