package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

func TestReportsAndHeartbeatsMakeTheFleet(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		p.call("hosts", `{}`).is(`{"hosts": []}`)
		p.report("a.example.org", `{"host": "a.example.org", "vcpus": 8, "memory_mb": 4096, "local_gb": 100,
			"vcpus_used": 2, "memory_mb_used": 512, "local_gb_used": 10, "instances": ["x", "y"]}`)
		p.call("hosts", `{}`).is(`{"hosts": [{"host": "a.example.org", "node": "a.example.org", "up": false, "disabled": false,
			"vcpus": 8, "vcpus_used": 2, "memory_mb": 4096, "memory_mb_used": 512, "local_gb": 100, "local_gb_used": 10,
			"num_instances": 2, "pending_claims": 0}]}`)
		p.schedule(`"dry_run": true`).fails("NoValidHost", "ComputeFilter")

		p.must(p.conn.Publish("nova.compute.heartbeat.a.example.org", nil))
		p.await("hosts", `{"hosts": [{"up": true}]}`)
		p.must(p.conn.Publish("nova.compute.state.a.example.org", p.encode(`{"host": "a.example.org", "vcpus": 4, "memory_mb": 1}`)))
		p.await("hosts", `{"hosts": [{"up": true, "vcpus": 4, "local_gb": 0, "num_instances": 0}]}`)
	})
}

func TestAnOlderReportIsIgnored(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		p.join("a", 2, `"updated_at": "2020-01-02T00:00:00Z"`)
		p.join("a", 1, `"updated_at": "2020-01-01T00:00:00Z"`)
		p.call("hosts", `{}`).is(`{"hosts": [{"memory_mb": 2048}]}`)
	})
}

func TestSelectionsAndRefusalsAreExplained(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		p.join("a", 4)
		p.join("b", 2)
		p.schedule(`"request_id": "r1", "instance_uuids": ["vm1"], "dry_run": true, "explain": true`).is(`{"request_id": "r1",
			"selections": [{"instance_uuid": "vm1", "host": "a", "node": "a", "weight": 2, "alternates": [{"host": "b", "node": "b"}]}],
			"explanation": {"ranking": [{"host": "a", "weighers": {"RAMWeigher": 1}}, {"host": "b", "weighers": {"RAMWeigher": 0.5}}]}}`)
		p.call("select_destinations", `{"request_id": "r2", "flavor": {"vcpus": 1, "memory_mb": 8192},
			"filters": ["ComputeFilter", "RamFilter"], "explain": true}`).fails("NoValidHost", "RamFilter").is(`{"request_id": "r2",
			"error": {"filters": [{"name": "ComputeFilter", "start": 2, "end": 2}, {"name": "RamFilter", "start": 2, "end": 0}]},
			"explanation": {"rejected": [{"filter": "RamFilter"}, {"filter": "RamFilter"}]}}`)
		p.schedule(`"num_instances": 7`).fails("NoValidHost", "RamFilter")
		p.call("claims", `{}`).is(`{"claims": []}`)
		p.schedule(`"num_instances": 6`).is(`{"selections": [{"host": "a"}, {}, {}, {}, {}, {}]}`)
		p.call("hosts", `{}`).is(`{"hosts": [{"pending_claims": 4}, {"pending_claims": 2}]}`)
	})
}

func TestAggregatesAreReplacedWholeAndDeleted(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		p.join("a", 4)
		p.join("b", 2)
		const inEast, done = `"availability_zone": "east", "dry_run": true`, `{"error": null}`
		const east = `{"aggregates": [{"name": "g", "hosts": ["b"], "metadata": {"availability_zone": "east"}}]}`
		p.call("update_aggregates", east).is(done)
		p.call("aggregates", `{}`).is(east)
		p.schedule(inEast).is(`{"selections": [{"host": "b"}]}`)

		p.call("update_aggregates", `{"aggregates": [{"name": "g", "hosts": ["a"]}]}`).is(done)
		p.call("aggregates", `{}`).is(`{"aggregates": [{"hosts": ["a"], "metadata": {"availability_zone": null}}]}`)
		p.schedule(inEast).fails("NoValidHost", "AvailabilityZoneFilter")

		p.call("delete_aggregate", `{"name": "g"}`).is(done)
		p.call("aggregates", `{}`).is(`{"aggregates": []}`)
	})
}

