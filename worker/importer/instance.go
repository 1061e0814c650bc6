package importer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

// This file joins servers with their flavors, groups and images, into descriptions of instances.

const (
	exportServers = "openstack server list --all-projects --long -f json"
	exportFlavors = "openstack flavor list --all --long -f json"
)

// schedulingProperty matches the properties of an image that Nova passes to its scheduler.
var schedulingProperty = regexp.MustCompile(`^(hw_|img_|trait:|os_(distro|type|secure_boot)$|architecture$|hypervisor_|vm_mode$)`)

func imageProperties(fields map[string]any) (properties map[string]string) {
	for name, value := range fields {
		if text := sheet.Scalar(value); text != "" && schedulingProperty.MatchString(name) {
			if properties == nil {
				properties = map[string]string{}
			}
			properties[name] = text
		}
	}
	return properties
}

// addImage finds the properties beside the other fields, as Glance has them, or in the client's own map.
func (in *Inventory) addImage(r *sheet.Row) {
	fields := map[string]any{}
	if c := r.Find("properties"); c != nil {
		fields = r.Map(c)
	} else {
		for _, c := range r.Cells {
			fields[c.Header] = c.Value
		}
	}
	in.images[r.Name("id")] = &messages.Image{ID: r.Text("id"), DiskFormat: r.Text("diskformat"), Properties: imageProperties(fields)}
}

// addGroup leaves the members out of the group itself, since each description adds its own instance.
func (in *Inventory) addGroup(r *sheet.Row) {
	group := &messages.InstanceGroup{UUID: r.Name("id"), Policy: messages.Policy(onlyName(r.List("policy", "policies")))}
	if !r.Has("members", "memberids") {
		in.notes.add("server groups were not used that do not list their members (export with: "+
			"openstack server group list --all-projects --long -f json)", r.Text("name"))
	}
	if limit := r.Properties("rules")["max_server_per_host"]; limit != "" {
		most, err := strconv.ParseInt(limit, 10, 64)
		if err != nil {
			r.Fail(r.Find("rules"), "must have a whole number for max_server_per_host, not %s", sheet.Describe(limit))
		}
		group.Rules = &messages.GroupRules{MaxServerPerHost: most}
	}
	if err := checkMessage(messages.Request{InstanceGroup: group}); err != nil && r.Err == nil {
		r.Err = fmt.Errorf("%s: %s", r.Place, cause(err))
	}
	// Before microversion 2.64 the column is "policies", and there are no rules.
	if group.Policy == messages.AntiAffinity && r.Has("policy") && !r.Has("rules") {
		in.groupsWithoutRules[group] = r.Text("name")
	}
	for _, id := range r.List("members", "memberids") {
		if held := in.groupOf[id]; held == nil || held.Rules == nil {
			in.groupOf[id] = group
		}
	}
}

// describe adds the servers that run on the fleet's nodes. With no nodes it adds them
// all, for a deployment whose nodes report by themselves.
func (in *Inventory) describe(fleet *Fleet) {
	zones := zonesOf(fleet)
	described := map[*node]int64{}
	fleet.Instances = make([]messages.InstanceDescription, 0, len(in.servers))
	for _, id := range sortedKeys(in.servers) {
		s := in.servers[id]
		if len(in.nodes) > 0 && (s.runsOn == nil || s.runsOn.leftOut) {
			continue
		}
		flavor, err := in.flavorOf(s)
		if err != nil {
			in.notes.add("servers are not described, since "+err.Error(), cmp.Or(s.flavorName, s.flavorID, s.name, s.id))
			continue
		}
		if s.flavor == nil && flavor.ExtraSpecs == nil {
			in.notes.add("flavors without their extra specs, which moves then ignore (export with: "+exportFlavors+")", flavor.Name)
		}
		instance := messages.InstanceDescription{
			InstanceUUID: id, Flavor: *flavor, Image: in.imageOf(s), ProjectID: s.project, AvailabilityZone: in.zoneOf(s, zones),
			IsBFV: s.fromVolume, SchedulerHints: s.hints, State: s.state, InstanceGroup: in.groupOf[id],
		}
		if s.sheet != "" && flavor.RootGB > 0 && s.runsOn != nil && !s.runsOn.has("local_gb") {
			instance.IsBFV = true
			in.notes.add("the disks of VMs are taken to lie on shared storage, which plans do not count, since no file gives local_gb for their hosts", s.runsOn.name())
		}
		// Nova limits a name to 255 characters, and the scheduler to as many bytes.
		if len(s.name) <= messages.MaxNameBytes {
			instance.Name = s.name
		}
		if err := checkMessage(messages.DescribeInstances{Instances: []messages.InstanceDescription{instance}}); err != nil {
			in.notes.add("servers are not described, since "+cause(err), id)
			continue
		}
		if name, doubtful := in.groupsWithoutRules[instance.InstanceGroup]; doubtful {
			in.notes.add("anti-affinity groups are taken to allow one member on a host, since the list has no rules (`server group show` has)", name)
		}
		fleet.Instances = append(fleet.Instances, instance)
		described[s.runsOn]++
	}
	in.checkCoverage(described)
}

