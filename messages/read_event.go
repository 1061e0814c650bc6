package messages

import (
	"cmp"
	"slices"
	"strings"
)

// Reports are stored as they were sent, so what this file accepts is part of
// the journal's format: see docs/formats.md before changing it.

// UnmarshalReport reads the report that came on the subject of host.
func UnmarshalReport(host string, payload []byte) (*NodeReport, error) {
	report := new(NodeReport)
	return checkReport(host, report, Unmarshal(payload, report))
}

// UnmarshalStoredReport is UnmarshalReport for a journal in a given stored format.
// It ignores the fields that came with later formats, as the workers of that time did.
func UnmarshalStoredReport(format int, host string, payload []byte) (*NodeReport, error) {
	stored := storedReport{report: new(NodeReport), format: format}
	return checkReport(host, stored.report, Unmarshal(payload, stored))
}

type storedReport struct {
	report *NodeReport
	format int
}

func (s storedReport) read(v value) {
	v.doc.format = s.format
	s.report.read(v)
}

func checkReport(host string, report *NodeReport, readErr error) (*NodeReport, error) {
	if readErr != nil {
		return nil, readErr
	}
	if err := checkSender(host, report.Host); err != nil {
		return nil, err
	}
	return report, nil
}

// CheckHeartbeat validates the heartbeat that came on the subject of host.
func CheckHeartbeat(host string, payload []byte) error {
	var beat Heartbeat
	if err := Unmarshal(payload, &beat); err != nil {
		return err
	}
	return checkSender(host, cmp.Or(beat.Host, host))
}

func checkSender(subject, payload string) error {
	if err := CheckHost(subject); err != nil {
		return Errorf(InvalidRequest, "the subject's host %v", err)
	}
	if subject != payload {
		return Errorf(InvalidRequest, "host: must be the subject's host %q, not %q", subject, payload)
	}
	return nil
}

// A heartbeat with fields must name its host. Otherwise any acknowledgement
// that a client has the server send to a heartbeat's subject would count as one.
func (h *Heartbeat) read(v value) {
	empty := true
	for key, f := range v.fields() {
		empty = false
		if key == "host" {
			h.Host = f.host()
		}
	}
	v.require("host", empty || h.Host != "")
}

func (r *NodeReport) read(v value) {
	r.VCPUs, r.MemoryMB = -1, -1
	for key, f := range v.fields() {
		if count := r.countField(key); count != nil {
			*count = f.count()
		} else if !r.readUsage(key, f) {
			r.readFact(key, f)
		}
	}
	v.require("host", r.Host != "")
	v.require("vcpus", r.VCPUs >= 0)
	v.require("memory_mb", r.MemoryMB >= 0)
	r.Node = cmp.Or(r.Node, r.Host)
	r.listSizedInstances(v.doc.format)
}

func (r *NodeReport) countField(key string) *int64 {
	switch key {
	case "vcpus":
		return &r.VCPUs
	case "memory_mb":
		return &r.MemoryMB
	case "local_gb":
		return &r.LocalGB
	case "vcpus_used":
		return &r.VCPUsUsed
	case "memory_mb_used":
		return &r.MemoryMBUsed
	case "local_gb_used":
		return &r.LocalGBUsed
	case "vcpus_reserved":
		return &r.VCPUsReserved
	case "memory_mb_reserved":
		return &r.MemoryMBReserved
	case "local_gb_reserved":
		return &r.LocalGBReserved
	case "num_io_ops":
		return &r.NumIOOps
	case "failed_builds":
		return &r.FailedBuilds
	case "hypervisor_version":
		return &r.HypervisorVersion
	}
	return nil
}

func (r *NodeReport) readUsage(key string, f value) bool {
	switch key {
	case "disk_available_least":
		r.DiskAvailableLeast = new(f.whole(-MaxCount, MaxCount))
	case "instances":
		r.Instances = f.ids()
	case "instance_sizes":
		if f.doc.format >= 2 {
			r.InstanceSizes = listOf(f, readInstanceSize)
		}
	case "num_instances":
		r.NumInstances = new(f.count())
	case "resources":
		r.Resources = mapOf(f, readInventory)
	case "stats":
		r.Stats = mapOf(f, value.text)
	case "metrics":
		r.Metrics = mapOf(f, value.number)
	case "numa_topology":
		r.NUMATopology = readTopology(f)
	case "pci_device_pools":
		r.PCIDevicePools = readPCIPools(f)
	case "updated_at":
		r.UpdatedAt = f.time()
	default:
		return false
	}
	return true
}

func (r *NodeReport) readFact(key string, f value) {
	switch key {
	case "host":
		r.Host = f.host()
	case "node":
		r.Node = f.name()
	case "cpu_allocation_ratio":
		r.CPUAllocationRatio = f.ratio()
	case "ram_allocation_ratio":
		r.RAMAllocationRatio = f.ratio()
	case "disk_allocation_ratio":
		r.DiskAllocationRatio = f.ratio()
	case "traits":
		r.Traits = f.ids()
	case "host_ip":
		r.HostIP = f.name()
	case "hypervisor_type":
		r.HypervisorType = f.name()
	case "cell":
		r.Cell = f.name()
	case "storage_pool":
		if f.doc.format >= 3 {
			r.StoragePool = f.name()
		}
	case "cpu_info":
		r.CPUInfo = readCPUInfo(f)
	case "supported_instances":
		r.SupportedInstances = listOf(f, func(v value) (triple [3]string) {
			v.tuple(triple[:], "[architecture, hypervisor type, vm mode]")
			return triple
		})
	}
}

func readInventory(v value) Inventory {
	if class := (value{v.doc, v.at - 1}).raw(); slices.Contains([]string{"VCPU", "MEMORY_MB", "DISK_GB"}, class) {
		v.fail("must be reported as vcpus, memory_mb or local_gb")
	}
	stock := Inventory{Total: -1}
	for key, f := range v.fields() {
		switch key {
		case "total":
			stock.Total = f.count()
		case "used":
			stock.Used = f.count()
		case "reserved":
			stock.Reserved = f.count()
		case "allocation_ratio":
			stock.AllocationRatio = f.ratio()
		case "max_unit":
			if v.doc.format >= 3 {
				stock.MaxUnit = f.count()
			}
		}
	}
	v.require("total", stock.Total >= 0)
	return stock
}

func readCPUInfo(v value) string {
	if v.kind() == kindMap {
		return string(v.appendJSON(nil))
	}
	if v.kind() == kindText && strings.TrimSpace(v.raw()) == "" {
		return ""
	}
	if text := []byte(v.raw()); v.kind() == kindText && EncodingOf(text) == JSON {
		if compact, err := ToJSON(text); err == nil {
			return string(compact)
		}
	}
	v.mustBe("a map, or a string that holds a JSON map")
	return ""
}
