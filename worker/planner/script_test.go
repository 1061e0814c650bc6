package planner

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
)

// fakeClients print the words of each command that changes something. They find every server on the host $ON,
// and the servers $LEFT on every host. Like Debian's client, they fail after they have sent an evacuation.
const fakeClients = `sleep() { :; }
nova() { printf '[%s]' "$@"; echo; }
openstack() {
    case "$2 ${6-}" in
    'show OS-EXT-SRV-ATTR:host') printf %s "$ON" ;;
    'show status') echo "${STATUS:-ACTIVE}" ;;
    show*) echo None ;;
    list*) printf %s "${LEFT-}" ;;
    *) nova "$@"; [ "${4-}" != evacuate ] ;;
    esac
}
`

func runScript(t *testing.T, plan *Plan, input string, variables ...string) (string, error) {
	t.Helper()
	script, err := plan.OpenStackScript()
	if err != nil {
		t.Fatal(err)
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", fakeClients+script)
	shell.Env = append(variables, "PATH=/usr/bin:/bin")
	shell.Stdin = strings.NewReader(input)
	output, err := shell.CombinedOutput()
	return string(output), err
}

func TestNamesStayWordsInTheScript(t *testing.T) {
	for _, name := range []string{"it's", "a b", "$(echo run)", "`echo run`", "a;echo run", "*", `"\`, "~", "#"} {
		node := messages.NodeName{Host: name}
		text := name + "\necho run"
		plan := &Plan{
			Goal: GoalDrain, Reached: true, Summary: text, Warnings: []string{text}, Hosts: []string{name}, Emptied: []string{name},
			Stuck: []Stuck{{InstanceUUID: text, Host: name, Reason: text}},
			Moves: []Move{{InstanceUUID: name, Name: text, From: node, To: node, Kind: Live}},
		}
		want := "[compute][service][set][--disable][--disable-reason][novasched plan drain][" + name + "][nova-compute]\n" +
			"[--os-compute-api-version][2.56][server][migrate][--live-migration][--host][" + name + "][--wait][" + name + "]\n"
		if got, err := runScript(t, plan, "", "ON="+name); err != nil || got != want {
			t.Errorf("%q gave %v:\n%s", name, err, got)
		}
	}
}

func TestTheScriptFollowsTheKinds(t *testing.T) {
	const client = "[--os-compute-api-version][2.56][server]"
	for want, move := range map[string]Move{
		client + "[migrate][--host=-y][--][-x]\n[server][resize][confirm][--][-x]\n":            {Kind: Cold, State: messages.StateStopped},
		client + "[migrate][--live-migration][--host=-y][--][-x]\n":                             {Kind: Live, State: messages.StatePaused},
		client + "[evacuate][--host=-y][--wait][--][-x]\n":                                      {Kind: Restart},
		"[server][set][--state][active][--][-x]\n" + client + "[evacuate][--host=-y][--][-x]\n": {Kind: Restart, State: messages.StatePaused},
		"[--os-compute-api-version][2.67][live-migration][--force][--][-x][-y]\n":               {Kind: Live, WithGroup: true},
		"[--os-compute-api-version][2.67][evacuate][--force][--][-x][-y]\n":                     {Kind: Restart, WithGroup: true},
	} {
		move.InstanceUUID = "-x"
		move.To.Host = "-y"
		if got, err := runScript(t, &Plan{Goal: GoalBalance, Reached: true, Moves: []Move{move}}, "", "ON=-y"); err != nil || got != want {
			t.Errorf("%+v gave %v:\n%s", move, err, got)
		}
	}
}

func TestTheScriptFailsUnlessTheGoalIsReached(t *testing.T) {
	moves := []Move{{InstanceUUID: "first", To: messages.NodeName{Host: "b"}, Kind: Restart}}
	for want, c := range map[string]struct {
		plan      Plan
		variables []string
	}{
		"first is on a, not on b. Plan again.\n": {Plan{Goal: GoalFailure, Reached: true, Moves: append(moves, moves...)}, []string{"ON=a"}},
		"first is in error on b.\n":              {Plan{Goal: GoalFailure, Reached: true, Moves: moves}, []string{"ON=b", "STATUS=ERROR"}},
		"The goal is not reached. One stays.\n":  {Plan{Goal: GoalFailure, Summary: "One stays.", Moves: moves}, []string{"ON=b"}},
		"a still has servers. Plan again.\n":     {Plan{Goal: GoalDrain, Reached: true, Moves: moves, Emptied: []string{"a"}}, []string{"ON=b", "LEFT=new"}},
	} {
		got, err := runScript(t, &c.plan, "", c.variables...)
		if err == nil || !strings.HasSuffix(got, want) || strings.Count(got, "[evacuate]") != 1 {
			t.Errorf("want %q, got %v:\n%s", want, err, got)
		}
	}
}

func TestAWaveWaitsForTheOperatorAndEnablesOnlyWhatItDisabled(t *testing.T) {
	plan := &Plan{Goal: GoalDrain, Reached: true, Waves: []Wave{{Hosts: []string{"a", "b"}}, {Hosts: []string{"c"}}}, disabled: map[string]bool{"b": true}}
	got, err := runScript(t, plan, "\n")
	if err == nil || !strings.Contains(got, "[--enable][a]") || strings.Contains(got, "[b]") || !strings.HasSuffix(got, "stay disabled: c\n") {
		t.Errorf("got %v:\n%s", err, got)
	}
}

func TestWhatNoScriptCanSayIsRefused(t *testing.T) {
	for _, move := range []Move{{InstanceUUID: "a\x00b"}, {InstanceUUID: "a\nb"}, {To: messages.NodeName{Host: "a\x1b"}}, {Kind: Cold, WithGroup: true}} {
		if script, err := (&Plan{Goal: GoalBalance, Moves: []Move{move}}).OpenStackScript(); err == nil || script != "" {
			t.Errorf("%+v gave a script", move)
		}
	}
}
