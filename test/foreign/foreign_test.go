// Package foreign checks the protocol with a client that shares no code with novasched.
package foreign

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestTheOfficialNodeClientReportsAndSchedules(t *testing.T) {
	_, err := exec.LookPath("node")
	if err == nil {
		_, err = os.Stat("node_modules/@nats-io/transport-node")
	}
	harness.Need(t, err == nil, "Node.js and 'npm ci --prefix test/foreign'")
	server := harness.Serve(t)

	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	var stderr strings.Builder
	node := exec.CommandContext(ctx, "node", "example.mjs")
	node.Env, node.Stderr = append(os.Environ(), "NATS_URL="+server.URL), &stderr
	out, err := node.Output()
	if want := "small: js-1\nhuge: NoValidHost\n"; err != nil || string(out) != want {
		t.Fatalf("got %q (%v), want %q\n%s", out, err, want, &stderr)
	}
	claims := harness.Run(t, "claims", "--nats", server.URL, "--format", "json").Stdout
	if !strings.Contains(claims, `"instance_uuid":"small"`) || strings.Count(claims, "instance_uuid") != 1 {
		t.Errorf("want one claim, for small; got %s", claims)
	}
}
