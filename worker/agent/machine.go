package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/agent/libvirt"
	"github.com/novasched/novasched/worker/agent/storage"
)

// probe reports the machine as if it ran no instance, but for the huge pages that the kernel knows to be taken.
func (o *Options) probe(ctx context.Context) (*messages.NodeReport, error) {
	threads, threadsErr := cpu.CountsWithContext(ctx, true)
	processors, processorsErr := cpu.InfoWithContext(ctx)
	memory, memoryErr := mem.VirtualMemoryWithContext(ctx)
	space, spaceErr := storage.Inspect(ctx, o.DiskPath)
	arch, archErr := host.KernelArch()
	topology, topologyErr := readTopology()
	if err := errors.Join(threadsErr, processorsErr, memoryErr, spaceErr, archErr, topologyErr); err != nil {
		return nil, fmt.Errorf("cannot read the machine: %w", err)
	}
	if threads == 0 || len(processors) == 0 || memory.Total == 0 {
		return nil, errors.New("cannot read the machine: it shows no CPUs or no memory")
	}
	arch = cmp.Or(novaArchitectures[arch], arch)
	report := &messages.NodeReport{
		Host: o.Host, Node: o.Node,
		VCPUs: int64(threads), MemoryMB: int64(memory.Total >> 20), LocalGB: space.Total >> 30,
		DiskAvailableLeast: new(space.Free >> 30),
		StoragePool:        space.SharedAs,
		Traits:             traitsOfMachine(arch, processors[0].Flags, topology),
		SupportedInstances: [][3]string{{arch, "kvm", "hvm"}, {arch, "qemu", "hvm"}},
		NUMATopology:       topology,
	}
	info, err := json.Marshal(map[string]any{
		"arch": arch, "vendor": cmp.Or(libvirtNames[processors[0].VendorID], processors[0].VendorID),
		"model": processors[0].ModelName, "features": featuresOf(processors[0].Flags), "topology": shapeOf(topology),
	})
	report.CPUInfo = string(info)
	return report, err
}

// reportOf gives a reading of libvirt the node's names and its traits.
func (o *Options) reportOf(reading *libvirt.Reading) *messages.NodeReport {
	flags := slices.Clone(reading.Features)
	for flag, feature := range libvirtNames {
		if slices.Contains(reading.Features, feature) {
			flags = append(flags, flag)
		}
	}
	report := reading.Report
	report.Host = o.Host
	report.Node = o.Node
	report.Traits = traitsOfMachine(reading.Arch, flags, report.NUMATopology)
	return &report
}

func traitsOfMachine(arch string, flags []string, topology *messages.NUMATopology) []string {
	traits := traitsOf(arch, flags)
	if shapeOf(topology)["threads"] > 1 {
		traits = append(traits, "HW_CPU_HYPERTHREADING")
	}
	slices.Sort(traits)
	return slices.Compact(traits)
}

// shapeOf counts as libvirt does: sockets in a cell, cores in a socket, threads in a core.
func shapeOf(topology *messages.NUMATopology) map[string]int {
	if topology == nil {
		return nil
	}
	shape := map[string]int{"cells": len(topology.Cells), "sockets": 1}
	for _, cell := range topology.Cells {
		shape["cores"] = max(shape["cores"], len(cell.Siblings))
		for _, core := range cell.Siblings {
			shape["threads"] = max(shape["threads"], len(core))
		}
	}
	return shape
}
