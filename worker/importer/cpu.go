package importer

import (
	"cmp"
	"strings"
)

// architectures has Nova's names for those that other tools spell otherwise.
var architectures = map[string]string{"amd64": "x86_64", "x64": "x86_64", "x86-64": "x86_64", "arm64": "aarch64"}

// completeCPUInfo adds what columns and Placement's traits say of the CPU. Plans keep an instance to CPUs that can run it.
func (n *node) completeCPUInfo() {
	arch := n.text("architecture")
	var fromTraits []string
	for _, trait := range n.list("traits") {
		if name, found := strings.CutPrefix(trait, "HW_ARCH_"); found {
			fromTraits = append(fromTraits, name)
		}
	}
	arch = strings.ToLower(cmp.Or(arch, onlyName(fromTraits)))
	// The map may be one that is assumed for many nodes.
	info := facts{}
	info.fill(as[map[string]any](n.facts["cpu_info"]))
	for name, value := range map[string]string{"arch": cmp.Or(architectures[arch], arch), "model": n.text("cpu_model")} {
		if value != "" {
			info.fill(facts{name: value})
			n.facts["cpu_info"] = map[string]any(info)
		}
	}
}

// inferSupportedInstances keeps ImagePropertiesFilter from refusing every image that names an architecture.
func (in *Inventory) inferSupportedInstances(n *node) {
	arch := as[string](as[map[string]any](n.facts["cpu_info"])["arch"])
	hypervisor := strings.ToLower(n.text("hypervisor_type"))
	if n.has("supported_instances") || arch == "" || (hypervisor != "qemu" && hypervisor != "kvm") {
		return
	}
	n.facts["supported_instances"] = [][3]string{{arch, "qemu", "hvm"}, {arch, "kvm", "hvm"}}
	in.notes.add("supported_instances is taken to be the CPU's own architecture under QEMU and KVM", n.name())
}
