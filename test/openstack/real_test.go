//go:build openstack && real

package openstack

import (
	"fmt"
	"slices"
	"testing"
)

// TestReal needs a lab with Nova's libvirt driver, Neutron's server and PCI devices in Placement.
func TestReal(t *testing.T) {
	lab := Start(t, "--real")
	lab.Run(t, "stop", "scheduler")
	c := cloud{T: t, Lab: lab}
	c.makeZones()
	c.aggregate("qemu", "qemu-1", "qemu-2")
	networks := c.makeNetworks()
	scenarios := func(c cloud) {
		c.run("a drain moves real guests", drainsGuests)
		c.run("a routed network confines its servers", networks.routedConfines)
		c.run("a plain network does not", networks.plainDoesNot)
		c.run("a device is claimed on the guest's NUMA cell", devicesInPlacement)
	}
	c.run("novasched", func(c cloud) {
		c.bridge = c.Serve(c.T, "")
		scenarios(c)
	})
	if *withNova {
		c.run("nova-scheduler", func(c cloud) {
			c.UseNova(c.T)
			scenarios(c)
		})
	}
}

func drainsGuests(c cloud) {
	onFirst := JSON{"availability_zone": "qemu", "host": "qemu-1"}
	running, stopped := c.create(onFirst), c.create(onFirst)
	c.act(stopped, "os-stop", nil)
	c.until("the server is stopped", func() bool { return c.settle(stopped).Status == "SHUTOFF" })
	c.service("qemu-1", JSON{"status": "enabled"}, JSON{"status": "enabled"}) // the drain disables it
	c.finish(c.apply("drain", "qemu-1"), 0, "made 2 moves.")
	for _, want := range []struct {
		server            server
		status, migration string
	}{{running, "ACTIVE", "live-migration completed"}, {stopped, "SHUTOFF", "migration confirmed"}} {
		moved := c.settle(want.server)
		c.expectPlaced(moved, want.status)
		c.expect("host", moved.Host, "qemu-2")
		c.expect("migration", c.sql("SELECT CONCAT(migration_type, ' ', status) FROM nova.migrations WHERE instance_uuid = '"+moved.ID+"'"), want.migration)
	}
	var held struct{ Allocations JSON }
	c.api(Placement, "GET", "/resource_providers/"+c.providers()["qemu-1"]+"/allocations", nil, &held)
	c.expect("what qemu-1 holds", held.Allocations, JSON{})
	// Nova asks libvirt for these.
	var guest struct{ Driver, Hypervisor, State string }
	c.api(Compute, "GET", "/servers/"+running.ID+"/diagnostics", nil, &guest)
	c.expect("the guest", guest, "{libvirt qemu running}")
}

// networks holds ids. The routed network has a subnet in rack1, with node-001, and one in rack2, with the rest of the east.
type networks struct{ plain, routed, rack1, rack2 string }

// neutron makes something in Neutron, and returns its id.
func (c cloud) neutron(kind string, fields JSON) string {
	var made map[string]struct{ ID string }
	c.api(Neutron, "POST", "/v2.0/"+kind+"s", JSON{kind: fields}, &made)
	path := "/v2.0/" + kind + "s/" + made[kind].ID
	if kind != "segment" { // A segment ends with its network.
		c.Cleanup(func() { c.api(Neutron, "DELETE", path, nil) })
	}
	return made[kind].ID
}

