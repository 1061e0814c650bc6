package planner

import (
	"cmp"
	_ "embed" // the script's functions
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/view"
)

const (
	// openstackClient names the first microversion in which every kind of move takes a host. Nova's scheduler still checks that host.
	openstackClient = "openstack --os-compute-api-version 2.56"
	// novaClient names the last microversion in which a move can be forced. The openstack client has no flag for that.
	novaClient = "nova --os-compute-api-version 2.67"
)

//go:embed script.sh
var scriptFunctions string

// script is a POSIX shell script in the making. Users' text appears only in quoted words and in comments of one line.
type script struct {
	strings.Builder
	plan *Plan
}

// OpenStackScript returns a shell script that carries the plan out, one move after another.
// It fails for a plan that the OpenStack clients cannot be told to carry out.
func (plan *Plan) OpenStackScript() (string, error) {
	if err := plan.checkForScript(); err != nil {
		return "", err
	}
	s := &script{plan: plan}
	s.line("#!/bin/sh")
	s.comment("novasched plan %s: %s", plan.Goal, plan.Summary)
	for _, warning := range plan.Warnings {
		s.comment("Warning: %s", warning)
	}
	for _, stuck := range plan.Stuck {
		s.comment("Cannot go: %s (%s): %s", cmp.Or(stuck.InstanceUUID, "(unnamed)"), cmp.Or(stuck.Host, "requested"), stuck.Reason)
	}
	s.WriteString(scriptFunctions)
	switch {
	case plan.Waves != nil:
		for i, wave := range plan.Waves {
			s.wave(i+1, wave)
		}
	case plan.Goal.DisablesHosts():
		s.disable(plan.Hosts)
		s.moves(plan.Moves)
		s.checkEmpty(plan.Emptied)
	default:
		s.moves(plan.Moves)
	}
	if !plan.Reached {
		s.line()
		s.line("fail", quote("The goal is not reached. "+view.Safe(plan.Summary)))
	}
	return s.String(), nil
}

func (plan *Plan) checkForScript() error {
	names := slices.Clone(plan.Hosts)
	for _, m := range plan.Moves {
		names = append(names, m.InstanceUUID, m.To.Host)
		if m.WithGroup && m.Kind == Cold {
			return fmt.Errorf("%q would move cold with its affinity group, and Nova cannot force a cold migration; start it first, or leave out --move-groups", m.InstanceUUID)
		}
	}
	for _, name := range names {
		// A shell drops a NUL, so the command would name another server.
		if strings.ContainsFunc(name, unicode.IsControl) {
			return fmt.Errorf("%q has a control character, so a script cannot name it safely; use --format json", name)
		}
	}
	return nil
}

func (s *script) line(words ...string) { s.WriteString(strings.Join(words, " ") + "\n") }

func (s *script) comment(format string, args ...any) {
	s.line("#", view.Safe(fmt.Sprintf(format, args...)))
}

// inService leaves out the hosts that are disabled already. They keep their reason, and the script never enables them.
func (s *script) inService(hosts []string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return s.plan.disabled[host] })
}

func (s *script) disable(hosts []string) {
	for i, host := range s.inService(hosts) {
		if i == 0 {
			s.line()
			s.comment("Keep new instances off the hosts that are to be empty.")
		}
		reason := quote("novasched plan " + string(s.plan.Goal))
		s.line("openstack compute service set --disable --disable-reason", reason, operand(host), "nova-compute")
	}
}

func (s *script) checkEmpty(hosts []string) {
	s.line()
	for _, host := range hosts {
		s.line("empty", quote(host))
	}
}

func (s *script) wave(number int, wave Wave) {
	s.line()
	s.comment("Wave %d", number)
	s.disable(wave.Hosts)
	s.moves(wave.Moves)
	s.checkEmpty(wave.Hosts)
	s.line("maintain", quote(strings.Join(wave.Hosts, " ")))
	for _, host := range s.inService(wave.Hosts) {
		s.line("openstack compute service set --enable", operand(host), "nova-compute")
	}
}

func (s *script) moves(moves []Move) {
	for i, m := range moves {
		s.line()
		s.comment("%d. %s from %s", i+1, cmp.Or(m.Name, m.InstanceUUID), m.From.Host)
		s.start(m)
		s.line("arrived", quote(m.InstanceUUID), quote(m.To.Host))
		if m.Kind == Cold {
			s.line("openstack server resize confirm", operand(m.InstanceUUID))
			s.line("confirmed", quote(m.InstanceUUID))
		}
	}
}

// start writes the command that begins a move.
func (s *script) start(m Move) {
	target := option("--host", m.To.Host)
	// The client's --wait never ends for a server that does not become active.
	if m.State == "" || m.State == messages.StateRunning {
		target += " --wait"
	}
	target += " " + operand(m.InstanceUUID)
	forced := "--force -- " + quote(m.InstanceUUID) + " " + quote(m.To.Host)
	if m.Kind == Restart && m.State == messages.StatePaused {
		s.comment("Nova evacuates no server that it takes to be paused.")
		s.line("openstack server set --state active", operand(m.InstanceUUID))
	}
	switch {
	case m.Kind == Live && m.WithGroup:
		s.line(novaClient, "live-migration", forced)
	case m.Kind == Live:
		s.line(openstackClient, "server migrate --live-migration", target)
	case m.Kind == Cold:
		s.line(openstackClient, "server migrate", target)
	case m.Kind == Restart && m.WithGroup:
		s.line(novaClient, "evacuate", forced)
	case m.Kind == Restart:
		s.comment("Some releases of the client fail after they have sent this request, so only the next line judges it.")
		s.line(openstackClient, "server evacuate", target, "|| true")
	}
}

var plainWord = regexp.MustCompile(`\A[\w.:@/-]+\z`)

// quote makes one word of any text.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// operand keeps the client from taking a name for an option.
func operand(text string) string {
	if strings.HasPrefix(text, "-") {
		return "-- " + quote(text)
	}
	return quote(text)
}

// option does the same for an option's value.
func option(name, value string) string {
	if strings.HasPrefix(value, "-") {
		return name + "=" + quote(value)
	}
	return name + " " + quote(value)
}
