package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

// cellAccounts has a router with the manual's role, and one that may not listen to its cells.
const cellAccounts = `
DEAF_ROLE = {subscribe: ["nova.>", "_INBOX.>"]}
accounts {
  SCHEDULER {
    jetstream: enabled
    exports: [{service: "nova.scheduler.*"}]
    users: [
      {user: worker, password: secret-worker}
      {user: router, password: secret-router, permissions: $ROUTER_ROLE}
      {user: deaf, password: secret-deaf, permissions: $DEAF_ROLE}
    ]
  }
  CALLER {imports: [{service: {account: SCHEDULER, subject: "nova.scheduler.*"}}], users: [{user: caller, password: secret-caller}]}
}`

func TestTheManualsRoleLetsARouterKeepTheRulesAcrossCells(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cells.md")
	if err != nil {
		t.Fatal(err)
	}
	role := regexp.MustCompile(`(?ms)^ROUTER_ROLE = .*?^}`).Find(manual)
	c := cloud{t, harness.NATS(t, string(role)+cellAccounts).URL}
	workers := map[string]*harness.Process{}
	for _, cell := range []string{"cell1", "cell2"} {
		workers[cell] = harness.Join(t, c.url, slices.Concat(login("worker"), neverDown, []string{"--subject-prefix", cell})...)
		node := c.as("worker")
		node.prefix = cell
		node.join("in-"+cell, 4)
	}
	cells := []string{"--cell", "cell1", "--cell", "cell2", "--timeout", "30s"}
	expectExit(t, 1, "router role", slices.Concat([]string{"route", "--nats", c.url}, cells, login("deaf"))...)

	router := harness.Route(t, c.url, append(cells, login("router")...)...)
	caller := c.as("caller")
	member := func(cell string) string {
		return `{"flavor": {"vcpus": 1, "memory_mb": 1}, "instance_group": {"uuid": "g", "policy": "affinity"}, "requested_destination": {"cell": "` + cell + `"}}`
	}
	caller.call("select_destinations", "%s", member("cell1")).is(`{"selections": [{"host": "in-cell1"}]}`)
	caller.call("select_destinations", "%s", member("cell2")).is(`{"error": {"code": "NoValidHost"}}`)
	const place = `{"flavor": {"vcpus": 1, "memory_mb": 1}, "instance_uuids": [%q], "requested_destination": {"cell": %q}}`
	caller.call("select_destinations", place, "mover", "cell1").is(`{"selections": [{"host": "in-cell1"}]}`)
	caller.call("select_destinations", place, "mover", "cell2").is(`{"selections": [{"host": "in-cell2"}]}`)

	// The next router has only the journal to tell it what cell2 holds.
	workers["cell2"].Stop()
	router.Stop()
	next := harness.Route(t, c.url, append(cells, login("router")...)...)
	caller.call("select_destinations", place, "mover", "cell1").is(`{"error": {"code": "Unavailable"}}`)
	caller.call("select_destinations", place, "new", "cell1").is(`{"selections": [{"host": "in-cell1"}]}`)
	if log := router.Log() + next.Log(); strings.Contains(strings.ToLower(log), "permission") {
		t.Errorf("the router lacks a permission:\n%s", log)
	}
}
