package extraspec

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/internal/attribute"
)

func TestMatches(t *testing.T) {
	list := []any{"aes", "avx2"}
	for _, c := range []struct {
		spec         string
		match, other any
	}{
		{"a b", "a b", "a"},
		{" a", " a", "a"},
		{"", "", nil},
		{">=4", ">=4", "5"},
		{"4", json.Number("4"), json.Number("4.0")},
		{"4.0", 4.0, json.Number("4")},
		{"1e-05", 0.00001, 0.0001},
		{"False", false, "false"},
		{"['aes', 'avx2']", list, "aes"},
		{"{'a': None, 'b': [1.5]}", map[string]any{"b": []any{1.5}, "a": nil}, list},
		{"= 4", "5", "3"},
		{"== 4 ignored", " 4.0 ", "5"},
		{"== 1", "1", true},
		{"== 16", "1.6e1", "0x10p0"},
		{"!= 4", "5", "4"},
		{"!= 4", "3", "four"},
		{"!= 4", 3.0, "nan"},
		{" >=  4", "4", "3.9"},
		{"<= 4", "4", "10"},
		{"s== a", "a", "A"},
		{"s!= a", "b", "a"},
		{"s!= a", "", nil},
		{"s< 4", "10", "4"},
		{"s<= 4", "4", "5"},
		{"s> 10", "4", "10"},
		{"s>= b", "b", "a"},
		{"<in> avx ignored", list, []any{"aes"}},
		{"<in> vx", "avx2", "av"},
		{"<all-in> avx aes", list, "avx"},
		{"<or> b <or> a", "a", "<or>"},
		{"<or> a <or>", "a", ""},
	} {
		p := Parse(c.spec)
		if !p.Matches(attribute.Of(c.match)) || p.Matches(attribute.Of(c.other)) {
			t.Errorf("%q must match %#v, but not %#v", c.spec, c.match, c.other)
		}
	}
}

func TestAnOperatorWithoutAUsableOperandMatchesNothing(t *testing.T) {
	for _, spec := range []string{"<or>", "<in>", "<all-in>", "s!=", "=", "!= four"} {
		for _, value := range []string{"", "4", spec} {
			if p := Parse(spec); p.Matches(attribute.OfText(value)) {
				t.Errorf("%q matches %q", spec, value)
			}
		}
	}
}

func FuzzMatches(f *testing.F) {
	f.Add("a <or> b", "b")
	f.Add("1e999", "-inf")
	f.Add("\u00a0", "")
	f.Fuzz(func(t *testing.T, operand, value string) {
		matches := func(operator string) bool {
			p := Parse(operator + " " + operand)
			return p.Matches(attribute.OfText(value))
		}
		hasOperand := len(strings.Fields(operand)) > 0
		switch {
		case matches("==") != (matches("<=") && matches(">=")), matches("==") && matches("!="):
			t.Error("the numeric operators disagree")
		case hasOperand && (matches("s==") == matches("s!=") || matches("s<") == matches("s>=")):
			t.Error("the text operators disagree")
		case matches("s==") && (!matches("<or>") || !matches("<in>")), matches("<all-in>") && !matches("<in>"):
			t.Error("the list operators disagree")
		}
	})
}
