package flags

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/lmittmann/tint"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/view"
)

// Log say how a command that keeps running writes its log.
type Log struct{ format, level string }

// Bind adds the flags to a command.
func (f *Log) Bind(command *cobra.Command) {
	command.Flags().StringVar(&f.format, "log-format", "text", "log `format`: text, coloured on a terminal unless NO_COLOR is set, or json")
	command.Flags().StringVar(&f.level, "log-level", "info", "the least `level` to log: debug, info, warn or error")
}

// Logger returns the log that the flags describe.
func (f *Log) Logger(out io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.level)); err != nil {
		return nil, terminal.Usagef("--log-level: must be debug, info, warn or error, not %q", f.level)
	}
	switch f.format {
	case "json":
		return slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level})), nil
	case "text":
		return textLogger(out, level, terminal.IsTerminal(out) && os.Getenv("NO_COLOR") == ""), nil
	}
	return nil, terminal.Usagef("--log-format: must be text or json, not %q", f.format)
}

func textLogger(out io.Writer, level slog.Level, colour bool) *slog.Logger {
	return slog.New(tint.NewTextHandler(out, &tint.Options{
		Level: level, NoColor: !colour, TimeFormat: "2006-01-02 15:04:05.000", ReplaceAttr: safeAttr,
	}))
}

// safeAttr is needed because tint passes escape sequences on to the terminal.
func safeAttr(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind != slog.KindString && kind != slog.KindAny {
		return attr
	}
	text := fmt.Sprintf("%+v", attr.Value.Any())
	if safe := view.Safe(text); safe != text {
		return slog.String(attr.Key, safe)
	}
	return attr
}
