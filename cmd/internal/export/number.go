package export

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
)

// measure is the unit of a field, in bytes. A field that counts things has none.
type measure float64

const (
	things    measure = 0
	megabytes measure = 1 << 20
	gigabytes measure = 1 << 30
)

// units are sizes in bytes, and thousandths of a CPU. As in Nova, a GB is 1,024 MB.
var units = map[string]float64{
	"milli": milli, "millicores": milli, "bytes": 1, "kb": 1 << 10, "kib": 1 << 10,
	"mb": 1 << 20, "mib": 1 << 20, "gb": 1 << 30, "gib": 1 << 30, "tb": 1 << 40, "tib": 1 << 40,
}

const milli = 0.001

var (
	unitSuffix   = regexp.MustCompile(`^(.*\d)[\s\pZ]*([A-Za-z]+)$`)
	plainNumber  = regexp.MustCompile(`^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$`)
	oneMark      = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	pointDecimal = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((,\d\d)*,\d{3}|([,'’\pZ]\d{3})+)(\.\d+)?$`)
	commaDecimal = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([.'’\pZ]\d{3})+(,\d+)?$`)
	groupMarks   = regexp.MustCompile(`['’\pZ]`)

	errNoNumber  = errors.New("must be a number")
	errAmbiguous = errors.New("must be written without a mark for thousands, and with other than three decimals")
)

// parseNumber reads a number as spreadsheets of any country save it. A lone mark
// before three digits is the hard case. A file separated by commas has decimal
// points; in any other, 1.024 and 1,024 are plain only where no fraction can stand.
func parseNumber(text string, comma rune, whole bool) (float64, error) {
	text = strings.Replace(text, "−", "-", 1)
	switch lone := oneMark.MatchString(text); {
	case lone && comma == ',':
		text = strings.ReplaceAll(text, ",", "")
	case lone && whole && !strings.HasSuffix(text, "000"):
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
func (r *row) quantity(c *cell, m measure, whole bool) (value float64, converted bool) {
	text, unit := strings.TrimSpace(scalar(c.value)), c.unit
	if match := unitSuffix.FindStringSubmatch(text); match != nil && units[strings.ToLower(match[2])] != 0 {
		text, unit = match[1], strings.ToLower(match[2])
	}
	factor := cmp.Or(c.factor, 1)
	if size := units[unit]; c.factor == 0 && size != 0 {
		if (size == milli) != (m == things) {
			r.fail(c, "is in %s, which does not measure this field", unit)
		}
		factor = size / cmp.Or(float64(m), 1)
	} else if c.factor == 0 && c.key != "diskavailableleast" && !strings.Contains(c.key, "mb") && !strings.Contains(c.key, "gb") {
		c.guessedUnit = m
	}
	value, isNumber := c.value.(float64)
	if !isNumber {
		var err error
		if value, err = parseNumber(text, r.comma, whole && factor <= 1); err != nil {
			r.fail(c, "%v, not %s", err, describe(c.value))
		}
	}
	return value * factor, factor != 1
}

func (r *row) number(keys ...string) *float64 {
	c := r.find(keys...)
	if c == nil {
		return nil
	}
	value, _ := r.quantity(c, things, false)
	return &value
}

// signed reads a whole number. What a change of unit leaves over is rounded by round.
func (r *row) signed(m measure, round func(float64) float64, keys ...string) *int64 {
	c := r.find(keys...)
	if c == nil {
		return nil
	}
	value, converted := r.quantity(c, m, true)
	if converted {
		value = round(math.Round(value*1e6) / 1e6)
	}
	if value != math.Trunc(value) || math.Abs(value) > messages.MaxCount {
		r.fail(c, "must be a whole number up to %d, not %s", int64(messages.MaxCount), describe(c.value))
	}
	return new(int64(value))
}

func (r *row) count(m measure, round func(float64) float64, keys ...string) *int64 {
	n := r.signed(m, round, keys...)
	if n != nil && *n < 0 {
		r.fail(r.find(keys...), "must not be negative, as %d is", *n)
	}
	return n
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}