func (c cloud) makeNetworks() (n networks) {
	n.plain = c.neutron("network", JSON{"provider:network_type": "flat", "provider:physical_network": "all"})
	c.neutron("subnet", JSON{"network_id": n.plain, "ip_version": 4, "cidr": "203.0.113.0/24"})

	n.routed = c.neutron("network", JSON{"provider:network_type": "flat", "provider:physical_network": "rack1"})
	var first struct{ Segments []struct{ ID string } }
	c.api(Neutron, "GET", "/v2.0/segments?network_id="+n.routed, nil, &first)
	second := c.neutron("segment", JSON{"network_id": n.routed, "network_type": "flat", "physical_network": "rack2"})
	n.rack1 = c.neutron("subnet", JSON{"network_id": n.routed, "segment_id": first.Segments[0].ID, "ip_version": 4, "cidr": "192.0.2.0/24"})
	n.rack2 = c.neutron("subnet", JSON{"network_id": n.routed, "segment_id": second, "ip_version": 4, "cidr": "198.51.100.0/24"})
	// The inventory is the last thing that Neutron gives Placement for a segment.
	for _, segment := range []string{first.Segments[0].ID, second} {
		c.until("Placement has the segment", func() bool {
			return c.api(Placement, "GET", "/resource_providers/"+segment+"/inventories/IPV4_ADDRESS", nil)
		})
	}
	return n
}

func (n networks) routedConfines(c cloud) {
	routed := []JSON{{"uuid": n.routed}}
	c.expect("hosts", hostsOf(c.boot(3, JSON{"networks": routed, "hints": c.group("anti-affinity")})), east)
	c.refused(1, JSON{"networks": routed, "availability_zone": "west"}, "segment")

	// A port without an address may go to either segment, and one with an address only to its own.
	port := func(fields JSON) []JSON {
		fields["network_id"] = n.routed
		return []JSON{{"port": c.neutron("port", fields)}}
	}
	c.expect("a port without an address", c.create(JSON{"networks": port(JSON{}), "host": "node-003"}).Host, "node-003")
	c.expect("a port in rack1", c.create(JSON{"networks": port(JSON{"fixed_ips": []JSON{{"subnet_id": n.rack1}}})}).Host, "node-001")
	c.refused(1, JSON{"networks": port(JSON{"fixed_ips": []JSON{{"subnet_id": n.rack2}}}), "host": "node-001"}, "segment")

	s := c.create(JSON{"networks": routed, "host": "node-002"})
	move := JSON{"host": nil, "block_migration": "auto"}
	c.expect("a move within rack2", c.act(s, "os-migrateLive", move).Host, "node-003")
	c.disable("node-002")
	c.expect("a move when only rack1 has room", c.act(s, "os-migrateLive", move).Host, "node-003")
}

func (n networks) plainDoesNot(c cloud) {
	options := JSON{"networks": []JSON{{"uuid": n.plain}}, "availability_zone": "west", "hints": c.group("anti-affinity")}
	c.expect("hosts", hostsOf(c.boot(2, options)), west)
}

// devicesInPlacement fills each cell of node-002 in turn, so that only one of Placement's two candidates will do.
func devicesInPlacement(c cloud) {
	filler := JSON{"flavorRef": c.flavorWithMemory(60000, "hw:mem_page_size=small"), "host": "node-002"}
	guest := JSON{"flavorRef": c.flavorWithMemory(8192, "hw:mem_page_size=small", "pci_passthrough:alias=lab:1", "hw:pci_numa_affinity_policy=required")}
	cellOfGuest := func() int {
		s := c.create(guest)
		defer c.remove(s)
		var topology struct {
			Nodes []struct {
				Cell int `json:"host_node"`
			}
		}
		c.api(Compute, "GET", "/servers/"+s.ID+"/topology", nil, &topology)
		cell := topology.Nodes[0].Cell
		address := fmt.Sprintf("0000:8%d:00.0", cell)
		c.expect("the allocation of the device", c.holds(s.ID)["node-002_"+address], JSON{"CUSTOM_PCI_1AF4_10F0": 1})
		c.expect("the host's choice", c.sql("SELECT address FROM nova.pci_devices WHERE instance_uuid = '"+s.ID+"'"), address)
		return cell
	}
	first := c.create(filler)
	cells := []int{cellOfGuest()}
	c.create(filler)
	c.remove(first)
	cells = append(cells, cellOfGuest())
	c.expect("cells", slices.Sorted(slices.Values(cells)), []int{0, 1})
}
