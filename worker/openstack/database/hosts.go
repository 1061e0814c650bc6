package database

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/objects"
)

// Node is a row of compute_nodes.
type Node struct {
	UUID string
	// Report has no instances, and nothing that only Placement knows.
	Report messages.NodeReport
	// Pools are the report's pools of PCI devices, with all their tags.
	Pools []objects.Pool
	// Invalid says why the scheduler would not take the report.
	Invalid error
}

// nodeTable has every column that readNodes reads. The long ones are summed first, which spares the database a copy of them.
var nodeTable = table{
	name: "compute_nodes", key: "host", where: "deleted = 0 AND host IS NOT NULL",
	columns: `updated_at, uuid, hypervisor_hostname, host_ip, hypervisor_type, hypervisor_version, CRC32(cpu_info), CRC32(supported_instances),
		CRC32(stats), CRC32(metrics), CRC32(numa_topology), CRC32(pci_stats), vcpus, memory_mb, local_gb, vcpus_used, memory_mb_used, local_gb_used,
		disk_available_least, free_disk_gb, cpu_allocation_ratio, ram_allocation_ratio, disk_allocation_ratio`,
}

type nodeRow struct {
	uuid, host, node, ip, hypervisor                              string
	cpuInfo, supported, stats, metrics, numa, pci                 string
	vcpus, memory, disk, vcpusUsed, memoryUsed, diskUsed, version int64
	diskLeast                                                     sql.NullInt64
	cpuRatio, ramRatio, diskRatio                                 float64
}

// readNodes leaves out a node that has not reported its free disk yet, as Nova does.
func (c *Cell) readNodes(ctx context.Context, db querier, hosts selection) error {
	var r nodeRow
	return hosts.each(ctx, db, `SELECT uuid, host, COALESCE(hypervisor_hostname, host), COALESCE(host_ip, ''), hypervisor_type, cpu_info,
		COALESCE(supported_instances, ''), COALESCE(stats, ''), COALESCE(metrics, ''), COALESCE(numa_topology, ''), COALESCE(pci_stats, ''),
		vcpus, memory_mb, local_gb, vcpus_used, memory_mb_used, local_gb_used, hypervisor_version, disk_available_least,
		COALESCE(cpu_allocation_ratio, 0), COALESCE(ram_allocation_ratio, 0), COALESCE(disk_allocation_ratio, 0)
		FROM compute_nodes WHERE deleted = 0 AND uuid IS NOT NULL AND host IS NOT NULL AND free_disk_gb IS NOT NULL`,
		"host", []any{
			&r.uuid, &r.host, &r.node, &r.ip, &r.hypervisor, &r.cpuInfo, &r.supported, &r.stats, &r.metrics, &r.numa, &r.pci,
			&r.vcpus, &r.memory, &r.disk, &r.vcpusUsed, &r.memoryUsed, &r.diskUsed, &r.version, &r.diskLeast,
			&r.cpuRatio, &r.ramRatio, &r.diskRatio,
		}, func() {
			c.Nodes = append(c.Nodes, r.parse(c.UUID))
		})
}

func (r nodeRow) parse(cell string) Node {
	report := messages.NodeReport{
		Host: r.host, Node: r.node, Cell: cell, HostIP: r.ip, HypervisorType: r.hypervisor, HypervisorVersion: r.version,
		VCPUs: r.vcpus, MemoryMB: r.memory, LocalGB: r.disk,
		VCPUsUsed: max(0, r.vcpusUsed), MemoryMBUsed: max(0, r.memoryUsed), LocalGBUsed: max(0, r.diskUsed),
		CPUAllocationRatio: r.cpuRatio, RAMAllocationRatio: r.ramRatio, DiskAllocationRatio: r.diskRatio,
	}
	if r.diskLeast.Valid {
		report.DiskAvailableLeast = new(r.diskLeast.Int64)
	}
	// Some drivers put a plain text there.
	if strings.HasPrefix(r.cpuInfo, "{") && json.Valid([]byte(r.cpuInfo)) {
		report.CPUInfo = r.cpuInfo
	}
	var numaErr error
	report.NUMATopology, numaErr = objects.NodeNUMA(r.numa)
	pools, pciErr := objects.NodePCI(r.pci)
	for _, pool := range pools {
		report.PCIDevicePools = append(report.PCIDevicePools, pool.PCIPool)
	}
	err := errors.Join(numaErr, pciErr, objects.Read(r.supported, &report.SupportedInstances), readStats(r.stats, &report), readMetrics(r.metrics, &report))
	if err == nil {
		payload, _ := messages.MessagePack.Marshal(&report) // what it cannot encode is refused in the next line
		_, err = messages.UnmarshalReport(report.Host, payload)
	}
	return Node{UUID: r.uuid, Report: report, Pools: pools, Invalid: err}
}

func readStats(column string, report *messages.NodeReport) error {
	var stats map[string]any
	err := objects.Read(column, &stats)
	report.Stats, report.NumInstances = map[string]string{}, new(int64)
	counts := map[string]*int64{"num_instances": report.NumInstances, "io_workload": &report.NumIOOps, "failed_builds": &report.FailedBuilds}
	for name, value := range stats {
		if count := counts[name]; count != nil {
			*count, _ = strconv.ParseInt(fmt.Sprint(value), 10, 64)
			*count = max(0, *count)
		} else if value != nil {
			report.Stats[name] = fmt.Sprint(value)
		}
	}
	return err
}

// readMetrics gives percentages from 0 to 100, as Nova's weigher sees them. The column has them as fractions.
func readMetrics(column string, report *messages.NodeReport) error {
	var metrics []struct {
		Name  string
		Value float64
	}
	err := objects.Read(column, &metrics)
	report.Metrics = map[string]float64{}
	for _, m := range metrics {
		if strings.HasPrefix(m.Name, "cpu.") && strings.HasSuffix(m.Name, ".percent") {
			m.Value = math.Trunc(m.Value * 100)
		}
		report.Metrics[m.Name] = m.Value
	}
	return err
}
