package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/novasched/novasched/test/harness"
)

// nomad times a Nomad server whose nodes are only registered. One job is one
// placement, for which Nomad scores about log2(nodes) candidates. The jobs exist
// before the server's queue of evaluations is let go.
func (b *bench) nomad() {
	server, api, rpc := b.startNomad()
	// The server refuses nodes until a moment after it has made its signing key.
	harness.Eventually(b, "Nomad takes a node", func() bool { return registerNomadNode(rpc, 0) == nil })
	b.each(b.natsHosts-1, func(n int) error { return registerNomadNode(rpc, n+1) })
	pause := func(paused bool) {
		b.check(api.post("/operator/scheduler/configuration", object{"SchedulerAlgorithm": "spread", "PauseEvalBroker": paused}))
	}
	get := func(path string, into any) {
		content, err := api.call(path, nil)
		b.check(errors.Join(err, json.Unmarshal(content, into)))
	}
	pause(true)
	b.each(b.pods, func(n int) error { return api.post("/jobs", nomadJob(n)) })
	first := progressOf(0, server)
	pause(false)
	b.pollPeer("Nomad has evaluated every job", func() bool {
		var pending struct{ Count int }
		get("/evaluations/count?filter=Status==pending", &pending)
		return pending.Count == 0
	})
	last := progressOf(float64(b.pods), server)
	var allocations []struct{}
	get("/allocations", &allocations)
	if len(allocations) != b.pods {
		b.Fatalf("Nomad placed %d of %d jobs", len(allocations), b.pods)
	}
	server.Kill()
	times, from := b.againstPeer(last.since(first))
	b.figure(text("one worker against Nomad, %d nodes", b.natsHosts), text("%.0f × its rate", times), from)
}

func (b *bench) startNomad() (server *harness.Process, api peerAPI, rpc string) {
	ports, advertise := object{}, object{}
	for _, name := range []string{"http", "rpc", "serf"} {
		address := harness.FreeAddress(b)
		ports[name], advertise[name] = netip.MustParseAddrPort(address).Port(), address
	}
	config := harness.WriteFile(b, "nomad.json", asJSON(object{
		"data_dir": b.TempDir(), "bind_addr": "127.0.0.1", "ports": ports, "advertise": advertise, "disable_update_check": true, "log_level": "warn",
		// This keeps Nomad away from any Consul agent on the machine.
		"consul": object{"address": harness.FreeAddress(b), "auto_advertise": false, "server_auto_join": false, "client_auto_join": false},
		"server": object{"enabled": true, "bootstrap_expect": 1, "heartbeat_grace": "1h"},
	}))
	server = harness.Launch(b, b.peerProgram("nomad", "nomad"), "agent", "-config", config)
	api = peerAPI{url: fmt.Sprint("http://", advertise["http"], "/v1")}
	b.waitForAPI(api, "/operator/scheduler/configuration")
	return server, api, fmt.Sprint(advertise["rpc"])
}

// registerNomadNode makes the call that a Nomad client makes, since the HTTP API has none for it.
func registerNomadNode(rpc string, n int) error {
	conn, err := net.Dial("tcp", rpc)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	free := freeOn(n)
	const plainRPC = 1 // the first byte of a connection says what it carries
	err = msgpack.NewEncoder(conn).EncodeMulti(plainRPC, object{"ServiceMethod": "Node.Register", "Seq": 0}, object{"Region": "global", "Node": object{
		"ID": peerWorkload.Instance(n), "SecretID": peerWorkload.Instance(1_000_000 + n), "Name": peerWorkload.Host(n),
		"Datacenter": "dc1", "NodePool": "default", "Status": "ready",
		"Attributes": object{"kernel.name": "linux", "nomad.version": "1.11.3"}, "Drivers": object{"exec": object{"Detected": true, "Healthy": true}},
		"NodeResources": object{
			"Cpu":    object{"CpuShares": 1000 * free.cpus, "TotalCpuCores": 1, "ReservableCpuCores": []int{0}},
			"Memory": object{"MemoryMB": free.mb}, "Disk": object{"DiskMB": free.gb << 10},
			"Networks": []object{{"Mode": "host", "Device": "lo", "IP": "127.0.0.1"}},
		},
	}})
	if err != nil {
		return err
	}
	var header struct{ Error string }
	err = msgpack.NewDecoder(conn).Decode(&header)
	if err == nil && header.Error != "" {
		err = fmt.Errorf("registering a node with Nomad: %s", header.Error)
	}
	return err
}

func nomadJob(n int) object {
	asked := askedBy(n)
	return object{"Job": object{"ID": fmt.Sprint("j", n), "Type": "service", "Datacenters": []string{"dc1"}, "TaskGroups": []object{{
		"Name": "g", "Count": 1, "EphemeralDisk": object{"SizeMB": asked.gb << 10}, "Update": object{"MaxParallel": 0},
		"Tasks": []object{{"Name": "t", "Driver": "exec", "Config": object{"command": "none"}, "Resources": object{"CPU": 1000 * asked.cpus, "MemoryMB": asked.mb}}},
	}}}}
}
