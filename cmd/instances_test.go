package cmd_test

import (
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/test/harness"
)

// runs has a host of the deployment report instances that use 4 GB each.
func (d deployment) runs(host string, ids ...string) {
	d.t.Helper()
	report := messages.NodeReport{Host: host, VCPUs: 8, MemoryMB: 16384, LocalGB: 100, MemoryMBUsed: 4096 * int64(len(ids)), Instances: ids}
	check(d.t, d.Report(d.t.Context(), report))
}

func TestInstancesAreFoundByIDNameAndFilter(t *testing.T) {
	d := deploy(t, "a", "b", "empty")
	d.expect(small+"--id x --flavor m1 --project p --group db --policy anti-affinity --force-host a", 0)
	d.runs("b", "y", "z")
	_, err := d.DescribeInstances(t.Context(), messages.InstanceDescription{
		InstanceUUID: "y", Name: "web", Movable: new(false), Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 512},
	})
	check(t, err)
	d.expect("instances", 0, "x a pending m1 2 4096 p db anti-affinity", "y web b running, not movable 1 512", "z b running unknown",
		"3 instances (1 pending, 1 without a description)")
	d.expect("instances web", 0, "y web", "1 instance ")
	d.expect("instances y --format json", 0, `{"instances":[{"instance_uuid":"y","name":"web"`)
	d.expect("instances --host b --limit 1", 0, "y web", "and 1 more", "2 instances")
	d.expect("instances --host b/b", 0, "2 instances")
	d.expect("instances --project p", 0, "x a", "1 instance ")
	d.expect("instances --group db", 0, "x a", "1 instance ")
	d.expect("instances --host empty --format json", 0, `{"instances":[]}`)
	d.expect("instances --host emty", 1, `the nearest is "empty"`)
	d.expect("instances nobody", 1, `the id or the name "nobody"`)
}

func TestAnInstanceOnTwoHostsIsFlaggedUnlessItMoves(t *testing.T) {
	d := deploy(t, "a", "b")
	d.runs("a", "moves", "twice")
	d.runs("b", "twice")
	d.expect(small+"--id moves --force-host b", 0)
	d.expect("instances moves", 0, "moves a moving", "moves b moving here", "!DUPLICATE")
	d.expect("instances --duplicates", 0, "twice a DUPLICATE", "twice b DUPLICATE", "!moves", "may be running twice")
}

func TestAResizeInPlaceEndsAsDoneOrGivenUp(t *testing.T) {
	d := deploy(t, "a")
	d.expect(small+"--id x", 0)
	d.runs("a", "x")
	const grow = "schedule --id x --vcpus 2 --ram 14G"
	d.expect(grow, 1, "RamFilter")
	d.expect(grow+" --resize", 0, "x a")
	d.expect("instances x", 0, "resizing 2 14336")
	d.expect("release x", 0, "x released")
	d.expect("instances x", 0, "running 2 4096")
	d.expect(grow+" --resize", 0)
	d.expect("release x --resized", 0, "x released")
	d.expect("instances x", 0, "running 2 14336")
}

func TestAGroupIsSpreadOverRacks(t *testing.T) {
	d := deploy(t, "a", "b", "c", "d")
	d.expect("aggregate set r1 --host a,b --metadata rack=1", 0)
	d.expect("aggregate set r2 --host c,d --metadata rack=2", 0)
	const spread = small + "--dry-run --group db --policy anti-affinity --spread-by rack "
	d.expect(spread+"--count 2", 0)
	d.expect(spread+"--count 3", 1, "NoValidHost")
	d.expect(spread+"--count 4 --max-per-domain 2", 0)
	d.expect(spread+"--count 5 --max-per-domain 3 --max-per-host 2", 0)
	d.expect(spread+"--max-per-domain 0", 2, "at least 1")
	d.read("capacity --vcpus 1 --ram 1G --group db --policy anti-affinity --spread-by rack", 0, "room for 2 more")
}

func TestInstancesReadsAFile(t *testing.T) {
	expect(t, "instances --fleet "+harness.WriteFile(t, "fleet.jsonl", twoZones), 0, "old b running unknown")
}

func TestAUUIDIsFoundAndReleasedInEitherCase(t *testing.T) {
	d := deploy(t, "a")
	const upper, lower = "AAAAAAAA-0000-4000-8000-000000000001", "aaaaaaaa-0000-4000-8000-000000000001"
	for _, placed := range []string{upper, lower} {
		for _, typed := range []string{upper, lower} {
			d.expect(small+"--id "+placed, 0)
			d.expect("instances "+typed, 0, "a pending")
			d.expect("release "+typed, 0, typed+" released")
		}
	}
}
