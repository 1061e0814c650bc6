package sheet

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Row is one entry of an export. Its readers take keys (see KeyOf) in order of
// preference, return a zero for what is absent, and keep their first error in Err.
type Row struct {
	// Place names the file and the line or entry, for messages.
	Place string
	Cells []*Cell
	Err   error
	// decimalMark is the file's, or empty if it is not known.
	decimalMark string
}

// Cell holds a string from a table, or any JSON value.
type Cell struct {
	Header, Key string
	Value       any
	// Field and Factor are set by --column. A factor overrides any unit.
	Field  string
	Factor float64

	// Readers note that they asked for the cell, and the unit they took for want of one.
	Wanted      bool
	GuessedUnit Measure

	// unit is the one that the header names, if any.
	unit string
	// plainHeader is what SameHeader compares.
	plainHeader string
}

// MemberPattern matches the headers that name one member of a map. They keep their spelling as a key.
var MemberPattern = regexp.MustCompile(`^(resources|resources_used|stats|metrics|aggregate):(.+)$`)

// NewRow returns a row without cells.
func NewRow(place string) *Row { return &Row{Place: place, decimalMark: "."} }

// NewCell returns a cell without a value. Copying one is much cheaper than making it again.
func NewCell(header string) Cell {
	key, unit := KeyOf(header)
	return Cell{Header: header, Key: key, unit: unit, plainHeader: plainHeader(header)}
}

// AssumeUnit gives the cell a unit, such as "mb" or "bytes", for when neither its header nor its value names one.
func (c *Cell) AssumeUnit(unit string) { c.unit = cmp.Or(c.unit, unit) }

// Add appends a cell.
func (r *Row) Add(header string, value any) {
	cell := NewCell(header)
	cell.Value = value
	r.Cells = append(r.Cells, &cell)
}

// KeyOf makes "Memory MB Used", "memory_mb_used" and "Memory used (GiB)" one key.
// "Memory used (%)" is another, since it is another quantity.
func KeyOf(header string) (key, unit string) {
	if MemberPattern.MatchString(header) {
		return header, ""
	}
	words := partRunTogether(wordsOf(header))
	for _, word := range words {
		if slices.Contains([]string{percent, "percentage", "pct"}, word) {
			key = key + percent
			unit = percent
		} else if _, isUnit := units[word]; isUnit {
			unit = word
		} else if word != "total" || len(words) == 1 {
			key += word
		}
	}
	return key, unit
}

// runTogether matches a word in which "total" or a unit is joined to a quantity, as in MemoryTotalGB.
var runTogether = regexp.MustCompile(`^(total)?(.{3,}?)(total)?([kmgt]i?b|bytes)?$`)

func partRunTogether(words []string) []string {
	var parted []string
	for _, word := range words {
		match := runTogether.FindStringSubmatch(word)
		if match == nil {
			parted = append(parted, word)
			continue
		}
		parted = append(parted, slices.DeleteFunc(match[1:], func(part string) bool { return part == "" })...)
	}
	return parted
}

func wordsOf(header string) []string {
	header = strings.ReplaceAll(strings.ToLower(header), "%", " "+percent+" ")
	return strings.FieldsFunc(header, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// SameHeader ignores letter case, spaces and punctuation.
func SameHeader(a, b string) bool { return plainHeader(a) == plainHeader(b) }

func plainHeader(header string) string { return strings.Join(wordsOf(header), "") }

// Under returns the first cell that has the header by SameHeader, or nil.
func (r *Row) Under(header string) *Cell {
	plain := plainHeader(header)
	for _, c := range r.Cells {
		if c.plainHeader == plain {
			return c
		}
	}
	return nil
}

// Fail keeps an error about a cell, unless the row has one already.
func (r *Row) Fail(c *Cell, format string, args ...any) {
	if r.Err == nil {
		r.Err = fmt.Errorf("%s: %s %s", r.Place, c.Header, fmt.Sprintf(format, args...))
	}
}

// HeadersOf lists the headers for a message.
func HeadersOf(cells []*Cell) string {
	var headers []string
	for _, c := range cells {
		headers = append(headers, c.Header)
	}
	return strings.Join(headers, ", ")
}

// Has says whether there is a column for one of the keys, be its cell blank or not.
func (r *Row) Has(keys ...string) bool {
	return slices.ContainsFunc(r.Cells, func(c *Cell) bool { return slices.Contains(keys, c.Key) })
}

// HasAll says whether there is a column for each of the keys.
func (r *Row) HasAll(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return !r.Has(key) })
}

