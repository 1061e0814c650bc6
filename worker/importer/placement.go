package importer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
)

// standardClasses gives the fields of the classes that a report has fields for.
var standardClasses = map[string]struct{ total, ratio string }{
	"VCPU":      {"vcpus", "cpu_allocation_ratio"},
	"MEMORY_MB": {"memory_mb", "ram_allocation_ratio"},
	"DISK_GB":   {"local_gb", "disk_allocation_ratio"},
}

// addProviderNodes folds each tree of providers into its root, and makes a node of each root that is a host.
func (in *Inventory) addProviderNodes() {
	isNode := map[string]bool{}
	for _, n := range in.nodes {
		isNode[n.name()] = true
	}
	children := map[string][]*provider{}
	for _, p := range in.providers {
		if p.rootID != p.id {
			children[p.rootID] = append(children[p.rootID], p)
		}
	}
	for _, p := range in.providers {
		if p.id != "" {
			in.checkTree(p, children[p.id])
		}
	}
	in.providers = slices.DeleteFunc(in.providers, func(p *provider) bool {
		if len(p.inventories) == 0 && !isNode[p.name] {
			in.notes.add("resource providers with no inventories in these files", p.name)
		}
		if p.rootID == "" || p.rootID == p.id {
			return false
		}
		if root := in.providerByID[p.rootID]; root != nil {
			root.absorb(p)
		} else {
			in.notes.add("resource providers were left out whose root is not in these files", p.name)
		}
		return true
	})
	for _, p := range in.providers {
		switch {
		case isNode[p.name] || len(p.inventories) == 0:
		case p.has("MEMORY_MB") || p.has("VCPU") || p.isBareMetal():
			in.nodes = append(in.nodes, &node{facts: facts{"node": p.name}, path: p.path, place: p.path, fromNova: true})
		case p.has("IPV4_ADDRESS"):
			// Neutron keeps such a provider for each segment of a routed network.
		case !p.sharesStorage():
			in.notes.add("resource providers were left out that are neither hosts nor, by their traits, shared storage", p.name)
		}
	}
}

func (p *provider) has(class string) bool {
	_, found := p.inventories[class]
	return found
}

func (p *provider) isBareMetal() bool {
	return !p.has("VCPU") && !p.has("MEMORY_MB") &&
		slices.ContainsFunc(sortedKeys(p.inventories), func(class string) bool { return strings.HasPrefix(class, "CUSTOM_") })
}

// largestUnit is the most that one allocation can take of an inventory.
func largestUnit(stock messages.Inventory) int64 { return cmp.Or(stock.MaxUnit, stock.Total) }

// absorb adds a child to its root. An instance still gets each amount from one provider, which MaxUnit remembers.
func (p *provider) absorb(child *provider) {
	if p.usages == nil {
		p.inventories = map[string]messages.Inventory{}
		p.usages = map[string]int64{}
	}
	for class, more := range child.inventories {
		held := p.inventories[class]
		sum := messages.Inventory{
			Total:           held.Total + more.Total,
			Reserved:        held.Reserved + more.Reserved,
			AllocationRatio: min(cmp.Or(held.AllocationRatio, more.AllocationRatio), more.AllocationRatio),
		}
		if largest := max(largestUnit(held), largestUnit(more)); largest < sum.Total {
			sum.MaxUnit = largest
		}
		p.inventories[class] = sum
	}
	for class, used := range child.usages {
		p.usages[class] += used
	}
	p.path = cmp.Or(p.path, child.path)
	p.traits = append(p.traits, child.traits...)
	p.instances = append(p.instances, child.instances...)
}

// applyPlacement overrules Nova's figures, as Placement does when Nova schedules.
func (in *Inventory) applyPlacement() {
	byName := map[string]*provider{}
	for _, p := range in.providers {
		byName[p.name] = p
	}
	for _, n := range in.nodes {
		p := byName[n.name()]
		if p == nil {
			continue
		}
		for class := range p.inventories {
			in.applyInventory(n, p, class)
		}
		if len(p.usages) > 0 && len(p.inventories) == 0 {
			in.notes.add("usages were not used, since the inventories that say what is reserved are missing", p.name)
		}
		// These hosts really have none, which is not the same as an export that does not say.
		if p.has("PCPU") || p.isBareMetal() {
			n.fill(facts{"vcpus": int64(0), "vcpus_used": int64(0)})
		}
		if p.isBareMetal() {
			n.fill(facts{"memory_mb": int64(0), "memory_mb_used": int64(0)})
		}
		if p.traits != nil {
			n.facts["traits"] = sortedSet(append(n.list("traits"), p.traits...))
		}
		if p.instances != nil {
			n.facts["instances"] = append(n.list("instances"), p.instances...)
		}
	}
}

func (in *Inventory) applyInventory(n *node, p *provider, class string) {
	stock := p.inventories[class]
	used, usageKnown := p.usages[class]
	stock.Used = used + stock.Reserved
	fields, standard := standardClasses[class]
	if !standard {
		child(n.facts, "resources")[class] = stock
		if !usageKnown {
			in.notes.add("no usage of "+class+", so all of it looks free", p.name)
		}
		return
	}
	n.facts[fields.total], n.facts[fields.total+"_reserved"] = stock.Total, stock.Reserved
	if stock.AllocationRatio > 0 {
		n.facts[fields.ratio] = stock.AllocationRatio
	}
	if usageKnown {
		n.facts[fields.total+"_used"] = stock.Used
	}
}
