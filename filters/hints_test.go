package filters

import (
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

func occupiedFleet() *state.HostStateMap {
	return newFleet(
		&report{Host: "a", Node: "a1", HostIP: "10.0.0.1", Instances: []string{"vm1", "vm2"}},
		&report{Host: "a", Node: "a2", HostIP: "10.0.1.1"},
		&report{Host: "b", HostIP: "fd00::1", Instances: []string{"vm3"}},
		&report{Host: "c"},
	)
}

func TestSameAndDifferentHost(t *testing.T) {
	run(t, "SameHostFilter", occupiedFleet(), []trial{
		{name: "an empty hint is none", request: withHint("same_host"), passing: "a1 a2 b c"},
		{name: "all nodes of the host pass", request: withHint("same_host", "vm1"), passing: "a1 a2", reason: "needs the host of vm1, which is a"},
		{name: "one instance is enough", request: withHint("same_host", "vm3", "gone"), passing: "b"},
		{name: "an unknown instance leaves no host", request: withHint("same_host", "gone"), reason: "needs the host of gone, but no host has any of them"},
	})
	run(t, "DifferentHostFilter", occupiedFleet(), []trial{
		{name: "each instance bars its host", request: withHint("different_host", "vm3", "vm2"), passing: "c", reason: "has the instance vm2 of different_host"},
		{name: "an unknown instance bars none", request: withHint("different_host", "gone"), passing: "a1 a2 b c"},
	})
}

func TestSimpleCIDRAffinity(t *testing.T) {
	near := func(ip string, cidr ...string) messages.Request {
		return messages.Request{SchedulerHints: map[string][]string{"build_near_host_ip": {ip}, "cidr": cidr}}
	}
	run(t, "SimpleCIDRAffinityFilter", occupiedFleet(), []trial{
		{name: "the default is 24 bits", request: near("10.0.0.200"), passing: "a1", reason: "needs a host_ip in 10.0.0.0/24, has 10.0.1.1"},
		{name: "cidr widens it", request: near("10.0.0.200", "/16"), passing: "a1 a2"},
		{name: "a netmask does too", request: near("10.0.0.200", "/255.255.254.0"), passing: "a1 a2"},
		{name: "the families do not mix", request: near("fd00::2", "/0"), passing: "b"},
		{name: "cidr alone asks nothing", request: withHint("cidr", "/8"), passing: "a1 a2 b c"},
		{name: "but must be well formed", request: withHint("cidr", "/x"), invalid: "scheduler_hints.cidr"},
		{name: "it needs its slash", request: near("10.0.0.1", "24"), invalid: "scheduler_hints.cidr"},
		{name: "it must fit the address", request: near("10.0.0.1", "/33"), invalid: "from /0 to /32"},
		{name: "a netmask has no holes", request: near("10.0.0.1", "/255.0.255.0"), invalid: "scheduler_hints.cidr"},
		{name: "it is one value", request: near("10.0.0.1", "/8", "/9"), invalid: "scheduler_hints.cidr: must be one value"},
		{name: "the address must be one", request: near("10.0.0"), invalid: "scheduler_hints.build_near_host_ip"},
	})
}

func TestServerGroups(t *testing.T) {
	group := func(policy messages.Policy, most int64, members ...string) messages.Request {
		rules := &messages.GroupRules{MaxServerPerHost: most}
		return messages.Request{InstanceGroup: &messages.InstanceGroup{Policy: policy, Members: members, Rules: rules}}
	}
	moving := plugin.RequestSpec{Instance: "vm1"}
	run(t, "GroupAntiAffinityFilter", occupiedFleet(), []trial{
		{name: "a member bars its host", request: group(messages.AntiAffinity, 0, "vm1"), passing: "b c", reason: "has 1 of the group's members, and max_server_per_host is 1"},
		{name: "a rule allows more", request: group(messages.AntiAffinity, 2, "vm1", "vm2", "vm3"), passing: "b c"},
		{name: "an instance may stay where it is", request: group(messages.AntiAffinity, 0, "vm1", "vm2", "vm3"), spec: moving, passing: "a1 a2 c"},
		{name: "a soft policy bars nothing", request: group(messages.SoftAntiAffinity, 0, "vm1"), passing: "a1 a2 b c"},
	})
	run(t, "GroupAffinityFilter", occupiedFleet(), []trial{
		{name: "the first member goes anywhere", request: group(messages.Affinity, 0), passing: "a1 a2 b c"},
		{name: "the next joins it", request: group(messages.Affinity, 0, "vm3"), passing: "b", reason: "has no other member of the group, which is on b"},
		{name: "a lone member may move", request: group(messages.Affinity, 0, "vm1"), spec: moving, passing: "a1 a2 b c"},
	})
	for _, f := range []Filter{serverGroupAffinityFilter, serverGroupAntiAffinityFilter} {
		for _, policy := range []messages.Policy{messages.Affinity, messages.AntiAffinity, messages.SoftAffinity} {
			c := trial{filter: f.Name, request: group(policy, 0)}
			check, _ := c.prepare(t, occupiedFleet())
			own := policy == map[string]messages.Policy{"ServerGroupAffinityFilter": "affinity", "ServerGroupAntiAffinityFilter": "anti-affinity"}[f.Name]
			if needed := f.Needed(&plugin.RequestSpec{Request: &c.request}); (needed != "") != own || check.EnforcesGroup != own {
				t.Errorf("%s with %s: needed for %q, enforces %v", f.Name, policy, needed, check.EnforcesGroup)
			}
		}
	}
}

func TestRetry(t *testing.T) {
	tried := func(nodes ...[2]string) messages.Request {
		return messages.Request{Retry: &messages.Retry{Hosts: nodes}}
	}
	run(t, "RetryFilter", occupiedFleet(), []trial{
		{name: "only the tried node is barred", request: tried([2]string{"a", "a1"}), passing: "a2 b c"},
		{name: "host and node must both match", request: tried([2]string{"aa", "1"}, [2]string{"b", "c"}), passing: "a1 a2 b c"},
	})
}
