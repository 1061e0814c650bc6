package cmd_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

type object = map[string]any

// seededFleet is a scenario with every kind of node and of request on which a page could go its own way.
type seededFleet struct {
	strings.Builder
	random *rand.Rand
	// names holds each node's name as the commands print it.
	hosts, names []string
}

func (f *seededFleet) add(subject string, data object) {
	line := object{"time": "2026-01-01T00:00:00Z", "subject": "nova." + subject}
	if data != nil {
		line["data"] = data
	}
	text, _ := json.Marshal(line)
	fmt.Fprintf(f, "%s\n", text)
}

func pick[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func newSeededFleet(seed uint64) *seededFleet {
	f := &seededFleet{random: rand.New(rand.NewPCG(seed, 27))}
	members := map[string][]string{}
	for i := range 9 + f.random.IntN(6) {
		host := fmt.Sprintf("h%02d", i)
		f.addHost(host, i)
		for _, aggregate := range []string{fmt.Sprint("availability_zone=z", i%3), fmt.Sprint("rack=r", f.random.IntN(3))} {
			members[aggregate] = append(members[aggregate], host)
		}
	}
	f.add("compute.state.garbled", object{"host": "garbled", "vcpus": "many"})
	var aggregates []object
	for pair, hosts := range members {
		key, value, _ := strings.Cut(pair, "=")
		aggregates = append(aggregates, object{"name": value, "hosts": hosts, "metadata": object{key: value}})
	}
	f.add("scheduler.update_aggregates", object{"aggregates": aggregates})
	// Two members of an anti-affinity group share host 1.
	var twins []object
	for _, id := range []string{"on-twin-a", "on-twin-b"} {
		twins = append(twins, object{
			"instance_uuid": id, "flavor": object{"vcpus": 1, "memory_mb": 512}, "instance_group": object{"uuid": "twins", "policy": "anti-affinity"},
		})
	}
	f.add("scheduler.describe_instances", object{"instances": twins})
	f.add("scheduler.reserve", object{"name": "launch", "project_id": "shop", "count": 3, "flavor": object{"vcpus": 2, "memory_mb": 1024}})
	for i := range 8 {
		f.addRequest(i)
	}
	return f
}

// addHost gives host 0 two nodes. Host 3 is down, host 4 disabled, and host 5 both.
func (f *seededFleet) addHost(host string, number int) {
	f.hosts = append(f.hosts, host)
	if number == 0 {
		f.addNode(host, "left")
		f.addNode(host, "right")
	} else {
		f.addNode(host, host)
	}
	if number != 3 && number != 5 {
		f.add("compute.heartbeat."+host, nil)
	}
	if number == 4 || number == 5 {
		f.add("scheduler.update_service", object{"host": host, "disabled": true})
	}
}

func (f *seededFleet) addNode(host, node string) {
	f.names = append(f.names, strings.TrimSuffix(host+"/"+node, "/"+host))
	var sizes []object
	for i := range f.random.IntN(4) {
		state := pick(f.random, "running", "running", "stopped", "paused", "error")
		sizes = append(sizes, object{"instance_uuid": fmt.Sprint("on-", node, "-", i), "vcpus": 2, "memory_mb": 2048, "state": state})
	}
	if host == "h01" {
		for _, id := range []string{"on-twin-a", "on-twin-b"} {
			sizes = append(sizes, object{"instance_uuid": id, "vcpus": 1, "memory_mb": 512})
		}
	}
	memory := pick(f.random, 32<<10, 256<<10, 3<<20)
	report := object{
		"host": host, "node": node, "vcpus": 16, "vcpus_used": 8 + f.random.IntN(40), "local_gb": 4000, "local_gb_used": f.random.IntN(4000),
		"memory_mb": memory, "memory_mb_used": pick(f.random, 8192, memory/2, memory-2000, memory+4096), "instance_sizes": sizes,
	}
	if f.random.IntN(3) == 0 {
		report["resources"] = object{"PCPU": object{"total": 8, "used": pick(f.random, 2, 8)}, "VGPU": object{"total": 4, "used": f.random.IntN(5)}}
	}
	f.add("compute.state."+host, report)
}

// addRequest makes request 0 one for more members of a group than its zone has hosts, and request 1 one for several that fit.
func (f *seededFleet) addRequest(number int) {
	flavor := object{"vcpus": 1, "memory_mb": pick(f.random, 512, 4096, 4096, 8<<20)}
	request := object{"request_id": fmt.Sprint("req-", number), "flavor": flavor}
	instances := 1 + f.random.IntN(2)
	switch number {
	case 0:
		instances = 7
		flavor["memory_mb"] = 512
		request["availability_zone"] = "z0"
		request["instance_group"] = object{"uuid": "g", "policy": "anti-affinity"}
	case 1:
		instances = 3
		flavor["memory_mb"] = 512
		request["instance_group"] = object{"uuid": "web", "policy": "anti-affinity"}
	case 2:
		flavor["extra_specs"] = object{"resource:VGPU": "1"}
	}
	var ids []string
	for i := range instances {
		ids = append(ids, fmt.Sprintf("vm-%d-%d", number, i))
	}
	request["instance_uuids"] = ids
	f.add("scheduler.select_destinations", request)
}
