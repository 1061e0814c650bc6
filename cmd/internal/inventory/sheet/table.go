package sheet

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// maxTitleRows bounds the search for the header.
const maxTitleRows = 50

// layout is where a table begins and what separates its cells.
type layout struct {
	comma  rune
	offset int
}

var (
	rulePattern  = regexp.MustCompile("^[-+=|:` ]*$")
	totalPattern = regexp.MustCompile(`(?i)^(grand |sub)?(totals?|sum):?$`)
)

// parseTable reads CSV, and the table that the openstack client prints by default.
func parseTable(name, text string, format Format) ([]*Row, error) {
	at, found := findHeader(text, format)
	if !found {
		first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
		return nil, fmt.Errorf("neither JSON nor CSV with a header that is known (it begins %s); "+
			"a CSV needs the columns host, vcpus and memory_mb, or --column FIELD=HEADER", Describe(first))
	}
	// Blank lines in place of the title keep the line numbers right.
	reader := newCSV(strings.Repeat("\n", strings.Count(text[:at.offset], "\n"))+text[at.offset:], at.comma)
	var headers []string
	var rows []*Row
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%w; a cell that holds a quote must be in quotes, with its own doubled", err)
		}
		line, _ := reader.FieldPos(0)
		switch cells = trimCells(cells); {
		case headers == nil:
			headers = cells
		case isFiller(cells, headers):
		case len(cells) > len(headers) && strings.Join(cells[len(headers):], "") != "":
			return nil, fmt.Errorf("line %d has %d cells, but the header has %d", line, len(cells), len(headers))
		case len(cells) < len(headers) && line > strings.Count(text, "\n"):
			return nil, fmt.Errorf("line %d is cut off: it has %d cells of %d, and no line end", line, len(cells), len(headers))
		case at.comma == '|' && len(cells) > 2 && headers[0] == "" && headers[1] == "ID" && cells[1] == "":
			return nil, fmt.Errorf("line %d continues the one above; export with -f json", line)
		default:
			rows = append(rows, tableRow(fmt.Sprintf("%s: line %d", name, line), headers, cells))
		}
	}
	mark := decimalMarkOf(rows, at.comma, format.IsHeader)
	for _, r := range rows {
		r.decimalMark = mark
	}
	return rows, nil
}

func newCSV(text string, comma rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = comma, -1
	reader.TrimLeadingSpace = comma != '\t'
	reader.LazyQuotes = comma == '|'
	return reader
}

// findHeader picks the separator and the row that give the most known column names.
func findHeader(text string, format Format) (best layout, found bool) {
	most := 0
	for _, comma := range ",;\t|" {
		reader := newCSV(text, comma)
		reader.LazyQuotes = true
		for range maxTitleRows {
			offset := int(reader.InputOffset())
			cells, err := reader.Read()
			if err != nil {
				break
			}
			known := 0
			for _, header := range trimCells(cells) {
				if format.IsHeader(header) || slices.ContainsFunc(format.ExtraHeaders, func(h string) bool { return SameHeader(h, header) }) {
					known++
				}
			}
			if known > most {
				most, best = known, layout{comma, offset}
			}
		}
	}
	return best, most > 0
}

// trimCells also unwraps ="007", with which a spreadsheet keeps a cell as text.
func trimCells(cells []string) []string {
	for i, text := range cells {
		cells[i] = norm.NFC.String(strings.Trim(strings.TrimSpace(text), "\u200b"))
		if inner, found := strings.CutPrefix(cells[i], `="`); found {
			cells[i] = strings.TrimSuffix(inner, `"`)
		}
	}
	return cells
}

// isFiller finds blank rows, rules, comments, totals and repeats of the header.
func isFiller(cells, headers []string) bool {
	at := slices.IndexFunc(cells, func(text string) bool { return !rulePattern.MatchString(text) })
	return at < 0 || strings.HasPrefix(cells[0], "#") || totalPattern.MatchString(cells[at]) || slices.Equal(cells, headers)
}

func tableRow(place string, headers, cells []string) *Row {
	r := NewRow(place)
	for i, header := range headers {
		if header != "" && i < len(cells) {
			r.Add(header, cells[i])
		} else if header != "" {
			r.Add(header, nil)
		}
	}
	return r
}
