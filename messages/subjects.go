// Package messages holds novasched's wire types and subjects, and reads and
// writes them as MessagePack or JSON. docs/protocol.md describes the contract.
package messages

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// DefaultPrefix is the default of [novasched] subject_prefix.
const DefaultPrefix Prefix = "nova"

// QueueGroup is the NATS queue group in which workers serve.
const QueueGroup = "novasched"

// Prefix begins every subject of one deployment.
type Prefix string

// RPC is the subject of a method.
func (p Prefix) RPC(m Method) string { return string(p) + ".scheduler." + string(m) }

// Report is the subject of a host's node reports.
func (p Prefix) Report(host string) string { return string(p) + ".compute.state." + host }

// Heartbeat is the subject of a host's heartbeats.
func (p Prefix) Heartbeat(host string) string { return string(p) + ".compute.heartbeat." + host }

// CheckHost says why a name cannot be a host's. A host name is part of
// subjects, so it must be literal there.
func CheckHost(host string) error {
	switch {
	case host == "" || len(host) > MaxNameBytes:
		return fmt.Errorf("must be 1 to %d bytes long, not %d", MaxNameBytes, len(host))
	case !utf8.ValidString(host):
		return fmt.Errorf("must be UTF-8, not %q", host)
	case strings.ContainsFunc(host, unfitForSubject):
		return fmt.Errorf("must hold no space, control character, * or >, not %q", host)
	case host[0] == '.' || host[len(host)-1] == '.' || strings.Contains(host, ".."):
		return fmt.Errorf("must have text before and after each dot, not %q", host)
	}
	return nil
}

func unfitForSubject(r rune) bool {
	return r == '*' || r == '>' || unicode.IsSpace(r) || unicode.IsControl(r)
}
