package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/novasched/novasched/messages"
)

type object = map[string]any

// readUsage returns nil without --usage, and never otherwise unless it fails.
func (o *Options) readUsage() ([]byte, error) {
	if o.UsagePath == "" {
		return nil, nil
	}
	// Opening a pipe would block the heartbeats.
	if info, err := os.Stat(o.UsagePath); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s must be a regular file", o.UsagePath)
	}
	file, err := os.Open(o.UsagePath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, messages.MaxPayloadBytes+1))
}

// merge lays the usage file, which may be nil, over the machine. The result is valid by a worker's rules.
func (o *Options) merge(machine *messages.NodeReport, text []byte) (*messages.NodeReport, error) {
	if text == nil {
		return mergeSettings(machine, []byte("{}"))
	}
	merge := mergeUsage
	if o.Libvirt != nil {
		merge = mergeSettings
	}
	report, err := merge(machine, text)
	if invalid, ok := errors.AsType[*messages.Error](err); ok {
		err = errors.New(invalid.Message)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.UsagePath, err)
	}
	return report, nil
}

// mergeUsage lays a VM manager's file over a reading of the machine itself, which has no usage.
func mergeUsage(machine *messages.NodeReport, text []byte) (*messages.NodeReport, error) {
	usage, err := parseUsage(text)
	if err != nil {
		return nil, err
	}
	if err := checkUsage(machine, usage); err != nil {
		return nil, err
	}
	fields, err := fieldsOf(machine)
	if err != nil {
		return nil, err
	}
	// A file that gives the disk's size speaks of another disk than the one that was measured.
	if usage["local_gb"] != nil {
		delete(fields, "disk_available_least")
		delete(fields, "storage_pool")
	}
	report, err := asReport(machine.Host, overlay(fields, usage, ""))
	if err != nil {
		return nil, err
	}
	if err := sumSizes(report, usage); err != nil {
		return nil, err
	}
	if usage["local_gb_used"] == nil {
		report.LocalGBUsed = diskUsed(report, machine.LocalGB-*machine.DiskAvailableLeast)
	}
	if report.VCPUsUsed < report.VCPUsReserved || report.MemoryMBUsed < report.MemoryMBReserved || report.LocalGBUsed < report.LocalGBReserved {
		return nil, errors.New("vcpus_used, memory_mb_used and local_gb_used must include what is reserved")
	}
	addTraits(report, machine)
	if dedicated := separateDedicatedCPUs(report.NUMATopology); usage["vcpus"] == nil {
		report.VCPUs = max(report.VCPUs-dedicated, 0)
	}
	if kind := strings.ToLower(report.HypervisorType); usage["supported_instances"] == nil && !slices.Contains([]string{"", "qemu", "kvm"}, kind) {
		report.SupportedInstances = [][3]string{{machine.SupportedInstances[0][0], kind, "hvm"}}
	}
	return report, nil
}

// measuredFields are those that libvirt knows better than any file.
var measuredFields = []string{"instances", "instance_sizes", "vcpus_used", "memory_mb_used", "local_gb_used"}

// mergeSettings lays a file over a reading of libvirt, which has the usage but not what is reserved.
func mergeSettings(machine *messages.NodeReport, text []byte) (*messages.NodeReport, error) {
	settings, err := parseUsage(text)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(measuredFields, func(name string) bool { return settings[name] != nil }); at >= 0 {
		return nil, fmt.Errorf("%s: comes from libvirt, and must be left out", measuredFields[at])
	}
	if err := checkNames(machine, settings); err != nil {
		return nil, err
	}
	fields, err := fieldsOf(machine)
	if err != nil {
		return nil, err
	}
	report, err := asReport(machine.Host, overlay(fields, settings, ""))
	if err != nil {
		return nil, err
	}
	report.VCPUsUsed += report.VCPUsReserved
	report.MemoryMBUsed += report.MemoryMBReserved
	report.LocalGBUsed = diskUsed(report, machine.LocalGBUsed)
	addTraits(report, machine)
	return report, nil
}

// diskUsed returns a node's local_gb_used. On a disk of its own, that is all that was measured to be taken. On a shared pool
// it is only what the node's instances take, since the scheduler adds up the nodes. Both include the reserve.
func diskUsed(report *messages.NodeReport, measuredGB int64) int64 {
	if report.StoragePool == "" {
		return measuredGB + report.LocalGBReserved
	}
	used := report.LocalGBReserved
	for _, size := range report.InstanceSizes {
		used += size.DiskGB
	}
	return used
}