func TestAServiceKeepsWhatAnUpdateLeavesOut(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		p.join("a", 4)
		p.call("update_service", `{"host": "a", "disabled": true, "disabled_reason": "fan"}`).is(`{"error": null}`)
		p.call("update_service", `{"host": "a", "forced_down": true}`)
		p.call("hosts", `{}`).is(`{"hosts": [{"up": false, "disabled": true, "disabled_reason": "fan"}]}`)
		p.call("update_service", `{"host": "a", "disabled": false}`)
		p.schedule(`"dry_run": true`).fails("NoValidHost", "ComputeFilter")
		p.call("update_service", `{"host": "a", "forced_down": false}`)
		p.schedule(`"dry_run": true`).is(`{"selections": [{"host": "a"}]}`)
	})
}

func TestDeletingANodeDropsItsClaims(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		for _, node := range []string{"n1", "n2", "n3"} {
			p.join("a", 1, `"node": "`+node+`"`)
		}
		p.schedule(`"instance_uuids": ["vm1", "vm2"]`).is(`{"selections": [{"node": "n1"}, {"node": "n2"}]}`)
		p.call("delete_node", `{"host": "a", "node": "n1"}`).is(`{"error": null}`)
		p.call("hosts", `{}`).is(`{"hosts": [{"node": "n2"}, {"node": "n3"}]}`)
		p.call("claims", `{}`).is(`{"claims": [{"instance_uuid": "vm2"}]}`)
		p.call("delete_node", `{"host": "a"}`)
		p.call("hosts", `{}`).is(`{"hosts": []}`)
		p.call("claims", `{}`).is(`{"claims": []}`)
	})
}

// column pages through a listing, and returns one field of every row.
func (p peer) column(listing, field string, limit int) (values []string) {
	p.Helper()
	for after := json.RawMessage("null"); after != nil; {
		var page map[string]json.RawMessage
		var rows []map[string]any
		p.call(listing, `{"limit": %d, "after": %s}`, limit, after).into(&page)
		p.must(json.Unmarshal(page[listing], &rows))
		if len(rows) > limit || len(rows) == 0 && page["next"] != nil {
			p.Fatalf("a page of %s has %d rows, with a limit of %d", listing, len(rows), limit)
		}
		for _, row := range rows {
			values = append(values, fmt.Sprint(row[field]))
		}
		after = page["next"]
	}
	return values
}

func TestPagesHoldEveryRowOnce(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		names := []string{"a", "a.b", "b", "c", "d", "é"}
		for i, name := range slices.Backward(names) {
			p.join([]string{"first", "second"}[i/4], 1, `"node": "`+name+`"`)
		}
		for _, name := range names {
			p.schedule(`"instance_uuids": "` + name + `", "force_nodes": "` + name + `"`).is(`{"error": null}`)
			p.call("update_aggregates", `{"aggregates": [{"name": %q}]}`, name).is(`{"error": null}`)
		}
		for listing, field := range map[string]string{"hosts": "node", "claims": "instance_uuid", "aggregates": "name"} {
			for _, limit := range []int{1, 3, 4, 100} {
				if got := p.column(listing, field, limit); !slices.Equal(got, names) {
					p.Errorf("%s in pages of %d: got %q", listing, limit, got)
				}
			}
		}
		p.call("hosts", `{"host": "second"}`).is(`{"hosts": [{"node": "d"}, {"node": "é"}]}`)
		p.call("claims", `{"host": "second"}`).is(`{"claims": [{"instance_uuid": "d"}, {"instance_uuid": "é"}]}`)
		p.call("hosts", `{"host": "unknown"}`).is(`{"hosts": []}`)
	})
}

func TestTwoPrefixesShareAServerAndNothingElse(t *testing.T) {
	t.Parallel()
	first := harness.Serve(t)
	harness.Join(t, first.URL, "--subject-prefix", "cloud.east")
	nova, east := dial(t, first.URL), dial(t, first.URL)
	east.prefix = "cloud.east"
	nova.join("a", 1)
	east.join("b", 1)
	nova.schedule(`"request_id": "r", "instance_uuids": "vm1"`).is(`{"selections": [{"host": "a"}]}`)
	east.schedule(`"request_id": "r", "instance_uuids": "vm2"`).is(`{"selections": [{"host": "b"}]}`)
	nova.call("claims", `{}`).is(`{"claims": [{"instance_uuid": "vm1"}]}`)
	east.call("hosts", `{}`).is(`{"hosts": [{"host": "b", "pending_claims": 1}]}`)
}
