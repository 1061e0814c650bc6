// Package cli holds what every subcommand needs: kinds of error, the --format
// flag, and safe text for terminals.
package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// ErrReported fails a command that has already said why.
var ErrReported = errors.New("the failure was reported")

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef returns an error of usage or configuration. It wraps as fmt.Errorf does.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// IsUsage says whether Usagef made the error.
func IsUsage(err error) bool { return errors.As(err, new(usageError)) }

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

// Safe escapes what a terminal would act on, so that users' text stays text, on one line.
func Safe(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// SafeLines is Safe for each line of a text.
func SafeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Safe(line)
	}
	return strings.Join(lines, "\n")
}