func fieldsOf(machine *messages.NodeReport) (fields object, err error) {
	payload, err := messages.JSON.Marshal(machine)
	if err == nil {
		err = json.Unmarshal(payload, &fields)
	}
	return fields, err
}

func addTraits(report, machine *messages.NodeReport) {
	report.Traits = slices.Compact(slices.Sorted(slices.Values(slices.Concat(machine.Traits, report.Traits))))
}

// sumSizes works out the usage that a file leaves out, if it gives the size of each of its instances.
func sumSizes(report *messages.NodeReport, usage object) error {
	vcpus := report.VCPUsReserved
	memoryMB := report.MemoryMBReserved
	sized := map[string]bool{}
	for _, size := range report.InstanceSizes {
		if sized[size.InstanceUUID] {
			return fmt.Errorf("instance_sizes: %q is there twice", size.InstanceUUID)
		}
		sized[size.InstanceUUID] = true
		memoryMB = memoryMB + size.MemoryMB
		if size.ExtraSpecs["hw:cpu_policy"] != "dedicated" {
			vcpus += size.VCPUs
		}
	}
	isWhole := usage["instance_sizes"] != nil && !slices.ContainsFunc(report.Instances, func(id string) bool { return !sized[id] })
	for _, name := range []string{"vcpus_used", "memory_mb_used"} {
		if usage[name] == nil && !isWhole {
			return fmt.Errorf("%s: is required, even when it is 0, unless instance_sizes has every instance", name)
		}
	}
	if usage["vcpus_used"] == nil {
		report.VCPUsUsed = vcpus
	}
	if usage["memory_mb_used"] == nil {
		report.MemoryMBUsed = memoryMB
	}
	return nil
}

func parseUsage(text []byte) (usage object, err error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("the file is empty")
	case len(text) > messages.MaxPayloadBytes:
		return nil, fmt.Errorf("must be at most %d bytes", messages.MaxPayloadBytes)
	case messages.EncodingOf(text) != messages.JSON:
		return nil, errors.New("must hold a JSON map")
	}
	text, err = messages.ToJSON(text)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &usage)
	return usage, err
}

// checkUsage refuses a file whose disk would pass for an empty one, or that is another node's.
func checkUsage(machine *messages.NodeReport, usage object) error {
	if usage["local_gb"] != nil && usage["local_gb_used"] == nil {
		return errors.New("local_gb_used: is required with local_gb")
	}
	return checkNames(machine, usage)
}

func checkNames(machine *messages.NodeReport, usage object) error {
	if err := checkName(usage, "host", machine.Host); err != nil {
		return err
	}
	return checkName(usage, "node", cmp.Or(machine.Node, machine.Host))
}

func checkName(usage object, field, own string) error {
	if given := usage[field]; given != nil && given != own {
		return fmt.Errorf("%s: must be the agent's, %q, not %q; set it with --%s", field, own, fmt.Sprint(given), field)
	}
	return nil
}

func asReport(host string, fields any) (*messages.NodeReport, error) {
	payload, err := messages.JSON.Marshal(fields)
	if err != nil {
		return nil, err
	}
	return messages.UnmarshalReport(host, payload)
}

// separateDedicatedCPUs takes each cell's pcpuset out of its cpuset, and counts those CPUs.
func separateDedicatedCPUs(topology *messages.NUMATopology) (count int64) {
	if topology == nil {
		return 0
	}
	for i := range topology.Cells {
		cell := &topology.Cells[i]
		cell.CPUSet = slices.DeleteFunc(cell.CPUSet, func(cpu int64) bool { return slices.Contains(cell.PCPUSet, cpu) })
		count += int64(len(cell.PCPUSet))
	}
	return count
}

// warnOfUnknownFields only warns, since a VM manager may keep notes of its own in the file.
func warnOfUnknownFields(log *slog.Logger, text []byte) {
	var known []string
	for field := range reflect.TypeFor[messages.NodeReport]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		known = append(known, name)
	}
	usage, _ := parseUsage(text)
	for _, name := range slices.Sorted(maps.Keys(usage)) {
		if !slices.Contains(known, name) {
			log.Warn("a field of the usage file is ignored", "field", name, "nearest", messages.Nearest(name, known))
		}
	}
}
