package filters

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var simpleCIDRAffinityFilter = Filter{
	Name:  "SimpleCIDRAffinityFilter",
	Hints: []string{"build_near_host_ip", "cidr"},
	Once:  true,
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		network, err := hintedNetwork(spec)
		if !network.IsValid() {
			return Check{}, err
		}
		return Check{
			Reads: ReadsIdentity,
			Key:   network.String(),
			Passes: func(h *state.HostState) bool {
				ip, err := netip.ParseAddr(h.Report().HostIP)
				return err == nil && network.Contains(ip.WithZone(""))
			},
			Reason: func(h *state.HostState) string {
				return fmt.Sprintf("needs a host_ip in %s, has %s", network, cmp.Or(h.Report().HostIP, "none"))
			},
		}, nil
	}),
}

// hintedNetwork is not valid if the request names no address.
func hintedNetwork(spec *plugin.RequestSpec) (none netip.Prefix, err error) {
	near, err := singleHint(spec, "build_near_host_ip")
	if err != nil {
		return none, err
	}
	cidr, err := singleHint(spec, "cidr")
	if err != nil || near == "" && cidr == "" {
		return none, err
	}
	ip, err := netip.ParseAddr(cmp.Or(near, "::"))
	if err != nil {
		return none, fmt.Errorf("scheduler_hints.build_near_host_ip: must be an IP address, not %.64q", near)
	}
	network, err := ip.Prefix(prefixLength(cmp.Or(cidr, "/24")))
	if err != nil {
		return none, fmt.Errorf("scheduler_hints.cidr: must be a prefix length from /0 to /%d, not %.64q", ip.BitLen(), cidr)
	}
	if near == "" {
		return none, nil
	}
	return network, nil
}

// prefixLength reads /24 or /255.255.255.0, and returns -1 for anything else.
func prefixLength(cidr string) int {
	text, found := strings.CutPrefix(cidr, "/")
	if !found {
		return -1
	}
	if n, err := strconv.ParseUint(text, 10, 8); err == nil {
		return int(n)
	}
	mask, _ := netip.ParseAddr(text)
	if ones, bits := net.IPMask(mask.AsSlice()).Size(); bits > 0 {
		return ones
	}
	return -1
}
