package sheet

import (
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const (
	// sureHeader is how many known names make a row a header beyond doubt.
	sureHeader = 3
	// batchBytes is about how much of a table is held back, so that its numbers can show the decimal mark.
	batchBytes = 1 << 20
)

var (
	rulePattern  = regexp.MustCompile("^[-+=|:`.\\s]*$")
	totalPattern = regexp.MustCompile(`(?i)^(grand |sub)?(totals?|sum):?$`)
)

// table makes rows of the cells of CSV or of a drawn table.
type table struct {
	*parser
	comma   rune
	headers []string
	// columns holds an empty cell for each header.
	columns []Cell
	marks   decimalMarks
	// batch holds the rows that are held back, which have size bytes of text.
	batch []*Row
	size  int
}

func (p *parser) newTable(headers []string, comma rune) *table {
	t := &table{parser: p, comma: comma, headers: headers}
	for _, header := range headers {
		t.columns = append(t.columns, NewCell(header))
	}
	return t
}

// isFieldValue tells the table in which a client shows one thing, with a line for each field.
func isFieldValue(headers []string) bool {
	return len(headers) == 2 && SameHeader(headers[1], "value") && (SameHeader(headers[0], "field") || SameHeader(headers[0], "property"))
}

func (t *table) add(line int, cells []string) error {
	switch {
	case isFiller(cells, t.headers):
		return nil
	case len(cells) > len(t.headers) && strings.Join(cells[len(t.headers):], "") != "":
		return t.errorf(line, "there are %d cells, but the header has %d", len(cells), len(t.headers))
	case isFieldValue(t.headers):
		if len(t.batch) == 0 {
			t.batch = append(t.batch, NewRow(t.place(line)))
		}
		t.batch[0].Add(cells[0], strings.Join(cells[1:], ""))
		return nil
	}
	r := NewRow(t.place(line))
	for i, cell := range t.columns {
		if i < len(cells) {
			cell.Value = cells[i]
			t.size = t.size + len(cells[i]) + 1
		}
		if cell.Header != "" {
			r.Cells = append(r.Cells, &cell)
		}
	}
	t.batch = append(t.batch, r)
	if t.size > batchBytes {
		return t.flush()
	}
	return nil
}

// flush hands over the rows that were held back.
func (t *table) flush() error {
	t.marks.learn(t.batch, t.handler.IsHeader)
	for _, r := range t.batch {
		r.decimalMark = t.marks.mark(t.comma)
		if err := t.handler.Row(r); err != nil {
			return err
		}
	}
	t.batch = nil
	t.size = 0
	return nil
}

// readCSV reads up to a prompt, another table's header, or the end of the file.
func (p *parser) readCSV(comma rune) error {
	reader := newCSV(p.lines, comma)
	above := p.number
	var t *table
	for t == nil || !p.endsCSV(comma) {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if invalid, ok := errors.AsType[*csv.ParseError](err); ok {
			return p.errorf(above+invalid.StartLine, "%v; a cell that holds a quote must be in quotes, with its own doubled", invalid.Err)
		}
		line, _ := reader.FieldPos(0)
		cells = trimCells(cells)
		switch {
		case t == nil:
			t = p.newTable(cells, comma)
		case len(cells) < len(t.headers) && p.midLine && !isFiller(cells, t.headers):
			err = p.errorf(above+line, "the row is cut off: it has %d cells of %d, and no line end", len(cells), len(t.headers))
		default:
			err = t.add(above+line, cells)
		}
		if err != nil {
			return err
		}
	}
	return t.flush()
}

// endsCSV looks at the next line that is not empty, as the CSV reader would.
func (p *parser) endsCSV(comma rune) bool {
	at := 0
	for p.peek(at) == "\n" {
		at++
	}
	line := p.peek(at)
	if promptPattern.MatchString(line) {
		return true
	}
	first, _, _ := strings.Cut(line, string(comma))
	if !p.handler.IsHeader(first) && !SameHeader(first, "field") {
		return false
	}
	// Words such as "up" and "disabled" name columns too, but no client's header has a digit.
	_, known := p.bestSeparator(line)
	return known >= sureHeader && !strings.ContainsAny(line, "0123456789")
}

func newCSV(text io.Reader, comma rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma = comma
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = comma != '\t'
	reader.LazyQuotes = comma == '|'
	return reader
}

// bestSeparator picks the separator that splits a line into the most known column names.
func (p *parser) bestSeparator(line string) (best rune, most int) {
	for _, comma := range ",;\t|" {
		reader := newCSV(strings.NewReader(line), comma)
		reader.LazyQuotes = true
		cells, _ := reader.Read()
		if known := p.countKnown(trimCells(cells)); known > most {
			best = comma
			most = known
		}
	}
	return best, most
}

func (p *parser) countKnown(headers []string) (known int) {
	if isFieldValue(headers) {
		return sureHeader
	}
	for _, header := range headers {
		if p.handler.IsHeader(header) {
			known++
		}
	}
	return known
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
	return at < 0 || strings.HasPrefix(cells[0], "#") || slices.Equal(cells, headers) ||
		totalPattern.MatchString(cells[at]) && !isFieldValue(headers)
}
