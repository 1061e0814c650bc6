// Package extraspec matches values against extra specs such as ">= 4" and "<or> a <or> b".
package extraspec

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/filters/internal/attribute"
)

type test uint8

const (
	never test = iota
	asNumber
	asText
	contains
	oneOf
)

// order is a set of the ways in which a value may stand to an operand.
type order uint8

const (
	less order = 1 << iota
	equal
	greater
)

func (o order) allows(comparison int) bool { return o&(1<<(comparison+1)) != 0 }

var operators = map[string]struct {
	test  test
	order order
}{
	"=": {asNumber, equal | greater}, "==": {asNumber, equal}, "!=": {asNumber, less | greater},
	">=": {asNumber, equal | greater}, "<=": {asNumber, less | equal},
	"s==": {asText, equal}, "s!=": {asText, less | greater},
	"s<": {asText, less}, "s<=": {asText, less | equal}, "s>": {asText, greater}, "s>=": {asText, equal | greater},
	"<in>": {test: contains}, "<all-in>": {test: contains}, "<or>": {test: oneOf},
}

// Pattern is the value of an extra spec, ready to be matched.
type Pattern struct {
	test   test
	order  order
	text   string
	number float64
	words  []string // sorted and distinct
}

// Parse reads any text. An operator without a usable operand matches nothing.
func Parse(spec string) Pattern {
	var name string
	for name = range strings.FieldsSeq(spec) {
		break
	}
	op, found := operators[name]
	if !found {
		return Pattern{test: asText, order: equal, text: spec}
	}
	words := strings.Fields(spec)[1:]
	if len(words) == 0 {
		return Pattern{}
	}
	p := Pattern{test: op.test, order: op.order, text: words[0]}
	switch {
	case op.test == asNumber:
		p.number, found = parseNumber(p.text)
		if !found {
			return Pattern{}
		}
	case name == "<in>":
		p.words = words[:1]
	case name == "<all-in>":
		p.words = words
	case name == "<or>":
		p.words = words[:0]
		for i := 0; i < len(words); i += 2 {
			p.words = append(p.words, words[i])
		}
	}
	slices.Sort(p.words)
	p.words = slices.Compact(p.words)
	return p
}

// Steps is about what reading a value and matching it costs, in the steps of plugin.Budget.
func (p *Pattern) Steps() int64 {
	const plain, word = 16, 64 // a word is looked for in a whole list, such as the CPU's features
	if p.test == contains {
		return plain + word*int64(len(p.words))
	}
	return plain
}

// Matches is false for a missing value, and for a numeric operator that meets text.
func (p *Pattern) Matches(v attribute.Value) bool {
	if v.Kind == attribute.Missing {
		return false
	}
	switch p.test {
	case asNumber:
		n, isNumber := v.Number, v.Kind == attribute.Int || v.Kind == attribute.Float
		if v.Kind == attribute.Text {
			n, isNumber = parseNumber(v.String())
		}
		return isNumber && p.order.allows(cmp.Compare(n, p.number))
	case asText:
		return p.order.allows(strings.Compare(v.String(), p.text))
	case contains:
		return !slices.ContainsFunc(p.words, func(word string) bool { return !holds(v, word) })
	case oneOf:
		_, found := slices.BinarySearch(p.words, v.String())
		return found
	default:
		return false
	}
}

func holds(v attribute.Value, word string) bool {
	if v.Kind != attribute.List {
		return strings.Contains(v.String(), word)
	}
	return slices.ContainsFunc(v.Elements(), func(element any) bool { return holds(attribute.Of(element), word) })
}

func parseNumber(text string) (float64, bool) {
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return f, err == nil && !math.IsNaN(f) && !strings.ContainsAny(text, "xX")
}
