package scheduler

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// hardwareSpecs are the extra specs of the scopes hw and pci_passthrough that Nova knows. One that ends in a dot takes a cell's number.
var hardwareSpecs = []string{
	"hw:boot_menu", "hw:cpu_cores", "hw:cpu_dedicated_mask", "hw:cpu_max_cores", "hw:cpu_max_sockets", "hw:cpu_max_threads",
	"hw:cpu_policy", "hw:cpu_realtime", "hw:cpu_realtime_mask", "hw:cpu_sockets", "hw:cpu_thread_policy", "hw:cpu_threads",
	"hw:emulator_threads_policy", "hw:ephemeral_encryption", "hw:ephemeral_encryption_format", "hw:hide_hypervisor_id",
	"hw:locked_memory", "hw:max_cpu_cores", "hw:max_cpu_sockets", "hw:max_cpu_threads", "hw:maxphysaddr_bits", "hw:maxphysaddr_mode",
	"hw:mem_encryption", "hw:mem_encryption_model", "hw:mem_page_size", "hw:numa_cpus.", "hw:numa_mem.", "hw:numa_nodes",
	"hw:pci_numa_affinity_policy", "hw:pmem", "hw:pmu", "hw:serial_port_count", "hw:sound_model", "hw:tpm_model",
	"hw:tpm_secret_security", "hw:tpm_version", "hw:vif_multiqueue_enabled", "hw:viommu_model", "hw:virtio_packed_ring",
	"hw:watchdog_action", "pci_passthrough:alias",
}

// warnOfMisspeltSpec tells of a key that is a slip of the hand away from a known one.
// A key that is like none may be one of a newer Nova, or of a vendor's, so it gets no warning.
func (a *attempt) warnOfMisspeltSpec(key string) {
	const mostEdits = 2
	// No person has typed a flavor with more keys, and comparing thousands would hold up other requests.
	const mostKeys = 200
	name := key
	if stem := strings.TrimRight(key, "0123456789"); strings.HasSuffix(stem, ".") {
		name = stem
	}
	if slices.Contains(hardwareSpecs, name) || len(a.prepared.Spec.Flavor.ExtraSpecs) > mostKeys {
		return
	}
	meant, least := "", mostEdits+1
	for _, known := range hardwareSpecs {
		// Comparing texts is dear, and their lengths rule most pairs out.
		if len(name) < len(known)-mostEdits || len(name) > len(known)+mostEdits {
			continue
		}
		if edits := levenshtein.ComputeDistance(strings.ToLower(name), known); edits < least {
			meant, least = known, edits
		}
	}
	if meant != "" {
		a.warnf("%s%.255s: has no effect, since nothing reads it; did you mean %q?", extraSpecsField, key, meant+key[len(name):])
	}
}
