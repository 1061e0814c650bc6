// Package sheet turns the bytes of a file into rows and JSON documents. It knows
// how spreadsheets and command-line clients write text, tables and numbers, and
// leaves what the rows mean to its caller.
package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// laterJSON finds JSON below a comment, or below a warning that the client printed.
var laterJSON = regexp.MustCompile(`\n(\[\s*)?\{\s*"`)

// Format says what a caller expects of a file.
type Format struct {
	// IsHeader and ExtraHeaders tell a table's header row from the titles above it.
	IsHeader     func(string) bool
	ExtraHeaders []string
	// Document receives each document of a JSON file.
	Document func(any) error
}

// Parse returns the rows of a table, or hands over the documents of a JSON file.
func Parse(name string, data []byte, format Format) (rows []*Row, err error) {
	text, err := decodeText(data)
	switch trimmed := strings.TrimSpace(text); {
	case err != nil:
	case trimmed == "":
		err = errors.New("the file is empty")
	case trimmed[0] == '{' || trimmed[0] == '[':
		err = parseJSON(text, format.Document)
	case laterJSON.MatchString(text):
		err = fmt.Errorf("the JSON begins on line %d; remove what stands before it",
			2+strings.Count(text[:laterJSON.FindStringIndex(text)[0]], "\n"))
	default:
		rows, err = parseTable(name, text, format)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return rows, nil
}

// parseJSON takes any number of documents, as a shell loop writes them.
func parseJSON(text string, take func(any) error) error {
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	for {
		var document any
		err := json.UnmarshalDecode(decoder, &document)
		var syntax *jsontext.SyntacticError
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF):
			return errors.New("the JSON is cut off; export it again")
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &syntax):
			line := 1 + strings.Count(text[:min(int(syntax.ByteOffset), len(text))], "\n")
			return fmt.Errorf("line %d: invalid JSON: %w", line, syntax.Err)
		case err == nil:
			err = take(document)
		}
		if err != nil {
			return err
		}
	}
}

// decodeText undoes the encodings and line ends that Windows and spreadsheets save.
func decodeText(data []byte) (string, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")) {
		return "", errors.New("this is a workbook or an archive; save the sheet as CSV")
	}
	fallback := unicode.UTF8
	if !utf8.Valid(data) {
		fallback = charmap.Windows1252
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(fallback.NewDecoder()), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("this is not text; it must be JSON or CSV, in UTF-8 or in UTF-16 with a byte-order mark")
	}
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(string(data)), nil
}
