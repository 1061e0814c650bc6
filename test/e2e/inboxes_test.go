package e2e

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

func TestNodesAndCallersReadOnlyTheirOwnReplies(t *testing.T) {
	setPasswords(t)
	roles, err := os.ReadFile(rolesFile)
	if err != nil {
		t.Fatal(err)
	}
	// A second caller is added as the file says: by a line like that of the first.
	line := regexp.MustCompile(`(?m)^  CALLER \{.*\n`).FindString(string(roles))
	second := strings.NewReplacer("CALLER {", "PORTAL {", "user: caller", "user: portal", "$CALLER_PASSWORD", "secret-portal").Replace(line)
	file := harness.WriteFile(t, "roles.conf", strings.Replace(string(roles), line, line+second, 1))
	c := cloud{t, harness.Serve(t, "--nats-config", file).URL}

	for _, pair := range []struct {
		user, listener string
		ask            func(peer, string)
	}{
		{"compute-1", "compute-2", func(p peer, user string) { p.join(user, 1) }},
		{"caller", "portal", func(p peer, _ string) { p.call("hosts", `{}`) }},
	} {
		listener := c.as(pair.listener)
		heard, err := listener.conn.SubscribeSync("_INBOX.>")
		listener.must(errors.Join(err, listener.conn.FlushTimeout(harness.Patience)))
		pair.ask(c.as(pair.user), pair.user)
		pair.ask(listener, pair.listener)

		// The other user was answered first, so its reply would be the first message.
		first, err := heard.NextMsg(harness.Patience)
		listener.must(err)
		own := listener.conn.NewRespInbox()
		if !strings.HasPrefix(first.Subject, own[:strings.LastIndex(own, ".")]) {
			t.Errorf("%s read a reply to %s: %s", pair.listener, pair.user, first.Data)
		}
	}
}
