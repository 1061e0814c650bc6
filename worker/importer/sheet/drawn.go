package sheet

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

// A drawn table is what the openstack client prints by default, or a table in Markdown.
// The client wraps long cells to fit a terminal, and draws no rule between rows, so this
// file has to tell a new row from the continuation of one.

const (
	// narrowestWrap is the least width to which the client wraps a column.
	narrowestWrap = 8
	// mostNameLines is more lines than the name of any field is wrapped to.
	mostNameLines = 5
)

var (
	borderPattern = regexp.MustCompile(`^\s*\+[-+=]+\+\s*$`)
	// uuidPrefix matches the first lines of a wrapped UUID, and a whole one.
	uuidPrefix = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){0,3}(-[0-9a-f]{0,12})?$`)
)

var (
	boxBorder = regexp.MustCompile(`^\s*[\x{2500}-\x{257f}]{2,}\s*$`)
	boxBars   = strings.NewReplacer("│", "|", "┃", "|", "║", "|")
)

// plainDrawing redraws a line of a table in box-drawing characters, such as Proxmox prints, with those of ASCII.
func plainDrawing(line string) string {
	switch {
	case boxBorder.MatchString(line):
		return "+-+\n"
	case strings.IndexAny(strings.TrimSpace(line), "│┃║") == 0:
		return boxBars.Replace(line)
	}
	return line
}

func (p *parser) peekDrawn(at int) string { return plainDrawing(p.peek(at)) }

func (p *parser) nextDrawn() string { return plainDrawing(p.next()) }

func isDrawnLine(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "|") }

// beginsDrawn takes any table with a border for one, so that the handler can say what is wrong with it.
func (p *parser) beginsDrawn(at int) bool {
	line := p.peekDrawn(at)
	if borderPattern.MatchString(line) {
		return isDrawnLine(p.peekDrawn(at + 1))
	}
	return isDrawnLine(line) && p.countKnown(trimCells(betweenBars(line))) > 0
}

func betweenBars(line string) []string {
	return strings.Split(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(line), "|"), "|"), "|")
}

// drawn gathers the lines of one row at a time.
type drawn struct {
	*table
	// widths are those of the columns, without their padding.
	widths []int
	// held has the cells of each line of the row that begins on line heldAt.
	held   [][]string
	heldAt int
}

func (p *parser) readDrawn() error {
	bordered := borderPattern.MatchString(p.peekDrawn(0))
	if bordered {
		p.nextDrawn()
	}
	d := drawn{}
	headers := betweenBars(p.nextDrawn())
	for _, header := range headers {
		d.widths = append(d.widths, uniseg.StringWidth(header)-2)
	}
	d.table = p.newTable(trimCells(headers), '|')
	closed := false
	// After a border, another border begins the next table.
	for isDrawnLine(p.peekDrawn(0)) || !closed && borderPattern.MatchString(p.peekDrawn(0)) {
		line := p.nextDrawn()
		closed = borderPattern.MatchString(line)
		if closed && !isFieldValue(d.headers) {
			if err := d.endRow(); err != nil {
				return err
			}
		}
		if closed || rulePattern.MatchString(line) && strings.Contains(line, "--") {
			continue
		}
		if err := d.addLine(line, bordered); err != nil {
			return err
		}
	}
	if bordered && !closed {
		p.handler.Doubt("tables end without their last border, so rows may be missing", p.place(p.number))
	}
	if err := d.endRow(); err != nil {
		return err
	}
	return d.flush()
}

func (d *drawn) addLine(line string, bordered bool) error {
	cells := d.split(line)
	if len(cells) != len(d.headers) || bordered && !strings.HasSuffix(strings.TrimSpace(line), "|") {
		return d.errorf(d.number, "the row does not fit the header's %d columns, as when a terminal cut or folded it; %s", len(d.headers), exportAsJSON)
	}
	if len(d.held) > 0 && !isFieldValue(d.headers) && (!bordered || !d.continues(cells)) {
		if err := d.endRow(); err != nil {
			return err
		}
	}
	if len(d.held) == 0 {
		d.heldAt = d.number
	}
	d.held = append(d.held, cells)
	return nil
}

// split goes by the widths of the columns where a cell holds a bar of its own.
func (d *drawn) split(line string) []string {
	var cells []string
	parts := betweenBars(line)
	spare := len(parts) - len(d.headers)
	for _, part := range parts {
		if last := len(cells) - 1; spare > 0 && last >= 0 && last < len(d.widths) && uniseg.StringWidth(cells[last]) < d.widths[last]+2 {
			cells[last] += "|" + part
			spare--
		} else {
			cells = append(cells, part)
		}
	}
	return trimCells(cells)
}

// continues says whether a line belongs to the row above. The first column decides:
// it is blank on such a line, unless it is wrapped itself.
func (d *drawn) continues(cells []string) bool {
	if cells[0] == "" {
		return true
	}
	if id := d.join(d.held, 0); uuidPrefix.MatchString(id) {
		return len(id) < len("00000000-0000-0000-0000-000000000000") && uuidPrefix.MatchString(id+cells[0]) && strings.Contains(id+cells[0], "-")
	}
	// Flavors and resource classes have ids of any form, but their rows always hold numbers.
	hasNumber := func(cells []string) bool { return slices.ContainsFunc(cells[1:], plainNumber.MatchString) }
	return slices.Contains([]string{"id", "resourceclass"}, d.columns[0].Key) &&
		d.runsOn(d.held[len(d.held)-1][0], 0) && hasNumber(d.held[0]) && !hasNumber(cells)
}

// runsOn says whether a line of a cell may end in the middle of a word.
func (d *drawn) runsOn(text string, column int) bool {
	return d.widths[column] >= narrowestWrap && (strings.HasSuffix(text, "-") || uniseg.StringWidth(text) == d.widths[column])
}

// join undoes the wrapping of one column. The client breaks a line at a space, which
// it drops, or after a hyphen. It breaks inside a word only if the word is wider than the column.
func (d *drawn) join(lines [][]string, column int) string {
	var text strings.Builder
	above := ""
	for _, cells := range lines {
		piece := cells[column]
		if piece == "" {
			continue
		}
		firstWord, _, _ := strings.Cut(piece, " ")
		word := above[strings.LastIndex(above, " ")+1:] + firstWord
		isLong := uniseg.StringWidth(word) > d.widths[column] || firstWord == piece && strings.HasSuffix(piece, "-")
		broken := strings.HasSuffix(above, "-") && !strings.HasSuffix(above, " -") || d.runsOn(above, column) && isLong
		if above != "" && !broken {
			text.WriteByte(' ')
		}
		text.WriteString(piece)
		above = piece
	}
	return text.String()
}

// endRow joins the held lines. In a table of Field and Value, those are all of its lines.
func (d *drawn) endRow() error {
	for len(d.held) > 0 {
		height := len(d.held)
		if isFieldValue(d.headers) {
			height = d.fieldHeight()
		}
		cells := d.held[0]
		if height > 1 {
			cells = make([]string, len(d.headers))
			for column := range cells {
				cells[column] = d.join(d.held[:height], column)
			}
			d.handler.Doubt("wrapped tables were joined, which can lose a space where a line ends (-f json is exact)", d.name)
		}
		if err := d.add(d.heldAt, cells); err != nil {
			return err
		}
		d.held = d.held[height:]
	}
	return nil
}

// fieldHeight counts the lines of the first held field. The longest name always fills
// its column, so a full line runs on only where that makes a name that is known.
func (d *drawn) fieldHeight() int {
	height := 1
	for at := 1; at < len(d.held) && at < mostNameLines && d.runsOn(d.held[at-1][0], 0); at++ {
		if height == at && strings.HasSuffix(d.held[at-1][0], "-") || d.handler.IsHeader(d.join(d.held[:at+1], 0)) {
			height = at + 1
		}
	}
	for height < len(d.held) && d.held[height][0] == "" {
		height++
	}
	return height
}
