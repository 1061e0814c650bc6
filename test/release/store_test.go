package release

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/test/harness"
)

// store is a data folder that a release has written, with the server that has it open.
type store struct {
	*testing.T
	release *harness.Version
	server  *harness.Process
	client  *client.Client
	// told holds the release's answer to each request.
	told map[string][]messages.Selection
}

func member(id string) messages.Request {
	return messages.Request{
		RequestID: "for-" + id, InstanceUUIDs: []string{id}, ProjectID: "shop", Flavor: messages.Flavor{Name: "small", VCPUs: 1, MemoryMB: 1024},
		InstanceGroup: &messages.InstanceGroup{UUID: "db", Policy: messages.AntiAffinity},
	}
}

func node(host string, instances ...string) messages.NodeReport {
	return messages.NodeReport{Host: host, VCPUs: 8, MemoryMB: 8192, MemoryMBUsed: 1024 * int64(len(instances)), Instances: instances}
}

// writtenBy has db1 running in a snapshot, and db2 pending in the journal after it.
func writtenBy(t *testing.T, release *harness.Version) *store {
	server := release.Serve(t, "--set", "novasched.snapshot_records=20", "--set", "novasched.replay_window=0", "--set", "DEFAULT.service_down_time=3600")
	s := &store{T: t, release: release, server: server, client: client.New(harness.Connect(t, server.URL)), told: map[string][]messages.Selection{}}
	for _, host := range []string{"a", "b", "c"} {
		check(t, s.client.Report(t.Context(), node(host)))
		check(t, s.client.Heartbeat(t.Context(), host))
	}
	check(t, s.client.UpdateService(t.Context(), messages.UpdateService{Host: "c", Disabled: new(true), DisabledReason: new("repair")}))
	check(t, s.client.UpdateAggregates(t.Context(), messages.Aggregate{Name: "east", Hosts: []string{"a", "b"}, Metadata: map[string]string{"availability_zone": "east"}}))
	s.told["db1"] = s.schedule(member("db1"))
	harness.Eventually(t, "the release has saved snapshots", func() bool {
		check(t, s.client.Report(t.Context(), node(s.told["db1"][0].Host, "db1")))
		return strings.Count(server.Log(), "saved a snapshot") >= 3
	})
	s.told["db2"] = s.schedule(member("db2"))
	return s
}

func (s *store) schedule(request messages.Request) []messages.Selection {
	reply, err := s.client.Schedule(s.Context(), request)
	check(s, err)
	return reply.Selections
}

// run returns the standard output of a command that must succeed.
func (s *store) run(v *harness.Version, args ...string) string {
	s.Helper()
	r := v.Run(s, append(args, "--nats", s.server.URL)...)
	if r.Code != 0 {
		s.Fatalf("%s novasched %q gave %+v", v.Name, args, r)
	}
	return r.Stdout
}

// listings are what the release's own commands see.
func (s *store) listings() string {
	return s.run(s.release, "hosts", "--format", "json") + s.run(harness.Released, "aggregate", "list", "--format", "json")
}

func (s *store) checkWhole(when, listings string) {
	if got := s.listings(); got != listings {
		s.Errorf("%s, the release's commands list\n%s\nand not\n%s", when, got, listings)
	}
	for id, told := range s.told {
		if again := s.schedule(member(id)); asJSON(again) != asJSON(told) {
			s.Errorf("%s, a repeat for %s gets %v, and not %v", when, id, again, told)
		}
	}
}

// instances returns a line for each row that the command prints.
func (s *store) instances() (lines []string) {
	var reply messages.InstancesReply
	check(s, json.Unmarshal([]byte(s.run(harness.Current, "instances", "--format", "json")), &reply))
	for _, row := range reply.Instances {
		lines = append(lines, fmt.Sprintf("%s on %s, pending %v, named %q", row.InstanceUUID, row.Host, row.Pending, row.Name))
	}
	return lines
}

func TestAStoreOfEachReleaseIsUpgradedAtTheStart(t *testing.T) {
	for _, release := range []*harness.Version{harness.FirstRelease, harness.Released} {
		t.Run(release.Name, func(t *testing.T) { writtenBy(t, release).upgradeAndUse() })
	}
}

func (s *store) upgradeAndUse() {
	listings := s.listings()
	s.server.Kill()
	s.server.Use(harness.Current)
	s.server.Restart()
	for _, command := range []string{"status", "upgrade"} {
		if status := s.run(harness.Current, "journal", command); !strings.Contains(status, fmt.Sprint("is in format ", state.NewestFormat)) {
			s.Errorf("journal %s printed\n%s", command, status)
		}
	}
	_, err := s.client.DescribeInstances(s.Context(), messages.InstanceDescription{InstanceUUID: "db1", Name: "primary", Flavor: member("db1").Flavor})
	check(s, err)
	want := []string{
		fmt.Sprintf(`db1 on %s, pending false, named "primary"`, s.told["db1"][0].Host),
		fmt.Sprintf(`db2 on %s, pending true, named ""`, s.told["db2"][0].Host),
	}
	for _, when := range []string{"after the upgrade", "after a further restart"} {
		s.checkWhole(when, listings)
		if got := s.instances(); !slices.Equal(got, want) {
			s.Errorf("%s, the instances are %q, and not %q", when, got, want)
		}
		if _, err := s.client.Schedule(s.Context(), member("db3")); !errors.Is(err, client.ErrNoValidHost) {
			s.Errorf("%s, a third member for two hosts gets %v", when, err)
		}
		s.server.Restart()
	}
	s.run(harness.Current, "schedule", "--id", "web", "--vcpus", "1", "--ram", "1G")
}
