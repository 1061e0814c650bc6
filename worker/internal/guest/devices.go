package guest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

const aliasKey = "pci_passthrough:alias"

// readAliases joins the lines that share a name: each is another kind of device that will do.
func readAliases(lines []string) (map[string]hardware.DeviceRequest, error) {
	aliases := map[string]hardware.DeviceRequest{}
	for _, line := range lines {
		alias, err := hardware.ParseAlias(line)
		if err != nil {
			return nil, fmt.Errorf("[pci] alias %w", err)
		}
		if earlier, found := aliases[alias.Alias]; found {
			alias.Specs = append(earlier.Specs, alias.Specs...)
			if earlier.Policy != alias.Policy {
				return nil, fmt.Errorf("[pci] alias %q has two values of numa_policy: %s and %s", alias.Alias, earlier.Policy, alias.Policy)
			}
			if slices.ContainsFunc(alias.Specs, func(s hardware.DeviceSpec) bool { return s.DevType != alias.Specs[0].DevType }) {
				return nil, fmt.Errorf("[pci] alias %q must have the same device_type on each of its lines", alias.Alias)
			}
		}
		aliases[alias.Alias] = alias
	}
	return aliases, nil
}

// affinity is the policy that overrides those of the aliases, or "".
func (s *source) affinity() string {
	flavor, image := s.choice("pci_numa_affinity_policy", "required", "legacy", "socket", "preferred")
	if flavor.set() && image.set() && flavor.value != image.value {
		s.conflict(image, flavor)
	}
	return flavor.or(image).value
}

func (s *source) devices(aliases map[string]hardware.DeviceRequest, affinity string) (devices []hardware.DeviceRequest) {
	list := s.extraSpec(aliasKey)
	if !list.set() {
		return nil
	}
	for item := range strings.SplitSeq(list.value, ",") {
		name, number, _ := strings.Cut(item, ":")
		name = strings.TrimSpace(name)
		count, ok := parseCount(number)
		alias, known := aliases[name]
		switch {
		case !ok || count == 0:
			s.fail("%v must be like name:1,other:2, with counts of at least 1", list)
		case !known && len(aliases) == 0:
			s.fail("%v names %.64q, but no [pci] alias is configured", list, name)
		case !known:
			nearest := messages.Nearest(name, slices.Sorted(maps.Keys(aliases)))
			s.fail("%v names %.64q, which is no [pci] alias; did you mean %q?", list, name, nearest)
		case alias.Specs == nil:
			s.fail("%v names %q, whose [pci] alias needs a vendor_id or product_id: pools have no resource_class", list, name)
		case len(devices) == hardware.MaxAliases:
			s.fail("%v must name at most %d aliases", list, hardware.MaxAliases)
		}
		if s.err != nil {
			return nil
		}
		alias.Count, alias.Policy = count, cmp.Or(affinity, alias.Policy)
		devices = append(devices, alias)
	}
	return devices
}

// maxSpecs bounds the kinds of device that one resolved request accepts, since each is held against every pool of every node.
const maxSpecs = 64

// resolvedDevices reads a request's pci_requests. One with no policy of its own follows the flavor's or the image's.
func (s *source) resolvedDevices(resolved []messages.PCIRequest, affinity string) (devices []hardware.DeviceRequest) {
	if len(resolved) > hardware.MaxAliases {
		s.fail("pci_requests: must hold at most %d requests, not %d", hardware.MaxAliases, len(resolved))
		return nil
	}
	for i, r := range resolved {
		if len(r.Spec) > maxSpecs {
			s.fail("pci_requests[%d].spec: must hold at most %d kinds of device, not %d", i, maxSpecs, len(r.Spec))
			return nil
		}
		device := hardware.DeviceRequest{
			Alias: cmp.Or(r.AliasName, r.RequestID, fmt.Sprintf("pci_requests[%d]", i)), Count: r.Count, Policy: cmp.Or(r.NUMAPolicy, affinity, "legacy"),
		}
		for _, spec := range r.Spec {
			device.Specs = append(device.Specs, hardware.DeviceSpec(spec))
		}
		devices = append(devices, device)
	}
	return devices
}
