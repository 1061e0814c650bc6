//go:build openstack

package openstack

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/test/harness"
)

// maintenance carries plans out with nothing but the OS_* variables, under whichever scheduler is running.
func maintenance(c cloud) {
	c.run("a drain moves running, paused and stopped servers, and names a busy one", applyDrain)
	c.run("a rolling pass empties every host while servers are booted", applyRolling)
	c.run("an evacuation waits for the fence", applyEvacuation)
}

// apply starts "novasched plan ... --apply". Every host is enabled again when the test ends.
func (c cloud) apply(args ...string) *harness.Process {
	for _, host := range slices.Concat(east, west) {
		c.Cleanup(func() { c.api(Compute, "PUT", "/os-services/"+c.serviceOf(host).ID, JSON{"status": "enabled"}) })
	}
	command := slices.Concat(c.Env, []string{"XDG_STATE_HOME=" + c.TempDir(), harness.Binary(c.T), "plan"}, args, []string{"--apply", "--yes"})
	return harness.Launch(c.T, "env", command...)
}

// finish waits for a run, which may take longer than any one step of a test, and checks its exit code and its words.
func (c cloud) finish(run *harness.Process, code int, words ...string) {
	c.Helper()
	for deadline := time.Now().Add(5 * harness.Patience); run.Running() && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	c.expect("exit code", run.Wait(), code)
	c.expectIn(run.Log(), words...)
	c.Log(run.Log())
}

type computeService struct {
	ID, Status string
	Reason     string `json:"disabled_reason"`
}

func (c cloud) serviceOf(host string) computeService {
	var found struct{ Services []computeService }
	c.api(Compute, "GET", "/os-services?binary=nova-compute&host="+host, nil, &found)
	return found.Services[0]
}

func applyDrain(c cloud) {
	servers := c.boot(4, JSON{"availability_zone": "east:node-001"})
	c.act(servers[1], "pause", nil)
	c.act(servers[2], "os-stop", nil)
	busy := c.act(servers[3], "rescue", JSON{})
	c.finish(c.apply("drain", "node-001", "--busy-timeout", "1s"), 1, "made 3 moves.", "Still disabled: node-001")
	for i, status := range []string{"ACTIVE", "PAUSED", "SHUTOFF"} {
		moved := c.settle(servers[i])
		c.expectPlaced(moved, status)
		c.expect("has left node-001", moved.Host != "node-001", true)
	}
	c.expectIn(c.serviceOf("node-001").Reason, "novasched plan drain")

	// With nova.conf it reads the databases. It moves the last server once that is no longer busy.
	run := c.apply("drain", "node-001", "--config", c.Conf)
	c.until("it waits", func() bool { return strings.Contains(run.Log(), "Waiting") || !run.Running() })
	c.api(Compute, "POST", "/servers/"+busy.ID+"/action", JSON{"unrescue": nil})
	c.finish(run, 0, "made 1 move.")
}

func applyRolling(c cloud) {
	servers := []server{c.create(JSON{"host": "node-001"}), c.create(JSON{"host": "node-901", "availability_zone": "west"})}
	// The host command waits until the test has seen that its host is empty.
	folder := c.TempDir()
	c.Setenv("FOLDER", folder)
	run := c.apply("rolling", "--host-command", `cd "$FOLDER"; mkdir "$NOVASCHED_HOST"; while [ -d "$NOVASCHED_HOST" ]; do sleep 0.1; done`)
	var maintained []string
	for range len(east) + len(west) {
		// This boot races with the disabling of the next host, so it must not be one that only that host could take.
		servers = append(servers, c.bootUnwatched())
		var waiting []os.DirEntry
		for deadline := time.Now().Add(3 * harness.Patience); len(waiting) == 0; time.Sleep(100 * time.Millisecond) {
			c.expect("the run goes on", run.Running() && time.Now().Before(deadline), true)
			waiting, _ = os.ReadDir(folder)
		}
		host := waiting[0].Name()
		var held struct{ Allocations JSON }
		c.api(Placement, "GET", "/resource_providers/"+c.providers()[host]+"/allocations", nil, &held)
		c.expect("what "+host+" holds", fmt.Sprint(held.Allocations, c.serviceOf(host).Status), "map[]disabled")
		maintained = append(maintained, host)
		c.expect("the end of the command", os.Remove(filepath.Join(folder, host)), nil)
		c.until("the host is done", func() bool { return strings.Contains(run.Log(), host+" is done") })
	}
	c.finish(run, 0)
	c.expect("hosts", slices.Sorted(slices.Values(maintained)), slices.Concat(east, west))
	for _, host := range maintained {
		c.expect(host, c.serviceOf(host).Status, "enabled")
	}
	for _, s := range servers {
		c.expectPlaced(c.settle(s), "ACTIVE")
	}
}

// bootUnwatched asks for a server in the east, and does not wait for it.
func (c cloud) bootUnwatched() server {
	var made struct{ Server server }
	fields := JSON{"name": "late", "flavorRef": "small", "imageRef": c.image("tiny"), "networks": "none", "availability_zone": "east"}
	c.api(Compute, "POST", "/servers", JSON{"server": fields}, &made)
	c.Cleanup(func() { c.remove(made.Server) })
	return made.Server
}

func applyEvacuation(c cloud) {
	s := c.create(JSON{"host": "node-002"})
	c.finish(c.apply("failures", "node-002", "--allow-disk-loss"), 1, "is not known to be off")
	c.finish(c.apply("failures", "node-002", "--fence-command", "true"), 1, "--allow-disk-loss")
	c.expect("before the fence", c.settle(s).Host, "node-002")

	c.service("node-002", JSON{"forced_down": false}, JSON{"forced_down": false})
	// The source would do this when it restarts. Until then Nova keeps it down.
	c.Cleanup(func() { c.sql("UPDATE nova.migrations SET status = 'completed' WHERE status = 'done'") })
	c.finish(c.apply("failures", "node-002", "--fence-command", "true", "--allow-disk-loss"), 0, "is fenced", "made 1 move.")
	moved := c.settle(s)
	c.expect("evacuated", []any{moved.Status, moved.Host != "node-002"}, []any{"ACTIVE", true})
}
