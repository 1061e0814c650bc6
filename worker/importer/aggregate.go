package importer

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

const (
	zoneKey = "availability_zone"
	// zonePrefix begins the name of an aggregate that is made only to give hosts their zone.
	zonePrefix = "zone:"
	// defaultZone is what Nova shows for a host that no aggregate gives a zone.
	defaultZone = "nova"
)

func (in *Inventory) addAggregate(r *sheet.Row) {
	if !r.Has("hosts") {
		r.Err = fmt.Errorf("%s: the aggregate does not list its hosts; export with: openstack aggregate list --long -f json", r.Place)
		return
	}
	aggregate := &messages.Aggregate{Name: r.Name("name"), Hosts: r.List("hosts"), Metadata: r.Properties("metadata", "properties")}
	// The client moves the zone out of the properties.
	if zone := r.Text("availabilityzone"); zone != "" {
		aggregate.Metadata[zoneKey] = zone
	}
	in.aggregates[aggregate.Name] = aggregate
}

// joinAggregates follows joinServices, which settles each host's zone.
func (in *Inventory) joinAggregates(fleet *Fleet) error {
	hasNode := map[string]bool{}
	for _, n := range in.nodes {
		hasNode[n.text("host")] = true
		for _, name := range n.list("aggregates") {
			if in.aggregates[name] == nil {
				in.notes.add("aggregates that only hosts name, so that they have no metadata", name)
			}
			in.enrol(name, n.text("host"))
		}
		for key, value := range n.members("aggregate") {
			in.enrol(key+":"+value, n.text("host")).Metadata[key] = value
		}
	}
	in.addZones()
	for _, name := range sortedKeys(in.aggregates) {
		aggregate := *in.aggregates[name]
		aggregate.Hosts = append([]string{}, sortedSet(aggregate.Hosts)...)
		if err := checkMessage(messages.UpdateAggregates{Aggregates: []messages.Aggregate{aggregate}}); err != nil {
			return fmt.Errorf("the aggregate %q: %s", name, cause(err))
		}
		for _, host := range aggregate.Hosts {
			if !hasNode[host] && len(hasNode) > 0 {
				in.notes.add("hosts of aggregates that match no hypervisor's service host", host)
			}
		}
		fleet.Aggregates = append(fleet.Aggregates, aggregate)
	}
	return nil
}

// addZones makes an aggregate for each zone that hosts are in by their own word alone.
func (in *Inventory) addZones() {
	zoned := map[string]bool{}
	for _, aggregate := range in.aggregates {
		for _, host := range aggregate.Hosts {
			zoned[host] = zoned[host] || aggregate.Metadata[zoneKey] != ""
		}
	}
	for host, service := range in.services {
		if zone := service.text(zoneKey); !zoned[host] && !slices.Contains([]string{"", defaultZone}, zone) {
			in.enrol(zonePrefix+zone, host).Metadata[zoneKey] = zone
		}
	}
}

func (in *Inventory) enrol(name, host string) *messages.Aggregate {
	if in.aggregates[name] == nil {
		in.aggregates[name] = &messages.Aggregate{Name: name, Metadata: map[string]string{}}
	}
	in.aggregates[name].Hosts = append(in.aggregates[name].Hosts, host)
	return in.aggregates[name]
}
