package sheet

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/novasched/novasched/messages"
)

// Measure is the unit of a field, in bytes. A field that counts things has none.
type Measure float64

// The measures of Nova's fields.
const (
	Things    Measure = 0
	Megabytes Measure = 1 << 20
	Gigabytes Measure = 1 << 30
)

// units are sizes in bytes, and thousandths of a CPU. As in Nova, a GB is 1,024 MB.
var units = map[string]float64{
	"milli": milli, "millicores": milli, "bytes": 1, "kb": 1 << 10, "kib": 1 << 10,
	"mb": 1 << 20, "mib": 1 << 20, "gb": 1 << 30, "gib": 1 << 30, "tb": 1 << 40, "tib": 1 << 40,
}

const milli = 0.001

// percent is the unit of a column that holds a share of some amount.
const percent = "percent"

var (
	unitSuffix   = regexp.MustCompile(`^(.*\d)[\s\pZ]*([A-Za-z]+)$`)
	impliesUnit  = regexp.MustCompile(`[mg]b|^diskavailableleast$`)
	plainNumber  = regexp.MustCompile(`^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$`)
	oneMark      = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	pointDecimal = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((,\d\d)*,\d{3}|([,'’\pZ]\d{3})+)(\.\d+)?$`)
	commaDecimal = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([.'’\pZ]\d{3})+(,\d+)?$`)
	showsPoint   = regexp.MustCompile(`^(\d+\.(\d\d?|\d{4,})|\d{1,3},\d{3},\d{3})$`)
	showsComma   = regexp.MustCompile(`^(\d+,(\d\d?|\d{4,})|\d{1,3}\.\d{3}\.\d{3})$`)
	groupMarks   = regexp.MustCompile(`['’\pZ]`)

	errNoNumber  = errors.New("must be a number")
	errAmbiguous = errors.New("could be a fraction or thousands; it must be written as 1024, or as 1.0240")
)

// decimalMarks notes which decimal marks a table's numbers show beyond doubt.
type decimalMarks struct{ points, commas bool }

func (d *decimalMarks) learn(rows []*Row, isHeader func(string) bool) {
	for _, r := range rows {
		for _, c := range r.Cells {
			text := Scalar(c.Value)
			point := showsPoint.MatchString(text)
			comma := showsComma.MatchString(text)
			if (point || comma) && isHeader(c.Header) {
				d.points = d.points || point
				d.commas = d.commas || comma
			}
		}
	}
}

// mark is empty if the numbers disagree, or if none shows a mark and the separator gives no hint.
func (d *decimalMarks) mark(separator rune) string {
	switch {
	case d.commas && !d.points:
		return ","
	case !d.commas && (d.points || separator == ','):
		return "."
	}
	return ""
}

// parseNumber reads a number as spreadsheets of any country save it. Unless the
// decimal mark is known, 1.024 and 1,024 are plain only where no fraction can stand.
func parseNumber(text, decimalMark string, whole bool) (float64, error) {
	text = strings.Replace(width.Narrow.String(text), "−", "-", 1)
	switch lone := oneMark.MatchString(text); {
	case lone && decimalMark != "" && strings.Contains(text, decimalMark):
	case lone && (decimalMark != "" || whole && !strings.HasSuffix(text, "000")):
		text = strings.NewReplacer(",", "", ".", "").Replace(text)
	case lone:
		return 0, errAmbiguous
	case plainNumber.MatchString(text):
	case pointDecimal.MatchString(text):
		text = strings.ReplaceAll(groupMarks.ReplaceAllString(text, ""), ",", "")
	case commaDecimal.MatchString(text):
		text = strings.ReplaceAll(groupMarks.ReplaceAllString(text, ""), ".", "")
	default:
		return 0, errNoNumber
	}
	number, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil {
		return 0, errNoNumber
	}
	return number, nil
}

// quantity converts a cell from the unit that it or its header names.
func (r *Row) quantity(c *Cell, m Measure, whole bool) (value float64, converted bool) {
	text := strings.TrimSpace(Scalar(c.Value))
	unit := c.unit
	if match := unitSuffix.FindStringSubmatch(text); match != nil && units[strings.ToLower(match[2])] != 0 {
		text = match[1]
		unit = strings.ToLower(match[2])
	}
	if c.Factor == 0 && c.unit == percent {
		r.Fail(c, "is a percentage, not an amount")
	}
	factor := cmp.Or(c.Factor, 1)
	if size := units[unit]; c.Factor == 0 && size != 0 {
		if (size == milli) != (m == Things) {
			r.Fail(c, "is in %s, which does not measure this field", unit)
		}
		factor = size / cmp.Or(float64(m), 1)
	} else if c.Factor == 0 && !impliesUnit.MatchString(c.Key) {
		c.GuessedUnit = m
	}
	value, isNumber := c.Value.(float64)
	if !isNumber {
		var err error
		value, err = parseNumber(text, r.decimalMark, whole && factor <= 1)
		if err != nil {
			r.Fail(c, "%v, not %s", err, Describe(c.Value))
		}
	}
	return value * factor, factor != 1
}

// Number reads a number that may have a fraction.
func (r *Row) Number(keys ...string) *float64 {
	c := r.Find(keys...)
	if c == nil {
		return nil
	}
	value, _ := r.quantity(c, Things, false)
	return &value
}

// Signed reads a whole number. What a change of unit leaves over is rounded by round.
func (r *Row) Signed(m Measure, round func(float64) float64, keys ...string) *int64 {
	c := r.Find(keys...)
	if c == nil {
		return nil
	}
	value, converted := r.quantity(c, m, true)
	if converted {
		value = round(math.Round(value*1e6) / 1e6)
	}
	if value != math.Trunc(value) || math.Abs(value) > messages.MaxCount {
		r.Fail(c, "must be a whole number up to %d, not %s", int64(messages.MaxCount), Describe(c.Value))
	}
	return new(int64(value))
}

// Count is Signed for what cannot be negative.
func (r *Row) Count(m Measure, round func(float64) float64, keys ...string) *int64 {
	n := r.Signed(m, round, keys...)
	if n != nil && *n < 0 {
		r.Fail(r.Find(keys...), "must not be negative, as %d is", *n)
	}
	return n
}
