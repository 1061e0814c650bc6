// Package export reads what OpenStack and spreadsheets export: answers of the
// Nova and Placement APIs, the openstack client's JSON, CSV and tables, and
// plain CSV of hosts. Every format becomes sheets of rows, so that one reader
// for each kind of row serves them all.
package export

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// sheet is a run of rows of one kind.
type sheet struct {
	kind kind
	rows []*row
	// paged says that the API had more rows than it gave in this answer.
	paged bool
	// generation is that of the resource provider which a Placement answer describes.
	generation string
}

// laterJSON finds JSON below a comment, or below a warning that the client printed.
var laterJSON = regexp.MustCompile(`\n(\[\s*)?\{\s*"`)

// readFile reads the sheets of a file. The extra headers help to find a table's header row.
func readFile(path string, extraHeaders []string) ([]sheet, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, data, extraHeaders)
}

func parse(name string, data []byte, extraHeaders []string) (sheets []sheet, err error) {
	text, err := decodeText(data)
	switch trimmed := strings.TrimSpace(text); {
	case err != nil:
	case trimmed == "":
		err = errors.New("the file is empty")
	case trimmed[0] == '{' || trimmed[0] == '[':
		sheets, err = parseJSON(name, text)
	case laterJSON.MatchString(text):
		err = fmt.Errorf("the JSON begins on line %d; remove what stands before it",
			2+strings.Count(text[:laterJSON.FindStringIndex(text)[0]], "\n"))
	default:
		sheets, err = parseTable(name, text, extraHeaders)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return sheets, nil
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