func (in *Inventory) flavorOf(s *server) (*messages.Flavor, error) {
	switch {
	case s.flavor != nil:
		return s.flavor, nil
	case s.sheet != "":
		return nil, errors.New("their rows lack the vCPUs or the memory")
	}
	return in.flavors.of(s.flavorID, s.flavorName)
}

// imageOf prefers the properties that a server was built with to those that its image has today.
func (in *Inventory) imageOf(s *server) *messages.Image {
	if s.image == nil || in.images[s.image.ID] == nil {
		return s.image
	}
	image := in.images[s.image.ID]
	if s.image.Properties != nil {
		return &messages.Image{ID: image.ID, DiskFormat: image.DiskFormat, Properties: s.image.Properties}
	}
	return image
}

// zonesOf gives the zone of each host that an aggregate puts in one.
func zonesOf(fleet *Fleet) map[string]string {
	zones := map[string]string{}
	for _, aggregate := range fleet.Aggregates {
		for _, host := range aggregate.Hosts {
			if zone := aggregate.Metadata[zoneKey]; zone != "" {
				zones[host] = zone
			}
		}
	}
	return zones
}

// zoneOf keeps an instance in the zone where it is, unless the export says that it asked for none.
// A zone that its own host is not known to be in would leave it nowhere to go.
func (in *Inventory) zoneOf(s *server, zones map[string]string) string {
	if s.zone == "" || s.runsOn == nil {
		return s.zone
	}
	if host := s.runsOn.text("host"); cmp.Or(zones[host], defaultZone) != s.zone {
		in.notes.add("servers are described without their zone, since no aggregate or service puts their host in it", host+" in "+s.zone)
		return ""
	}
	if !s.askedZone && len(zones) > 0 {
		in.notes.add("servers are kept to the zone that they are in, since exports before microversion 2.96 do not say which asked for one", s.zone)
	}
	return s.zone
}

// checkCoverage compares the descriptions with what each hypervisor counts or lists.
func (in *Inventory) checkCoverage(described map[*node]int64) {
	var counted, covered int64
	var short []string
	for _, n := range in.nodes {
		count := max(n.count("num_instances"), int64(len(n.list("instances"))))
		counted = counted + count
		covered = covered + described[n]
		if described[n] < count {
			short = append(short, n.name())
		}
	}
	if len(in.servers) == 0 {
		for _, path := range in.needServers {
			in.notes.add("not used without an export of servers ("+exportServers+")", path)
		}
		for _, n := range in.nodes {
			if len(n.list("instances")) > 0 {
				in.notes.add("instances are known only by their ids, so no plan can move them (add `"+exportServers+"` and the flavors)", n.name())
			}
		}
		return
	}
	advice := " (`" + exportServers + "` lists them; older clients stop at 1,000 without --limit -1)"
	if len(in.vms) > 0 {
		advice = ""
	}
	note := fmt.Sprintf("the exports describe %d of the %d instances that the hypervisors count, and no plan can move the others%s; they are on",
		covered, counted, advice)
	for _, name := range short {
		in.notes.add(note, name)
	}
}
