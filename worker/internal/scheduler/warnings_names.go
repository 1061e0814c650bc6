package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
)

// warnOfHosts tells of names in the request that match no host or node. Those of ignore_hosts and force_hosts match in any case.
func (a *attempt) warnOfHosts() {
	r := a.prepared.Spec.Request
	for i, list := range [...][]string{r.IgnoreHosts, r.ForceHosts} {
		for _, host := range list {
			if len(a.fleet.NodesOf(host)) == 0 && a.names.ofNodes(a.fleet).hosts[strings.ToLower(host)] == "" {
				a.warnf("%s: %q is no host", [...]string{"ignore_hosts", "force_hosts"}[i], host)
			}
		}
	}
	for _, node := range r.ForceNodes {
		a.warnOfNode("force_nodes", node)
	}
}

func (a *attempt) warnOfNode(field, node string) {
	like := a.names.ofNodes(a.fleet).nodeNames[strings.ToLower(node)]
	if like != node && !slices.ContainsFunc(a.reply.Selections, func(s messages.Selection) bool { return s.Node == node }) {
		a.warnf("%s: %q is no node%s", field, node, butIs(like))
	}
}

func butIs(name string) string {
	if name == "" {
		return ""
	}
	return fmt.Sprintf(", but %q is; names must match in case", name)
}

// warnOfPlaces follows a refusal. It tells of a destination, a zone or a key for failure domains that the fleet does not have.
func (a *attempt) warnOfPlaces() {
	r, known := a.prepared.Spec, a.names.ofAggregates(a.fleet)
	if to := r.RequestedDestination; to != nil {
		if to.Host != "" && len(a.fleet.NodesOf(to.Host)) == 0 {
			a.warnf("requested_destination.host: %q is no host%s", to.Host, butIs(a.names.ofNodes(a.fleet).hosts[strings.ToLower(to.Host)]))
		}
		if to.Node != "" && a.fleet.Node(to.Host, to.Node) == nil {
			a.warnOfNode("requested_destination.node", to.Node)
		}
	}
	if zone := r.AvailabilityZone; zone != "" && zone != a.defaultZone {
		zones := []string{a.defaultZone}
		for _, text := range known.values["availability_zone"] {
			for name := range strings.SplitSeq(text, ",") {
				zones = append(zones, strings.TrimSpace(name))
			}
		}
		if !slices.Contains(zones, zone) {
			a.warnf("availability_zone: %q is no zone; did you mean %q?", zone, nearest(zone, zones))
		}
	}
	if r.Group != nil && r.Group.SpreadBy() != "" && known.values[r.Group.SpreadBy()] == nil {
		text := fmt.Sprintf("instance_group.rules.spread_by: no aggregate has the key %q", r.Group.SpreadBy())
		switch keys := known.keys(); {
		case r.Group.SpreadBy() == "availability_zone":
			text += "; the default zone is no failure domain"
		case r.Group.SpreadBy() == "zone":
			text += `; did you mean "availability_zone"?`
		case len(keys) > 0:
			text += fmt.Sprintf("; did you mean %q?", nearest(r.Group.SpreadBy(), keys))
		}
		a.warnf("%s", text)
	}
}

// nearest is messages.Nearest among a bounded number of names, since a fleet may have very many.
func nearest(name string, known []string) string {
	const most = 256
	if at := slices.IndexFunc(known, func(other string) bool { return strings.EqualFold(name, other) }); at >= 0 {
		return known[at]
	}
	known = slices.DeleteFunc(known, func(other string) bool { return len(other) > messages.MaxNameBytes })
	return messages.Nearest(name, known[:min(len(known), most)])
}
