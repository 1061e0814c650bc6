package commands

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/view"
)

// openstack names the first microversion in which every kind of move takes a host. Nova's scheduler still checks that host.
const openstack = "openstack --os-compute-api-version 2.56"

// scriptHead defines the check that follows each move. The client's --wait
// also succeeds when a migration was rolled back, and later moves may need this one's room.
const scriptHead = `set -eu

# Stops the script unless the server $1 is on the host $2. Nova shows the host only to administrators.
arrived() {
    host=$(openstack server show -f value -c OS-EXT-SRV-ATTR:host -- "$1")
    [ "${host:-$2}" = "$2" ] || { printf '%s is on %s, not on %s. Plan again.\n' "$1" "$host" "$2" >&2; exit 1; }
}
`

// writeScript writes a POSIX shell script. Users' text appears only in quoted words and in comments of one line.
func writeScript(out io.Writer, plan *planner.Plan) {
	comment := func(text string) { fmt.Fprintln(out, "#", view.Safe(text)) }
	fmt.Fprintln(out, "#!/bin/sh")
	comment("novasched plan " + plan.Goal + ": " + plan.Summary)
	for _, warning := range plan.Warnings {
		comment("Warning: " + warning)
	}
	for _, s := range plan.Stuck {
		comment(fmt.Sprintf("Cannot go: %s (%s): %s", cmp.Or(s.InstanceUUID, "(unnamed)"), cmp.Or(s.Host, "requested"), s.Reason))
	}
	_, _ = io.WriteString(out, scriptHead) // the caller checks when it flushes
	if plan.Goal != "failure" && len(plan.Hosts) > 0 {
		fmt.Fprintln(out)
		comment("Keep new instances off the hosts that are to be empty.")
		for _, host := range plan.Hosts {
			fmt.Fprintf(out, "openstack compute service set --disable --disable-reason %s %s nova-compute\n", quote("novasched plan "+plan.Goal), operand(host))
		}
	}
	for i, m := range plan.Moves {
		fmt.Fprintln(out)
		comment(fmt.Sprintf("%d. %s from %s", i+1, cmp.Or(m.Name, m.InstanceUUID), m.From.Host))
		target := option("--host", m.To.Host) + " --wait " + operand(m.InstanceUUID)
		switch {
		case m.Restart:
			fmt.Fprintln(out, openstack, "server evacuate", target)
		case m.Cold:
			comment("It has PCI devices, so it is stopped for the move.")
			fmt.Fprintln(out, openstack, "server migrate", target)
			fmt.Fprintln(out, "openstack server resize confirm", operand(m.InstanceUUID))
		default:
			fmt.Fprintln(out, openstack, "server migrate --live-migration", target)
		}
		fmt.Fprintln(out, "arrived", quote(m.InstanceUUID), quote(m.To.Host))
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
