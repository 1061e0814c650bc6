// Package terminal writes to a terminal: tables, progress, warnings and JSON.
package terminal

import (
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/novasched/novasched/worker/config"
)

// ErrReported fails a command that has already said why.
var ErrReported = errors.New("the failure was reported")

// Usagef returns an error of usage or configuration, for which the program exits with 2. It wraps as fmt.Errorf does.
func Usagef(format string, args ...any) error { return config.Mistakef(format, args...) }

// Format is the value of --format.
type Format struct{ JSON bool }

// Bind adds the flag to a command.
func (f *Format) Bind(command *cobra.Command) {
	command.Flags().Var(f, "format", "table for people, or json for programs")
}

func (f *Format) String() string {
	if f.JSON {
		return "json"
	}
	return "table"
}

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if value != "json" && value != "table" {
		return errors.New("must be table or json")
	}
	f.JSON = value == "json"
	return nil
}

// Type implements pflag.Value.
func (*Format) Type() string { return "table|json" }

// WriteJSON writes a value as one line.
func WriteJSON(out io.Writer, value any) error {
	enc := json.NewEncoder(out)
	enc.SetEscapeHTML(false)
	return enc.Encode(value)
}

// IsTerminal says whether a stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
