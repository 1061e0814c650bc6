package importer

import (
	"fmt"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

// serviceFields are the facts of a host, which its nodes share.
var serviceFields = []string{"state", "disabled", "disabled_reason", "forced_down", "availability_zone"}

func (in *Inventory) addService(r *sheet.Row) {
	if r.Name("binary") != "nova-compute" {
		return
	}
	host := r.Name("host")
	service := readFacts(r)
	if r.Text("status") == "UNKNOWN" {
		service["state"] = false
		in.notes.add("status UNKNOWN, as when a cell does not answer, so taken as down", host)
	}
	in.services[host] = service
}

// joinServices prefers the list of services to what a hypervisor says of its own.
func (in *Inventory) joinServices(fleet *Fleet) error {
	hasNode := map[string]bool{}
	for _, n := range in.nodes {
		host := n.text("host")
		hasNode[host] = true
		if in.services[host] == nil {
			in.services[host] = facts{}
		}
		for _, name := range serviceFields {
			in.services[host].fill(facts{name: n.facts[name]})
		}
	}
	for _, host := range sortedKeys(in.services) {
		service := in.services[host]
		if hasNode[host] && service["state"] != false {
			fleet.Up = append(fleet.Up, host)
		} else if !hasNode[host] && len(hasNode) > 0 {
			in.notes.add("compute services with no hypervisor in these files", host)
		}
		if !service.has("disabled") && !service.has("forced_down") {
			continue
		}
		update := messages.UpdateService{Host: host}
		if disabled, known := service["disabled"].(bool); known {
			update.Disabled = &disabled
		}
		if reason := service.text("disabled_reason"); reason != "" && orZero(update.Disabled) {
			update.DisabledReason = &reason
		}
		if down, known := service["forced_down"].(bool); known {
			update.ForcedDown = &down
		}
		if err := checkMessage(update); err != nil {
			return fmt.Errorf("the service of %q: %s", host, cause(err))
		}
		fleet.Services = append(fleet.Services, update)
	}
	return nil
}
