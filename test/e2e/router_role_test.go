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

func TestTheManualsRoleLetsARouterKeepAGroupInOneCell(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cells.md")
	if err != nil {
		t.Fatal(err)
	}
	role := regexp.MustCompile(`(?ms)^ROUTER_ROLE = .*?^}`).Find(manual)
	c := cloud{t, harness.NATS(t, string(role)+cellAccounts).URL}
	for _, cell := range []string{"cell1", "cell2"} {
		harness.Join(t, c.url, slices.Concat(login("worker"), neverDown, []string{"--subject-prefix", cell})...)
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
	if log := router.Log(); strings.Contains(strings.ToLower(log), "permission") {
		t.Errorf("the router lacks a permission:\n%s", log)
	}
}
