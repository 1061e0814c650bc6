package commands

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
)

// runScript runs a plan's script with a client that prints its words, and that finds every server on the given host.
func runScript(t *testing.T, plan *planner.Plan, host string) (string, error) {
	script := new(strings.Builder)
	script.WriteString(`openstack() { if [ "$2" = show ]; then printf %s "$ON"; else printf '[%s]' "$@"; echo; fi; }` + "\n")
	writeScript(script, plan)
	shell := exec.CommandContext(t.Context(), "sh", "-c", script.String())
	shell.Env = []string{"ON=" + host}
	output, err := shell.CombinedOutput()
	return string(output), err
}

func TestNamesStayWordsInTheScript(t *testing.T) {
	for _, name := range []string{"it's", "a b", "$(echo run)", "`echo run`", "a;echo run", "a\necho run", "*", `"\`, "~", "#"} {
		node := messages.NodeName{Host: name}
		plan := &planner.Plan{
			Goal: "drain", Summary: name, Warnings: []string{name}, Hosts: []string{name}, Stuck: []planner.Stuck{{InstanceUUID: name, Host: name, Reason: name}},
			Moves: []planner.Move{{InstanceUUID: name, Name: name, From: node, To: node}},
		}
		want := "[compute][service][set][--disable][--disable-reason][novasched plan drain][" + name + "][nova-compute]\n" +
			"[--os-compute-api-version][2.56][server][migrate][--live-migration][--host][" + name + "][--wait][" + name + "]\n"
		if got, err := runScript(t, plan, name); err != nil || got != want {
			t.Errorf("%q gave %v:\n%s", name, err, got)
		}
	}
}

func TestTheScriptStopsAtAMoveThatFailed(t *testing.T) {
	plan := &planner.Plan{Goal: "balance", Moves: []planner.Move{
		{InstanceUUID: "-x", To: messages.NodeName{Host: "-y"}, Cold: true},
		{InstanceUUID: "second", To: messages.NodeName{Host: "b"}},
	}}
	want := "[--os-compute-api-version][2.56][server][migrate][--host=-y][--wait][--][-x]\n[server][resize][confirm][--][-x]\n-x is on a, not on -y. Plan again.\n"
	if got, err := runScript(t, plan, "a"); err == nil || got != want {
		t.Errorf("got %v:\n%s", err, got)
	}
}
