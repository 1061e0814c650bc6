package importer

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

// This file reads a sheet of VMs, as other platforms than OpenStack export it: a row gives a VM's own size, and names no flavor.

// vmFields are the names for --column. The first key of each list below is that of its field.
var vmFields = []string{"vm_name", "vm_uuid", "vm_host", "vm_vcpus", "vm_memory_mb", "vm_disk_gb", "vm_state"}

var (
	vmNameKeys   = []string{"vmname", "vm", "virtualmachine", "instance", "name"}
	vmIDKeys     = []string{"vmuuid", "instanceuuid", "uuid", "vmid", "id"}
	vmHostKeys   = []string{"vmhost", "host", "node", "hypervisor", "esxhost", "primarynode", "device"}
	vmCPUKeys    = []string{"vmvcpus", "vcpus", "vcpu", "cpus", "numcpu", "cpucount", "cpu", "cores"}
	vmMemoryKeys = []string{"vmmemory", "memory", "ram", "vram", "mem"}
	vmDiskKeys   = []string{"vmdisk", "disk", "provisioned", "provisionedspace", "storage"}
	vmStateKeys  = []string{"vmstate", "powerstate", "power", "state", "status"}

	vmKeys = slices.Concat(vmNameKeys, vmIDKeys, vmHostKeys, vmCPUKeys, vmMemoryKeys, vmDiskKeys, vmStateKeys)
)

// hasVMHeaders says whether a row's headers leave no doubt that it is a VM's.
func hasVMHeaders(r *sheet.Row) bool {
	switch {
	case !r.Has(vmHostKeys...) || r.Has("hypervisorhostname"):
		return false
	case r.Has("vmid"):
		// Proxmox lists guests, nodes and storage in one table.
		return r.Text("type") != "node"
	}
	return r.Has("vmname", "vm", "virtualmachine") ||
		r.Has("instance") && r.Has("host", "primarynode") ||
		r.Has("name") && r.Has("vmhost", "esxhost", "primarynode", "device", "vmstate", "powerstate")
}

// hasVMState says whether a row with a name beside its host has a state that only a VM can be in.
// Its headers alone could be those of a host.
func hasVMState(r *sheet.Row) bool {
	if !r.Has("name") || !r.Has(vmHostKeys...) {
		return false
	}
	word := plainWord(r.Text(vmStateKeys...))
	return instanceStateOf[word] != "" && hostStates[word] == nil
}

// vmPlace tells VMs apart in a sheet that gives no ids, where names need not be unique.
type vmPlace struct{ id, host string }

func (in *Inventory) addVM(path string, r *sheet.Row) {
	in.mapColumns(path, r, in.options.vmColumns, vmDialects)
	if !r.Has(vmCPUKeys...) || !r.Has(vmMemoryKeys...) {
		r.Err = fmt.Errorf("%s: a list of VMs without their vCPUs and memory is %w; if it has them, say where with "+
			"--column vm_vcpus=HEADER --column vm_memory_mb=HEADER", path, sheet.ErrUnknown)
		return
	}
	// A table's cells are parts of one string for each row, which must not all be kept.
	s := &server{name: strings.Clone(r.Text(vmNameKeys...)), host: in.shared(r.Text(vmHostKeys...)), sheet: path}
	s.id = messages.CanonicalID(cmp.Or(strings.Clone(r.Text(vmIDKeys...)), s.name))
	if orZero(r.Flag("true", "false", "template")) {
		in.notes.add("templates were left out", cmp.Or(s.name, s.id))
		return
	}
	s.flavor = readVMSize(r)
	s.state = readVMState(r)
	if r.Err == nil && s.id == "" {
		r.Err = fmt.Errorf("%s: the VM has no name", r.Place)
	}
	in.noteColumns(path, r)
	in.keepVM(s)
}

// readVMSize returns nil if the row lacks the vCPUs or the memory.
func readVMSize(r *sheet.Row) *messages.Flavor {
	vcpus := r.Count(sheet.Things, math.Ceil, vmCPUKeys...)
	memory := r.Count(sheet.Megabytes, math.Ceil, vmMemoryKeys...)
	disk := r.Count(sheet.Gigabytes, math.Ceil, vmDiskKeys...)
	if vcpus == nil || memory == nil {
		return nil
	}
	flavor := &messages.Flavor{VCPUs: *vcpus, MemoryMB: *memory, RootGB: orZero(disk)}
	if isContainer(r) {
		flavor.ExtraSpecs = map[string]string{messages.ContainerSpec: "true"}
	}
	return flavor
}

// isContainer finds Proxmox's containers, which have the type lxc and ids like lxc/102.
func isContainer(r *sheet.Row) bool {
	return slices.ContainsFunc(r.Cells, func(c *sheet.Cell) bool {
		text := strings.ToLower(strings.TrimSpace(sheet.Scalar(c.Value)))
		return c.Key == "type" && text == "lxc" || c.Key == "id" && strings.HasPrefix(text, "lxc/")
	})
}

// readVMState is empty if the row does not say. A boolean says whether the VM is on.
func readVMState(r *sheet.Row) messages.InstanceState {
	text := r.Text(vmStateKeys...)
	word := plainWord(text)
	isOn, isBoolean := sheet.Boolean(text)
	switch {
	case word == "" || word == "unknown":
		return ""
	case instanceStateOf[word] != "":
		return instanceStateOf[word]
	case isOn:
		return messages.StateRunning
	case isBoolean || word == "planned" || word == "staged":
		return messages.StateStopped
	}
	r.Fail(r.Find(vmStateKeys...), "must be a VM's state, such as running, stopped, paused or suspended, not %s", sheet.Describe(text))
	return ""
}

// keepVM takes a row for an earlier VM if it repeats that VM's row, or if a later
// file has its UUID, or its name on the same host. Any other VM of the same name gets a number.
func (in *Inventory) keepVM(s *server) {
	place := vmPlace{id: s.id, host: s.host}
	if uuidPattern.MatchString(s.id) {
		place.host = ""
	}
	if held := in.vms[place]; held != nil {
		s.id = held.id
		if held.sheet != s.sheet || reflect.DeepEqual(held, s) {
			in.notes.add("VMs that are listed twice count once, as in their last row", cmp.Or(s.name, s.id))
			*held = *s
			return
		}
		s.id = place.id
	}
	in.namesakes[place.id]++
	if in.servers[s.id] != nil {
		s.id = fmt.Sprintf("%s#%d", place.id, in.namesakes[place.id])
		in.notes.add("VMs that share a name or an id are told apart by a number (--column vm_uuid=HEADER gives each its own)", s.id)
	}
	in.vms[place] = s
	in.servers[s.id] = s
}

// makeClustersCells keeps plans from moving a VM to another cluster, since no move leaves a cell.
// It leaves a fleet alone whose cells are given. The reports are in the order of the nodes.
func (in *Inventory) makeClustersCells(reports []messages.NodeReport) {
	var clusters []string
	for _, n := range in.nodes {
		if n.text("cell") != "" {
			return
		}
		clusters = append(clusters, n.members("aggregate")["cluster"])
	}
	if len(in.vms) == 0 || !slices.ContainsFunc(clusters, func(cluster string) bool { return cluster != clusters[0] }) {
		return
	}
	for i, cluster := range clusters {
		reports[i].Cell = cluster
		if cluster != "" {
			in.notes.add("each cluster is a cell, so plans keep its VMs in it (--assume cell=all lets them cross)", cluster)
		}
	}
}
