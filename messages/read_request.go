package messages

import (
	"slices"
	"strings"
)

func (r *Request) read(v value) {
	var flavor value
	noIDs := false
	for key, f := range v.fields() {
		switch key {
		case "request_id":
			r.RequestID = f.name()
		case "flavor":
			flavor = f
			r.Flavor.readPart(f)
		case "instance_uuids":
			r.InstanceUUIDs = readInstanceIDs(f)
			noIDs = len(r.InstanceUUIDs) == 0
		case "num_instances":
			r.NumInstances = f.whole(1, MaxInstances)
		case "resize":
			r.Resize = f.boolean()
		case "inherit":
			r.Inherit = f.boolean()
		case "dry_run":
			r.DryRun = f.boolean()
		case "explain":
			r.Explain = f.boolean()
		default:
			r.readConstraint(key, f)
		}
	}
	if !r.Inherit {
		v.require("flavor", flavor.doc != nil)
		r.Flavor.requireSize(flavor)
	}
	r.Flavor.VCPUs = max(r.Flavor.VCPUs, 0)
	r.Flavor.MemoryMB = max(r.Flavor.MemoryMB, 0)
	switch ids := int64(len(r.InstanceUUIDs)); {
	case noIDs && r.NumInstances == 0:
		v.fail("instance_uuids must hold at least one id, or be left out")
	case ids > 0 && r.NumInstances > 0 && ids != r.NumInstances:
		v.fail("num_instances is %d, so instance_uuids must hold as many ids, not %d", r.NumInstances, ids)
	case r.Resize && ids != 1:
		v.fail("resize is for one instance, so instance_uuids must hold one id, not %d", ids)
	}
}

// readConstraint reads the fields that a request shares with a reservation.
func (r *Request) readConstraint(key string, f value) {
	switch key {
	case "image":
		r.Image = readImage(f)
	case "project_id":
		r.ProjectID = f.name()
	case "is_bfv":
		r.IsBFV = f.boolean()
	case "availability_zone":
		r.AvailabilityZone = f.name()
	case "scheduler_hints":
		r.SchedulerHints = mapOf(f, readHint)
	case "instance_group":
		r.InstanceGroup = readGroup(f)
	case "pci_requests":
		r.PCIRequests = listOf(f, readPCIRequest)
	case "requested_resources":
		r.RequestedResources = listOf(f, readRequestGroup)
	case "ignore_hosts":
		r.IgnoreHosts = f.ids()
	case "force_hosts":
		r.ForceHosts = f.ids()
	case "force_nodes":
		r.ForceNodes = f.ids()
	case "requested_destination":
		r.RequestedDestination = readDestination(f)
	case "move":
		r.Move = readMove(f)
	case "ignored":
		r.Ignored = f.strings(value.string)
	case "retry":
		r.Retry = readRetry(f)
	case "filters":
		r.Filters = new(append([]string{}, f.ids()...))
	default:
		f.unknown(key, r)
	}
}

func readInstanceIDs(v value) []string {
	ids := v.ids()
	if len(ids) > MaxInstances {
		v.fail("must hold at most %d ids, not %d", MaxInstances, len(ids))
	} else if len(ids) > 1 {
		if id, found := firstRepeat(slices.Clone(ids)); found {
			v.fail("must hold distinct ids, but %q is there twice", id)
		}
	}
	return ids
}

// absent stands for a size that a flavor has left out.
const absent = -1

func (fl *Flavor) read(v value) {
	fl.readPart(v)
	fl.requireSize(v)
}

func (fl *Flavor) requireSize(v value) {
	v.require("vcpus", fl.VCPUs != absent)
	v.require("memory_mb", fl.MemoryMB != absent)
}

// readPart reads a flavor whose vCPUs and memory may be absent.
func (fl *Flavor) readPart(v value) {
	fl.VCPUs = absent
	fl.MemoryMB = absent
	fl.RootGB = absent
	fl.EphemeralGB = absent
	size := func(into *int64, f value, otherName string) {
		n := f.count()
		if *into != absent && *into != n {
			f.fail("must agree with %s", otherName)
		}
		*into = n
	}
	for key, f := range v.fields() {
		switch key {
		case "name":
			fl.Name = f.name()
		case "vcpus":
			fl.VCPUs = f.count()
		case "memory_mb", "ram":
			size(&fl.MemoryMB, f, "its other name (memory_mb, ram)")
		case "root_gb", "disk":
			size(&fl.RootGB, f, "its other name (root_gb, disk)")
		case "ephemeral_gb", "OS-FLV-EXT-DATA:ephemeral":
			size(&fl.EphemeralGB, f, "its other name (ephemeral_gb, OS-FLV-EXT-DATA:ephemeral)")
		case "swap":
			if f.kind() != kindText || f.raw() != "" {
				fl.SwapMB = f.count()
			}
		case "extra_specs", "properties":
			fl.addExtraSpecs(f)
		}
	}
	fl.RootGB, fl.EphemeralGB = max(fl.RootGB, 0), max(fl.EphemeralGB, 0)
}

