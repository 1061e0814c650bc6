package commands

import (
	"errors"
	"strings"
	"testing"

	"github.com/rivo/uniseg"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/messages"
)

func TestAFrameFitsTheScreen(t *testing.T) {
	const width, height = 40, 10
	fleet := messages.HostsReply{Hosts: make([]messages.HostRow, 50), Unreported: make([]messages.UnreportedHost, 50)}
	for want, outage := range map[string]error{"50 nodes": nil, "no worker": errors.New("no worker")} {
		var screen strings.Builder
		err := (&hosts{Remote: new(flags.Remote)}).redraw(&screen, width, height, fleet, outage)
		text := strings.NewReplacer(cursorHome, "", clearLine, "", clearBelow, "").Replace(screen.String())
		if err != nil || strings.Count(text, "\n") >= height || !strings.Contains(text, want) {
			t.Errorf("want %q in fewer than %d lines, got (%v)\n%s", want, height, err, text)
		}
		for line := range strings.Lines(text) {
			if uniseg.StringWidth(line) > width {
				t.Errorf("too wide: %s", line)
			}
		}
	}
}
