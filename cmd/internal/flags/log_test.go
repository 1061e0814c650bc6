package flags

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
)

func TestColoursAreTheLogsOwnAndOnlyForTerminals(t *testing.T) {
	const hostile = "\x1b[2J\nforged"
	for _, colour := range []bool{true, false} {
		var out strings.Builder
		textLogger(&out, slog.LevelInfo, colour).Warn(hostile, "host", hostile, "error", errors.New(hostile), "hosts", []string{hostile})
		line := out.String()
		if strings.Contains(line, "\x1b[2J") || strings.Count(line, "\n") != 1 || strings.Count(line, "forged") != 4 {
			t.Errorf("a user's text did not stay text: %q", line)
		}
		if strings.Contains(line, "\x1b[") != colour {
			t.Errorf("with colour %v: %q", colour, line)
		}
	}
}