// Find returns the cell that holds a value, or nil.
func (r *Row) Find(keys ...string) (found *Cell) {
	for _, key := range keys {
		for _, c := range r.Cells {
			if c.Key != key || (found != nil && found.Key != key) {
				continue
			}
			c.Wanted = true
			switch {
			case isBlank(c.Value):
			case found == nil:
				found = c
			case found.unit != c.unit || !reflect.DeepEqual(found.Value, c.Value):
				r.Fail(found, "and %s are two columns for one thing; remove one, or choose with --column", c.Header)
			}
		}
	}
	return found
}

var blanks = []string{"", "-", "–", "—", "?", "n/a", "#n/a", "none", "null", "nan", `\n`}

func isBlank(value any) bool {
	text, isText := value.(string)
	return value == nil || isText && slices.Contains(blanks, strings.ToLower(strings.TrimSpace(text)))
}

// Scalar is empty for a list, a map or null.
func Scalar(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case bool:
		return strconv.FormatBool(value)
	}
	return ""
}

// Describe shows a value in a message.
func Describe(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case []any:
		return "a list"
	case map[string]any:
		return "a map"
	}
	return fmt.Sprintf("%.60q", Scalar(value))
}

// Text reads a scalar, without the space around it.
func (r *Row) Text(keys ...string) string {
	c := r.Find(keys...)
	if c == nil {
		return ""
	}
	text := strings.TrimSpace(Scalar(c.Value))
	if text == "" {
		r.Fail(c, "must be text, not %s", Describe(c.Value))
	}
	return text
}

// Name is text that must be there.
func (r *Row) Name(key string) string {
	text := r.Text(key)
	if text == "" && r.Err == nil {
		r.Err = fmt.Errorf("%s: the %s is missing", r.Place, key)
	}
	return text
}

// Boolean reads the usual spellings of true and false.
func Boolean(text string) (value, isBoolean bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "t", "on", "1":
		return true, true
	case "false", "no", "n", "f", "off", "0":
		return false, true
	}
	return false, false
}

// Flag reads a boolean, which the column may also spell as the words yes and no.
func (r *Row) Flag(yes, no string, keys ...string) *bool {
	word := strings.ToLower(r.Text(keys...))
	value, isBoolean := Boolean(word)
	switch {
	case word == "" || word == "unknown":
		return nil
	case isBoolean || word == yes || word == no:
		return new(value || word == yes)
	}
	r.Fail(r.Find(keys...), "must be %s or %s, not %s", yes, no, Describe(word))
	return nil
}

// Structure reads a list or a map, which a table writes as a Python or JSON literal.
// Other text is returned as it is.
func (r *Row) Structure(c *Cell) any {
	text, _ := c.Value.(string)
	text = strings.TrimSpace(text)
	if text == "" || !strings.ContainsAny(text[:1], "[{") {
		return c.Value
	}
	value, err := parseLiteral(text)
	if err != nil {
		r.Fail(c, "must be a Python or JSON literal, not %s", Describe(text))
	}
	return value
}

// List also reads "a, b". Of a map in the list, it takes the uuid.
func (r *Row) List(keys ...string) (list []string) {
	c := r.Find(keys...)
	if c == nil {
		return nil
	}
	switch value := r.Structure(c).(type) {
	case []any:
		for _, member := range value {
			if object, ok := member.(map[string]any); ok {
				member = object["uuid"]
			}
			if Scalar(member) == "" {
				r.Fail(c, "must hold names, not %s", Describe(member))
			}
			list = append(list, strings.TrimSpace(Scalar(member)))
		}
	case map[string]any:
		r.Fail(c, "must be a list, not a map")
	default:
		for name := range strings.FieldsFuncSeq(Scalar(value), func(r rune) bool { return strings.ContainsRune(",;\n", r) }) {
			name = strings.TrimSpace(name)
			if name != "" {
				list = append(list, name)
			}
		}
	}
	return list
}

// Map also reads the client's "a='1', b='2'". It is nil if the cell holds anything else.
func (r *Row) Map(c *Cell) map[string]any {
	value := r.Structure(c)
	if text, ok := value.(string); ok {
		return parsePairs(text)
	}
	object, _ := value.(map[string]any)
	return object
}

// Properties reads a map of texts. The result is never nil.
func (r *Row) Properties(keys ...string) map[string]string {
	result := map[string]string{}
	c := r.Find(keys...)
	if c == nil {
		return result
	}
	object := r.Map(c)
	if object == nil {
		r.Fail(c, "must be a map, not %s", Describe(c.Value))
	}
	for key, member := range object {
		if member != nil {
			result[key] = Scalar(member)
		}
		if member != nil && member != "" && result[key] == "" {
			r.Fail(c, "must hold text under %q, not %s", key, Describe(member))
		}
	}
	return result
}
