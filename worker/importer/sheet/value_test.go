package sheet

import (
	"reflect"
	"testing"
)

func TestNumbers(t *testing.T) {
	for _, c := range []struct {
		text, mark string
		want       float64
	}{
		{"1,024", ".", 1024}, {"1,024", ",", 1.024}, {"2.000", ",", 2000}, {"1.024", "", 1024}, {"0,125", "", 0.125},
		{"1.048.576", "", 1048576}, {"1,048,576.5", "", 1048576.5}, {"1\u00a0024,5", "", 1024.5}, {"1'024", "", 1024},
		{"10,48,576", "", 1048576}, {"2.62144E+05", "", 262144}, {"−3", "", -3},
	} {
		if got, err := parseNumber(c.text, c.mark, true); got != c.want || err != nil {
			t.Errorf("%q with the mark %q: got %v, %v; want %v", c.text, c.mark, got, err, c.want)
		}
	}
}

func TestPythonLiterals(t *testing.T) {
	got, err := parseLiteral(`{u'a': "it's True", 'b': 'say "None"\n\xe9\'', 'c': [True, None, 1.5]}`)
	want := map[string]any{"a": "it's True", "b": "say \"None\"\né'", "c": []any{true, nil, 1.5}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
}
