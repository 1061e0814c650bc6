package commands

import (
	"strings"
	"testing"

	"github.com/novasched/novasched/worker/config"
)

// test/e2e runs the command itself.
func TestWhichServerAWorkerUses(t *testing.T) {
	for name, c := range map[string]struct {
		args     string
		urlGiven bool
		want     string
	}{
		"its own by default":                     {"", false, "embedded"},
		"that of NATS_URL":                       {"", true, "external"},
		"that of --nats, with TLS":               {"--nats a --tlsca f", true, "external"},
		"its own when a flag outweighs the URL":  {"--data d", true, "embedded"},
		"its own, with an operator's user":       {"--nats-config f --creds c", false, "embedded"},
		"that of NATS_URL, with an open console": {"--allow-unauthenticated", true, "external"},
		"its own, as a member":                   {"--cluster a,b,c", true, "embedded"},
		"none when a script's members are empty": {"--cluster=", false, "--cluster: must not be empty"},
		"never both":                             {"--nats a --data d", true, "--data is for the embedded server"},
		"none when a script's URL is empty":      {"--nats=", false, "--nats: must not be empty"},
		"none that would ignore a certificate":   {"--tlscert f", false, "--tlscert is for joining"},
		"none that would ignore a key":           {"--nkey f", false, "--nkey is for joining"},
	} {
		t.Run(name, func(t *testing.T) {
			command := serveCommand()
			if err := command.ParseFlags(strings.Fields(c.args)); err != nil {
				t.Fatal(err)
			}
			embedded, err := wantsEmbedded(command, c.urlGiven)
			got := map[bool]string{true: "embedded", false: "external"}[embedded]
			if config.IsMistake(err) {
				got = err.Error()
			}
			if !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