func (fl *Flavor) addExtraSpecs(v value) {
	specs := mapOf(v, value.text)
	if fl.ExtraSpecs == nil {
		fl.ExtraSpecs = specs
		return
	}
	for key, spec := range specs {
		if other, found := fl.ExtraSpecs[key]; found && other != spec {
			v.fail("must agree with its other name (extra_specs, properties)")
		}
		fl.ExtraSpecs[key] = spec
	}
}

func readImage(v value) *Image {
	image := new(Image)
	for key, f := range v.fields() {
		switch key {
		case "id":
			image.ID = f.name()
		case "disk_format":
			image.DiskFormat = f.name()
		case "properties":
			image.Properties = mapOf(f, value.text)
		}
	}
	return image
}

func readHint(v value) []string {
	switch name := (value{v.doc, v.at - 1}).raw(); {
	case name == "query" && v.kind() == kindList && !holdsOneQueryText(v), v.kind() == kindMap:
		return []string{string(v.appendJSON(nil))}
	case name == "same_host" || name == "different_host":
		return v.ids()
	case v.kind() == kindList:
		return listOf(v, value.text)
	default:
		return []string{v.text()}
	}
}

// holdsOneQueryText tells ["[...]"], a hint's list of one, from a query such as ["and"].
func holdsOneQueryText(list value) bool {
	first := value{list.doc, list.at + 1}
	return list.doc.tokens[list.at].next == list.at+2 && first.kind() == kindText &&
		strings.HasPrefix(strings.TrimSpace(first.raw()), "[")
}

func readGroup(v value) *InstanceGroup {
	group := new(InstanceGroup)
	for key, f := range v.fields() {
		switch key {
		case "uuid":
			group.UUID = f.name()
		case "policy":
			group.Policy = Policy(f.string())
			if !slices.Contains([]Policy{Affinity, AntiAffinity, SoftAffinity, SoftAntiAffinity}, group.Policy) {
				f.mustBe("affinity, anti-affinity, soft-affinity or soft-anti-affinity")
			}
		case "members":
			group.Members = f.ids()
		case "rules":
			group.Rules = readRules(f)
		default:
			f.unknown(key, group)
		}
	}
	v.require("policy", group.Policy != "")
	if group.Rules != nil && group.Rules.SpreadBy != "" && (group.Policy == Affinity || group.Policy == SoftAffinity) {
		v.fail("rules.spread_by needs the policy anti-affinity or soft-anti-affinity, not %s", group.Policy)
	}
	return group
}

func readRules(v value) *GroupRules {
	rules := new(GroupRules)
	for key, f := range v.fields() {
		switch key {
		case "max_server_per_host":
			rules.MaxServerPerHost = f.whole(1, MaxCount)
		case "spread_by":
			rules.SpreadBy = f.name()
		case "max_server_per_domain":
			rules.MaxServerPerDomain = f.whole(1, MaxCount)
		default:
			f.unknown(key, rules)
		}
	}
	if rules.MaxServerPerDomain > 0 && rules.SpreadBy == "" {
		v.fail("max_server_per_domain needs spread_by, the aggregate key whose values are the domains")
	}
	return rules
}

func readDestination(v value) *Destination {
	destination := new(Destination)
	for key, f := range v.fields() {
		switch key {
		case "host":
			destination.Host = f.name()
		case "node":
			destination.Node = f.name()
		case "cell":
			destination.Cell = f.name()
		case "allow_cross_cell_move":
			destination.AllowCrossCellMove = f.boolean()
		default:
			f.unknown(key, destination)
		}
	}
	return destination
}

func readMove(v value) *Move {
	const longestTTL = 7 * 24 * 60 * 60
	move := new(Move)
	for key, f := range v.fields() {
		switch key {
		case "from":
			move.From = f.host()
		case "ttl":
			move.TTL = f.whole(0, longestTTL)
		default:
			f.unknown(key, move)
		}
	}
	v.require("from", move.From != "")
	return move
}

func readRetry(v value) *Retry {
	retry := new(Retry)
	for key, f := range v.fields() {
		if key != "hosts" {
			f.unknown(key, retry)
		}
		retry.Hosts = listOf(f, func(v value) (pair [2]string) {
			v.tuple(pair[:], "[host, node]")
			return pair
		})
	}
	return retry
}
