package messages

import "slices"

func (d *DescribeInstances) read(v value) {
	given := false
	for key, f := range v.fields() {
		if key != "instances" {
			f.unknown(key, d)
		}
		given, d.Instances = true, listOf(f, readDescription)
	}
	v.require("instances", given)
}

func readDescription(v value) (d InstanceDescription) {
	hasFlavor := false
	for key, f := range v.fields() {
		switch key {
		case "instance_uuid":
			d.InstanceUUID = f.id()
		case "name":
			d.Name = f.name()
		case "movable":
			d.Movable = new(f.boolean())
		case "state":
			d.State = readState(f)
		case "instance_group":
			d.InstanceGroup = readGroup(f)
		case "leave_group":
			d.LeaveGroup = f.boolean()
		case "flavor":
			hasFlavor = true
			d.Flavor.read(f)
		case "image":
			d.Image = readImage(f)
		case "project_id":
			d.ProjectID = f.name()
		case "availability_zone":
			d.AvailabilityZone = f.name()
		case "is_bfv":
			d.IsBFV = f.boolean()
		case "scheduler_hints":
			d.SchedulerHints = mapOf(f, readHint)
		case "pci_requests":
			d.PCIRequests = listOf(f, readPCIRequest)
		case "requested_resources":
			d.RequestedResources = listOf(f, readRequestGroup)
		case "numa":
			d.NUMA = readNUMAClaim(f)
		case "pci":
			d.PCI = listOf(f, func(v value) PCIClaim { return PCIClaim(readPCIPool(v)) })
		default:
			f.unknown(key, &d)
		}
	}
	v.require("instance_uuid", d.InstanceUUID != "")
	v.require("flavor", hasFlavor)
	return d
}

func readNUMAClaim(v value) *NUMAClaim {
	claim := new(NUMAClaim)
	for key, f := range v.fields() {
		switch key {
		case "cells":
			claim.Cells = listOf(f, readCellClaim)
		case "emulator_cpus":
			claim.EmulatorCPUs = readCPUs(f)
		default:
			f.unknown(key, claim)
		}
	}
	if len(claim.Cells) > maxCells {
		v.fail("must hold at most %d cells, not %d", maxCells, len(claim.Cells))
	}
	return claim
}

func readCellClaim(v value) CellClaim {
	cell := CellClaim{ID: -1}
	for key, f := range v.fields() {
		switch key {
		case "id":
			cell.ID = f.count()
		case "vcpus":
			cell.VCPUs = f.count()
		case "memory_mb":
			cell.MemoryMB = f.count()
		case "pinned_cpus":
			cell.PinnedCPUs = readCPUs(f)
		case "page_size_kb":
			cell.PageSizeKB = f.count()
		default:
			f.unknown(key, &cell)
		}
	}
	v.require("id", cell.ID >= 0)
	return cell
}

// readInstanceSize ignores unknown fields, as the rest of a report does.
func readInstanceSize(v value) InstanceSize {
	size := InstanceSize{VCPUs: -1, MemoryMB: -1}
	for key, f := range v.fields() {
		switch key {
		case "instance_uuid":
			size.InstanceUUID = f.id()
		case "name":
			size.Name = f.name()
		case "vcpus":
			size.VCPUs = f.count()
		case "memory_mb":
			size.MemoryMB = f.count()
		case "disk_gb":
			size.DiskGB = f.count()
		case "extra_specs":
			size.ExtraSpecs = mapOf(f, value.text)
		case "state":
			if v.doc.format >= 3 {
				size.State = readState(f)
			}
		case "pci_requests":
			if v.doc.format >= 3 {
				size.PCIRequests = listOf(f, readPCIRequest)
			}
		}
	}
	v.require("instance_uuid", size.InstanceUUID != "")
	v.require("vcpus", size.VCPUs >= 0)
	v.require("memory_mb", size.MemoryMB >= 0)
	return size
}

func readState(v value) InstanceState {
	name := InstanceState(v.string())
	at := slices.Index(instanceStates, name)
	if at >= 0 {
		return instanceStates[at]
	}
	if name != "" {
		v.mustBe("running, paused, stopped, suspended, error or busy")
	}
	return ""
}

// listSizedInstances adds to Instances those that only InstanceSizes names.
func (r *NodeReport) listSizedInstances(format int) {
	if len(r.InstanceSizes) == 0 {
		return
	}
	identity := CanonicalID
	if format < 3 {
		identity = func(id string) string { return id }
	}
	listed := make(map[string]bool, len(r.Instances))
	for _, id := range r.Instances {
		listed[identity(id)] = true
	}
	for _, size := range r.InstanceSizes {
		if id := identity(size.InstanceUUID); !listed[id] {
			listed[id] = true
			r.Instances = append(r.Instances, size.InstanceUUID)
		}
	}
}

func (q *InstancesQuery) read(v value) {
	for key, f := range v.fields() {
		switch key {
		case "instance_uuid":
			q.InstanceUUID = f.name()
		case "name":
			q.Name = f.name()
		case "host":
			q.Host = f.name()
		case "project_id":
			q.ProjectID = f.name()
		case "group":
			q.Group = f.name()
		case "violations":
			q.Violations = f.boolean()
		case "after":
			q.After = f.string()
		case "limit":
			q.Limit = f.count()
		default:
			f.unknown(key, q)
		}
	}
}
