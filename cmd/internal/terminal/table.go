package terminal

import (
	"fmt"
	"io"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/novasched/novasched/worker/view"
)

const gap = "  "

// Right is a cell's text that aligns as numbers do.
type Right string

// Table collects rows. Its zero value is a table without a header.
type Table struct {
	// Indent begins every line.
	Indent string

	header  []string
	rows    [][]string
	columns []column
}

type column struct {
	width int
	right bool
	used  bool
}

// NewTable returns a table with these column titles.
func NewTable(header ...string) *Table {
	t := new(Table)
	for i, title := range header {
		t.header = append(t.header, t.measure(i, title))
	}
	return t
}

// Add appends a row. Cells are printed as by fmt.Sprint, floats with three
// decimals, and made safe for a terminal. A column that holds a number or a
// Right is aligned to the right.
func (t *Table) Add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		text, right := format(cell)
		row[i] = t.measure(i, text)
		t.columns[i].right = t.columns[i].right || right
		t.columns[i].used = t.columns[i].used || text != ""
	}
	t.rows = append(t.rows, row)
}

func format(cell any) (text string, right bool) {
	switch cell := cell.(type) {
	case float64:
		return fmt.Sprintf("%.3f", cell), true
	case int, int32, int64, uint32, uint64, Right:
		return fmt.Sprint(cell), true
	default:
		return fmt.Sprint(cell), false
	}
}

// measure widens column i to hold a text, and returns the text as it will be printed.
func (t *Table) measure(i int, text string) string {
	if i == len(t.columns) {
		t.columns = append(t.columns, column{})
	}
	text = view.Safe(text)
	t.columns[i].width = max(t.columns[i].width, uniseg.StringWidth(text))
	return text
}

// Write prints the table. A column that is empty in every row is left out.
func (t *Table) Write(out io.Writer) error {
	_, err := io.WriteString(out, t.String())
	return err
}

// String returns what Write prints.
func (t *Table) String() string {
	var text strings.Builder
	if t.header != nil {
		text.WriteString(t.line(t.header))
	}
	for _, row := range t.rows {
		text.WriteString(t.line(row))
	}
	return text.String()
}

func (t *Table) line(row []string) string {
	cells := make([]string, 0, len(row))
	for i, text := range row {
		column := t.columns[i]
		if !column.used && len(t.rows) > 0 {
			continue
		}
		padding := strings.Repeat(" ", column.width-uniseg.StringWidth(text))
		if column.right {
			cells = append(cells, padding+text)
		} else {
			cells = append(cells, text+padding)
		}
	}
	return strings.TrimRight(t.Indent+strings.Join(cells, gap), " ") + "\n"
}

// Cut returns as much of a line as fits in width cells.
func Cut(line string, width int) string {
	for clusters := uniseg.NewGraphemes(line); clusters.Next(); {
		width -= clusters.Width()
		if width < 0 {
			end, _ := clusters.Positions()
			return line[:end]
		}
	}
	return line
}
