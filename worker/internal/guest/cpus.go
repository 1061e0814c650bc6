package guest

import (
	"strings"

	"github.com/novasched/novasched/state"
)

const needsPinning = "%v needs hw:cpu_policy to be dedicated or mixed"

// cpus says how a guest's vCPUs are to be run.
type cpus struct {
	pinned          bool
	dedicated       mask
	threadPolicy    string
	isolateEmulator bool
}

func (c cpus) wants(vcpus int64) Wants {
	if !c.pinned {
		return Wants{}
	}
	w := Wants{Pinned: true, VCPU: vcpus - c.dedicated.count(), PCPU: c.dedicated.count()}
	if c.isolateEmulator {
		w.PCPU++
	}
	switch c.threadPolicy {
	case "require":
		w.RequiredTraits = []string{threadsTrait}
	case "isolate":
		w.ForbiddenTraits = []string{threadsTrait}
	}
	return w
}

func (s *source) cpus() cpus {
	emulator := s.extraSpec("hw:emulator_threads_policy")
	s.oneOf(emulator, "share", "isolate")
	c := cpus{isolateEmulator: emulator.value == "isolate"}

	policy := s.cpuPolicy(c.isolateEmulator)
	c.pinned = policy == "dedicated" || policy == "mixed"
	if c.isolateEmulator && !c.pinned {
		s.fail(needsPinning, emulator)
	}
	c.threadPolicy = s.threadPolicy(c.pinned)
	c.dedicated = s.dedicatedCPUs(policy, s.realtimeCPUs(c.pinned, emulator))
	return c
}

// cpuPolicy also knows the other way to ask for dedicated CPUs: resources:PCPU.
func (s *source) cpuPolicy(isolateEmulator bool) string {
	flavor, image := s.choice("cpu_policy", "shared", "dedicated", "mixed")
	if flavor.value == "shared" && image.value == "mixed" ||
		flavor.set() && flavor.value != "dedicated" && image.value == "dedicated" {
		s.conflict(image, flavor)
	}
	policy := flavor.or(image)
	vcpu, _ := s.resources(state.VCPU)
	pcpu, amount := s.resources(state.PCPU)
	if either := pcpu.or(vcpu); policy.set() && either.set() {
		s.conflict(either, policy)
	}
	if !pcpu.set() {
		return policy.value
	}
	switch {
	case vcpu.set():
		s.conflict(pcpu, vcpu)
	case isolateEmulator && amount != s.flavor.VCPUs+1:
		s.fail("%v must come to %d: the flavor's vcpus, and one for hw:emulator_threads_policy=isolate", pcpu, s.flavor.VCPUs+1)
	case !isolateEmulator && amount != s.flavor.VCPUs:
		s.fail("%v must come to the flavor's vcpus, %d", pcpu, s.flavor.VCPUs)
	}
	return "dedicated"
}

// resources adds up the extra specs that ask for a class, and returns the first of them by name.
func (s *source) resources(class string) (first setting, amount int64) {
	for key, value := range s.flavor.ExtraSpecs {
		if n, ok := parseCount(value); ok && n > 0 && inScope(key, "resources", class) {
			amount += n
			if !first.set() || key < first.key {
				first = s.extraSpec(key)
			}
		}
	}
	return first, amount
}

// inScope says whether key is scope:name, with or without a suffix to the scope.
func inScope(key, scope, name string) bool {
	before, after, _ := strings.Cut(key, ":")
	return after == name && strings.HasPrefix(before, scope)
}

func (s *source) threadPolicy(pinned bool) string {
	flavor, image := s.choice("cpu_thread_policy", "prefer", "require", "isolate")
	if flavor.set() && flavor.value != "prefer" && image.set() && image.value != flavor.value {
		s.conflict(image, flavor)
	}
	policy := flavor.or(image)
	if !pinned {
		if policy.set() {
			s.fail(needsPinning, policy)
		}
		return ""
	}
	switch trait := s.threadsTrait(); {
	case trait.set() && policy.set():
		s.conflict(trait, policy)
	case trait.value == "required":
		return "require"
	case trait.value == "forbidden":
		return "isolate"
	}
	return policy.value
}

// threadsTrait finds the trait that stands for a thread policy in a pinned guest.
func (s *source) threadsTrait() (first setting) {
	for key := range s.flavor.ExtraSpecs {
		if inScope(key, "trait", threadsTrait) && (!first.set() || key < first.key) {
			first = s.extraSpec(key)
		}
	}
	if image := s.property("trait:" + threadsTrait); image.value == "required" {
		return first.or(image)
	}
	return first
}

// realtimeCPUs is nil unless the flavor is real-time.
func (s *source) realtimeCPUs(pinned bool, emulator setting) mask {
	realtime := s.extraSpec("hw:cpu_realtime")
	if !realtime.yes() {
		return nil
	}
	if !pinned {
		s.fail(needsPinning, realtime)
	}
	chosen := s.allVCPUs()
	flavor, image := s.both("cpu_realtime_mask")
	if given := image.or(flavor); given.set() {
		chosen = s.vcpus(given)
		if chosen == nil {
			s.fail("%v must name at least one vCPU", given)
		}
	}
	if chosen.count() == s.flavor.VCPUs && !emulator.set() {
		s.fail("%v needs hw:emulator_threads_policy, or a hw:cpu_realtime_mask that leaves out a vCPU", realtime)
	}
	return chosen
}

func (s *source) dedicatedCPUs(policy string, realtime mask) mask {
	given := s.extraSpec("hw:cpu_dedicated_mask")
	switch {
	case given.set() && policy != "mixed":
		s.fail("%v needs hw:cpu_policy to be mixed", given)
	case given.set() && realtime != nil:
		s.conflict(given, s.extraSpec("hw:cpu_realtime"))
	case given.set():
		dedicated := s.vcpus(given)
		if n := dedicated.count(); n == 0 || n == s.flavor.VCPUs {
			s.fail("%v must name some of the flavor's %d vcpus, but not all", given, s.flavor.VCPUs)
		}
		return dedicated
	case policy == "dedicated":
		return s.allVCPUs()
	case policy == "mixed" && realtime == nil:
		flavor, image := s.both("cpu_policy")
		s.fail("%v needs hw:cpu_dedicated_mask or hw:cpu_realtime", flavor.or(image))
	}
	return realtime
}
