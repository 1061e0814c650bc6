package export

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// row is one entry of an export. Its readers take keys (see keyOf) in order of
// preference, return a zero for what is absent, and keep their first error.
type row struct {
	place string
	// decimalMark is the file's, or empty if it is not known.
	decimalMark string
	cells       []*cell
	err         error
}

// cell holds a string from a table, or any JSON value.
type cell struct {
	header, key string
	value       any
	// unit is the one that the header names, if any.
	unit string
	// field and factor are set by --column. A factor overrides any unit.
	field  string
	factor float64

	// Readers note that they asked for the cell, and the unit they took for want of one.
	wanted      bool
	guessedUnit measure
}

func newRow(place string) *row { return &row{place: place, decimalMark: "."} }

func (r *row) add(header string, value any) {
	key, unit := keyOf(header)
	r.cells = append(r.cells, &cell{header: header, key: key, unit: unit, value: value})
}

// keyOf makes "Memory MB Used", "memory_mb_used" and "Memory used (GiB)" one key.
func keyOf(header string) (key, unit string) {
	if memberPattern.MatchString(header) {
		return header, ""
	}
	words := wordsOf(header)
	for _, word := range words {
		if _, isUnit := units[word]; isUnit {
			unit = word
		} else if word != "total" || len(words) == 1 {
			key += word
		}
	}
	return key, unit
}

func wordsOf(header string) []string {
	return strings.FieldsFunc(strings.ToLower(header), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func sameHeader(a, b string) bool { return slices.Equal(wordsOf(a), wordsOf(b)) }

func (r *row) fail(c *cell, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s: %s %s", r.place, c.header, fmt.Sprintf(format, args...))
	}
}

func headersOf(cells []*cell) string {
	var headers []string
	for _, c := range cells {
		headers = append(headers, c.header)
	}
	return strings.Join(headers, ", ")
}

// has says whether there is a column for one of the keys, be its cell blank or not.
func (r *row) has(keys ...string) bool {
	return slices.ContainsFunc(r.cells, func(c *cell) bool { return slices.Contains(keys, c.key) })
}

func (r *row) hasAll(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return !r.has(key) })
}

// find returns the cell that holds a value, or nil.
func (r *row) find(keys ...string) (found *cell) {
	for _, key := range keys {
		for _, c := range r.cells {
			if c.key != key || (found != nil && found.key != key) {
				continue
			}
			c.wanted = true
			switch {
			case isBlank(c.value):
			case found == nil:
				found = c
			case found.unit != c.unit || !reflect.DeepEqual(found.value, c.value):
				r.fail(found, "and %s are two columns for one thing; remove one, or choose with --column", c.header)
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

// scalar is empty for a list, a map or null.
func scalar(value any) string {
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

// describe shows a value in a message.
func describe(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case []any:
		return "a list"
	case map[string]any:
		return "a map"
	}
	return fmt.Sprintf("%.60q", scalar(value))
}

func (r *row) text(keys ...string) string {
	c := r.find(keys...)
	if c == nil {
		return ""
	}
	text := strings.TrimSpace(scalar(c.value))
	if text == "" {
		r.fail(c, "must be text, not %s", describe(c.value))
	}
	return text
}

// name is text that must be there.
func (r *row) name(key string) string {
	text := r.text(key)
	if text == "" && r.err == nil {
		r.err = fmt.Errorf("%s: the %s is missing", r.place, key)
	}
	return text
}

// flag reads a boolean, which the column may also spell as the words yes and no.
func (r *row) flag(yes, no string, keys ...string) *bool {
	switch word := strings.ToLower(r.text(keys...)); word {
	case "", "unknown":
	case yes, "true", "yes", "y", "t", "on", "1":
		return new(true)
	case no, "false", "no", "n", "f", "off", "0":
		return new(false)
	default:
		r.fail(r.find(keys...), "must be %s or %s, not %s", yes, no, describe(word))
	}
	return nil
}

// structure reads a list or a map, which a table writes as a Python or JSON literal.
// Other text is returned as it is.
func (r *row) structure(c *cell) any {
	text, _ := c.value.(string)
	if text = strings.TrimSpace(text); text == "" || !strings.ContainsAny(text[:1], "[{") {
		return c.value
	}
	value, err := parseLiteral(text)
	if err != nil {
		r.fail(c, "must be a Python or JSON literal, not %s", describe(text))
	}
	return value
}

// list also reads "a, b". Of a map in the list, it takes the uuid.
func (r *row) list(keys ...string) (list []string) {
	c := r.find(keys...)
	if c == nil {
		return nil
	}
	switch value := r.structure(c).(type) {
	case []any:
		for _, member := range value {
			if object, ok := member.(map[string]any); ok {
				member = object["uuid"]
			}
			if scalar(member) == "" {
				r.fail(c, "must hold names, not %s", describe(member))
			}
			list = append(list, strings.TrimSpace(scalar(member)))
		}
	case map[string]any:
		r.fail(c, "must be a list, not a map")
	default:
		for name := range strings.FieldsFuncSeq(scalar(value), func(r rune) bool { return strings.ContainsRune(",;\n", r) }) {
			if name = strings.TrimSpace(name); name != "" {
				list = append(list, name)
			}
		}
	}
	return list
}

// properties also reads the client's "a='1', b='2'". The result is never nil.
func (r *row) properties(keys ...string) map[string]string {
	result := map[string]string{}
	c := r.find(keys...)
	if c == nil {
		return result
	}
	value := r.structure(c)
	if text, ok := value.(string); ok {
		value = parsePairs(text)
	}
	object, _ := value.(map[string]any)
	if object == nil {
		r.fail(c, "must be a map, not %s", describe(c.value))
	}
	for key, member := range object {
		if member != nil {
			result[key] = scalar(member)
		}
		if member != nil && member != "" && result[key] == "" {
			r.fail(c, "must hold text under %q, not %s", key, describe(member))
		}
	}
	return result
}
