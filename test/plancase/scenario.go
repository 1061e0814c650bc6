package plancase

import (
	"bytes"
	"encoding/json"
	"strings"
)

type object = map[string]any

// Scenario writes the fleet as it is now.
func (c *Case) Scenario() string {
	var text bytes.Buffer
	out := json.NewEncoder(&text)
	line := func(subject string, data object) {
		// Maps of numbers and text always encode.
		_ = out.Encode(object{"time": "2026-01-01T00:00:00Z", "subject": "nova." + subject, "data": data})
	}
	inZone := map[string][]string{}
	for _, h := range c.Hosts {
		ids := []string{}
		descriptions := []object{}
		traits := []string{}
		for _, vm := range h.Instances {
			ids, descriptions = append(ids, vm.ID), append(descriptions, vm.description())
		}
		if h.Cores >= traitCores {
			traits = append(traits, trait)
		}
		line("compute.state."+h.Name, object{
			"host": h.Name, "vcpus": h.Cores, "memory_mb": h.MemoryMB, "cpu_allocation_ratio": CPURatio,
			"vcpus_used": h.VCPUsUsed, "memory_mb_used": h.MemoryMBUsed, "traits": traits, "instances": ids,
		})
		line("compute.heartbeat."+h.Name, object{})
		if len(ids) > 0 {
			line("scheduler.describe_instances", object{"instances": descriptions})
		}
		inZone[h.zone] = append(inZone[h.zone], h.Name)
	}
	for _, zone := range zones {
		line("scheduler.update_aggregates", object{"aggregates": []object{{"name": zone, "hosts": inZone[zone], "metadata": object{"availability_zone": zone}}}})
	}
	line("scheduler.update_aggregates", object{"aggregates": []object{{"name": "rack", "hosts": c.Draining()}}})
	return text.String()
}

// Draining lists the hosts of the aggregate "rack".
func (c *Case) Draining() []string {
	hosts := []string{}
	for _, h := range c.Hosts {
		if h.draining {
			hosts = append(hosts, h.Name)
		}
	}
	return hosts
}

func (vm *Instance) description() object {
	flavor := object{"vcpus": vm.VCPUs, "memory_mb": vm.MemoryMB}
	d := object{"instance_uuid": vm.ID, "movable": vm.movable, "flavor": flavor}
	if vm.zone != "" {
		d["availability_zone"] = vm.zone
	}
	if vm.trait {
		flavor["extra_specs"] = object{"trait:" + trait: "required"}
	}
	if strings.HasPrefix(vm.group, "apart") {
		d["instance_group"] = object{"uuid": vm.group, "policy": "anti-affinity"}
	} else if vm.group != "" {
		d["instance_group"] = object{"uuid": vm.group, "policy": "affinity"}
	}
	if strings.HasPrefix(vm.group, "zones") {
		d["instance_group"] = object{"uuid": vm.group, "policy": "anti-affinity", "rules": object{"spread_by": "availability_zone"}}
	}
	return d
}
