package cmd_test

import (
	"reflect"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/admin"
)

// row returns the one row of an instance.
func (d deployment) row(id string) messages.InstanceRow {
	d.t.Helper()
	rows, err := admin.Collect(d.Instances(d.t.Context(), messages.InstancesQuery{InstanceUUID: id}))
	if err != nil || len(rows) != 1 {
		d.t.Fatalf("%s has the rows %+v, %v", id, rows, err)
	}
	return rows[0]
}

func TestDescribeAdoptsAnInstanceThatANodeLists(t *testing.T) {
	d := deploy(t, "a", "b")
	d.runs("a", "x", "y")
	d.expect("describe x", 0, "x a running unknown")
	d.expect("describe x --zone east", 2, "give its size")
	d.expect("describe nobody --vcpus 1 --ram 1G", 1, `the id or the name "nobody"`)
	d.expect("describe x --vcpus 2 --ram 4G --state asleep", 2, "state")
	d.expect("describe x --vcpus 2 --ram 4G --policy affinity", 2, "name one with --group")
	d.expect("describe x --name db --vcpus 2 --ram 4G --group db --policy anti-affinity --state stopped", 0, "x db a stopped 2 4096 db anti-affinity")
	d.expect("instances db", 0, "x db a stopped")
	d.expect(small+"--dry-run --group db --policy anti-affinity --ignore-host b", 1, "ServerGroupAntiAffinityFilter")
	d.expect("describe y --name db --vcpus 1 --ram 1G", 0)
	d.expect("describe db --zone east", 1, "is the name of 2 instances", "x, y")
}

func TestCorrectingOneFieldOfADescriptionKeepsTheOthers(t *testing.T) {
	d := deploy(t, "a")
	d.runs("a", "x")
	for flags, change := range map[string]func(*messages.InstanceRow){
		"--ram 8G":                 func(r *messages.InstanceRow) { r.Flavor.MemoryMB = 8192 },
		"--disk 0":                 func(r *messages.InstanceRow) { r.Flavor.RootGB = 0 },
		"--zone=":                  func(r *messages.InstanceRow) { r.AvailabilityZone = "" },
		"--name other":             func(r *messages.InstanceRow) { r.Name = "other" },
		"--state paused":           func(r *messages.InstanceRow) { r.State = messages.StatePaused },
		"--movable":                func(r *messages.InstanceRow) { r.Movable = true },
		"--boot-from-volume=false": func(r *messages.InstanceRow) { r.IsBFV = false },
		"--extra-spec c=3":         func(r *messages.InstanceRow) { r.Flavor.ExtraSpecs["c"] = "3" },
		"--drop-extra-spec a":      func(r *messages.InstanceRow) { delete(r.Flavor.ExtraSpecs, "a") },
		"--drop-hint same_host":    func(r *messages.InstanceRow) { r.SchedulerHints = nil },
		"--image other":            func(r *messages.InstanceRow) { r.Image.ID = "other" },
		"--max-per-host 3":         func(r *messages.InstanceRow) { r.InstanceGroup.Rules.MaxServerPerHost = 3 },
		"--leave-group":            func(r *messages.InstanceRow) { r.InstanceGroup = nil },
		"--group web --policy affinity": func(r *messages.InstanceRow) {
			r.InstanceGroup = &messages.InstanceGroup{UUID: "web", Policy: messages.Affinity}
		},
	} {
		_, err := d.DescribeInstances(t.Context(), messages.InstanceDescription{
			InstanceUUID: "x", Name: "db", State: messages.StateStopped, Movable: new(false), ProjectID: "p", AvailabilityZone: "east", IsBFV: true,
			Flavor:             messages.Flavor{Name: "m1", VCPUs: 2, MemoryMB: 4096, RootGB: 20, SwapMB: 512, ExtraSpecs: map[string]string{"a": "1", "b": "2"}},
			Image:              &messages.Image{ID: "debian", Properties: map[string]string{"hw_architecture": "x86_64"}},
			InstanceGroup:      &messages.InstanceGroup{UUID: "db", Policy: messages.AntiAffinity, Rules: &messages.GroupRules{MaxServerPerHost: 2}},
			SchedulerHints:     map[string][]string{"same_host": {"y"}},
			PCIRequests:        []messages.PCIRequest{{Count: 1, Spec: []messages.PCISpec{{VendorID: "8086"}}}},
			RequestedResources: []messages.RequestGroup{{Resources: map[string]int64{"VGPU": 1}}},
		})
		check(t, err)
		want := d.row("x")
		change(&want)
		d.expect("describe x "+flags, 0)
		if got := d.row("x"); !reflect.DeepEqual(got, want) || len(got.PCIRequests) != 1 || len(got.RequestedResources) != 1 {
			t.Errorf("%s gave %+v, not %+v", flags, got, want)
		}
	}
	d.expect("describe x --drop-extra-spec bb", 1, `the nearest is "b"`)
}

func TestAnInstanceIsNotDescribedDuringItsResize(t *testing.T) {
	d := deploy(t, "a")
	d.expect(small+"--id x", 0)
	d.runs("a", "x")
	d.expect("schedule --id x --ram 8G --resize", 0)
	d.expect("describe x --zone east", 1, "is changing its flavor")
	d.expect("release x", 0)
	d.expect("describe x", 0, "running 2 4096", "!east")
}

func TestAMoveNeedsNoSizeAndKeepsTheZone(t *testing.T) {
	d := deploy(t, "a", "b", "c")
	d.expect("aggregate set east --zone east --host a,c", 0)
	d.runs("a", "x")
	d.runs("c", "other", "another") // c is the fuller, so only the zone sends the instance there
	d.expect("describe x --vcpus 2 --ram 4G --disk 30 --zone east", 0)
	d.expect("schedule --id x --ignore-host a", 0, "x c")
	d.expect("claims", 0, "DISK_GB=30 MEMORY_MB=4096 VCPU=2")
	d.expect("schedule --id new", 2)
	d.expect("schedule --zone east", 2, "give the instance's size")
	d.expect("schedule --id none --vcpus 0 --ram 512", 0)
}
