package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
)

// platform is what decides whether a guest can go from one node to another. What a node does not report rules nothing out.
type platform struct {
	id int
	// architectures holds the CPU's own or, if that is not known, all that the node can run.
	architectures []string
	hypervisor    string
	version       int64
	vendor, model string
	features      []string // sorted
}

// platformOf returns the same pointer for nodes that are alike.
func (s *search) platformOf(h *state.HostState) *platform {
	r := h.Report()
	text := func(key string) string {
		value, _ := h.CPUInfo()[key].(string)
		return value
	}
	p := &platform{hypervisor: r.HypervisorType, version: r.HypervisorVersion, vendor: text("vendor"), model: text("model")}
	if own := text("arch"); own != "" {
		p.architectures = []string{own}
	} else {
		for _, triple := range r.SupportedInstances {
			p.architectures = append(p.architectures, triple[0])
		}
	}
	for i, name := range p.architectures {
		p.architectures[i], _ = plugin.CanonicalProperty("hw_architecture", name)
	}
	features, _ := h.CPUInfo()["features"].([]any)
	for _, feature := range features {
		p.features = append(p.features, fmt.Sprint(feature))
	}
	slices.Sort(p.features)
	slices.Sort(p.architectures)
	p.architectures = slices.Compact(p.architectures)

	key := fmt.Sprintf("%#v", *p)
	if s.platforms[key] == nil {
		p.id = len(s.platforms)
		s.platforms[key] = p
	}
	return s.platforms[key]
}

// differ says whether two facts are both known, and are not the same.
func differ(a, b string) bool { return a != "" && b != "" && !strings.EqualFold(a, b) }

// whyNoMove says why a guest of this platform cannot run on the target however it moves, or returns "".
func (p *platform) whyNoMove(target *platform) string {
	shared := slices.ContainsFunc(p.architectures, func(name string) bool { return slices.Contains(target.architectures, name) })
	switch {
	case !shared && len(p.architectures) > 0 && len(target.architectures) > 0:
		return fmt.Sprintf("has the architecture %s, not %s", some(target.architectures), some(p.architectures))
	case differ(p.hypervisor, target.hypervisor):
		return fmt.Sprintf("has the hypervisor %s, not %s", target.hypervisor, p.hypervisor)
	}
	return ""
}

// whyNotLive says why a guest cannot go to the target while it runs, or returns "".
// Unless all guests see one CPU model, a guest may use all that its source's CPU has.
func (p *platform) whyNotLive(target *platform, oneCPUModel bool) string {
	comparable := len(p.features) > 0 && len(target.features) > 0
	switch {
	case target.version != 0 && target.version < p.version:
		return fmt.Sprintf("has the older hypervisor version %d, against %d", target.version, p.version)
	case oneCPUModel || p == target:
		return ""
	case differ(p.vendor, target.vendor):
		return fmt.Sprintf("has a CPU of %s, not of %s", target.vendor, p.vendor)
	case !comparable && differ(p.model, target.model):
		return fmt.Sprintf("has the CPU model %s, not %s, and their features are not known", target.model, p.model)
	case !comparable:
		return ""
	}
	lacking := slices.DeleteFunc(slices.Clone(p.features), func(feature string) bool {
		_, found := slices.BinarySearch(target.features, feature)
		return found
	})
	if len(lacking) > 0 {
		return "has a CPU without " + some(lacking)
	}
	return ""
}

// sinceLiveVGPU is the first release of Nova that migrates a guest with a virtual GPU while it runs.
const sinceLiveVGPU = 29

// neverLive names what keeps a guest from migrating while it runs, whatever the target, or returns "".
func (s *search) neverLive(spec *plugin.RequestSpec) string {
	if spec.Guest != nil {
		// Nova detaches and attaches the devices of SR-IOV ports by itself. Any other must be one that can migrate.
		stays := func(d hardware.DeviceSpec) bool {
			return d.PhysicalNetwork == "" && !hardware.HasLabel(d.Labels, "tunneled=true") && !hardware.HasLabel(d.Labels, "live_migratable=true")
		}
		for _, request := range spec.Guest.Devices {
			if len(request.Specs) == 0 || slices.ContainsFunc(request.Specs, stays) {
				return "its PCI devices"
			}
		}
	}
	requires := func(trait string) bool { return slices.Contains(spec.RequiredTraits, "COMPUTE_SECURITY_TPM_"+trait) }
	switch {
	case spec.Flavor.ExtraSpecs[messages.ContainerSpec] == "true":
		return "the host's kernel, which it shares as a container"
	case spec.Wants("MEM_ENCRYPTION_CONTEXT") > 0:
		return "its encrypted memory"
	case spec.Wants("VGPU") > 0 && s.settings.NovaRelease() < sinceLiveVGPU:
		return "its virtual GPU"
	case (requires("1_2") || requires("2_0")) && !requires("SECRET_SECURITY_HOST") && !requires("SECRET_SECURITY_DEPLOYMENT"):
		return "its virtual TPM"
	}
	return ""
}
