package plancase

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Move is a move as a plan's JSON has it.
type Move struct {
	InstanceUUID string `json:"instance_uuid"`
	From, To     struct{ Host string }
}

// MovesOf reads the moves of a plan's JSON.
func MovesOf(plan []byte) ([]Move, error) {
	var parsed struct{ Moves []Move }
	err := json.Unmarshal(plan, &parsed)
	return parsed.Moves, err
}

// CarryOut makes the moves in order, and fails at the first that breaks a rule.
func (c *Case) CarryOut(moves []Move) error {
	hosts := map[string]*Host{}
	for _, h := range c.Hosts {
		hosts[h.Name] = h
	}
	for i, m := range moves {
		vm, to := c.Instances[m.InstanceUUID], hosts[m.To.Host]
		var fault string
		switch {
		case vm == nil || to == nil:
			fault = "there is no such instance or host"
		case vm.Host.Name != m.From.Host:
			fault = "it is not on " + m.From.Host
		case vm.Host == to:
			fault = "it is there already"
		case !vm.movable:
			fault = "it is not movable"
		case to.draining:
			fault = "that host is being drained"
		case strings.HasPrefix(vm.group, "together") && vm.hasPeers():
			fault = "it would leave its affinity group"
		default:
			fault = to.objection(vm)
		}
		if fault != "" {
			return fmt.Errorf("move %d, %s to %s: %s", i+1, m.InstanceUUID, m.To.Host, fault)
		}
		to.take(vm)
	}
	return nil
}

// hasPeers says whether another member of the instance's group is on its host.
func (vm *Instance) hasPeers() bool {
	return slices.ContainsFunc(vm.Host.Instances, func(other *Instance) bool { return other != vm && other.group == vm.group })
}

// Left counts the instances on the hosts that are to be drained.
func (c *Case) Left() (instances int) {
	for _, h := range c.Hosts {
		if h.draining {
			instances += len(h.Instances)
		}
	}
	return instances
}

// InUse counts the hosts that have an instance.
func (c *Case) InUse() (hosts int) {
	for _, h := range c.Hosts {
		hosts += min(1, len(h.Instances))
	}
	return hosts
}

// FewestHosts is what the instances' volume needs on a fleet of one build. No plan uses fewer.
func (c *Case) FewestHosts() int {
	var memoryMB, vcpus float64
	for _, h := range c.Hosts {
		memoryMB, vcpus = memoryMB+float64(h.MemoryMBUsed), vcpus+float64(h.VCPUsUsed)
	}
	one := c.Hosts[0]
	return int(math.Ceil(max(memoryMB/float64(one.MemoryMB), vcpus/float64(one.Cores*CPURatio))))
}

// Imbalance is the standard deviation of RAM use plus that of vCPU use.
func (c *Case) Imbalance() float64 {
	return c.deviation(func(h *Host) float64 { return float64(h.MemoryMBUsed) / float64(h.MemoryMB) }) +
		c.deviation(func(h *Host) float64 { return float64(h.VCPUsUsed) / float64(h.Cores*CPURatio) })
}

func (c *Case) deviation(of func(*Host) float64) float64 {
	values := make([]float64, len(c.Hosts))
	for i, h := range c.Hosts {
		values[i] = of(h)
	}
	return deviation(values)
}
