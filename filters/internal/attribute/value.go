package attribute

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds. A Bool counts as the number 0 or 1.
const (
	Missing Kind = iota
	Bool
	Int
	Float
	Text
	List
	Map
)

// Value is an attribute, or a part of one. Scalars need no allocation.
type Value struct {
	Kind   Kind
	Number float64
	text   string
	tree   any
}

// OfText returns a Text.
func OfText(text string) Value { return Value{Kind: Text, text: text} }

// OfBool returns a Bool.
func OfBool(b bool) Value {
	if b {
		return Value{Kind: Bool, Number: 1}
	}
	return Value{Kind: Bool}
}

func ofInt(n int64) Value     { return Value{Kind: Int, Number: float64(n)} }
func ofFloat(f float64) Value { return Value{Kind: Float, Number: f} }

// Of wraps decoded JSON.
func Of(decoded any) Value {
	switch v := decoded.(type) {
	case bool:
		return OfBool(v)
	case string:
		return OfText(v)
	case float64:
		return ofFloat(v)
	case json.Number:
		f, _ := v.Float64() // infinite when out of range
		if strings.ContainsAny(string(v), ".eE") {
			return ofFloat(f)
		}
		return Value{Kind: Int, Number: f, text: string(v)}
	case []any:
		return Value{Kind: List, tree: decoded}
	case map[string]any:
		return Value{Kind: Map, tree: decoded}
	default:
		return Value{}
	}
}

// IsNumber says whether Number holds the value.
func (v Value) IsNumber() bool { return v.Kind == Bool || v.Kind == Int || v.Kind == Float }

// Elements are the members of a List, for Of.
func (v Value) Elements() []any {
	list, _ := v.tree.([]any)
	return list
}

// Truth is false for what is missing, zero or empty.
func (v Value) Truth() bool {
	fields, _ := v.tree.(map[string]any)
	return v.Number != 0 || v.Kind == Text && v.text != "" || len(v.Elements()) > 0 || len(fields) > 0
}

// at follows keys through maps, and through texts that hold a JSON map.
func (v Value) at(keys []string) Value {
	for _, key := range keys {
		fields, _ := v.tree.(map[string]any)
		if v.Kind == Text {
			fields = decodeMap(v.text)
		}
		v = Of(fields[key])
		if v.Kind == Missing {
			break
		}
	}
	return v
}

func decodeMap(text string) (fields map[string]any) {
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	if dec.Decode(&fields) != nil {
		return nil
	}
	return fields
}

// String writes the value as Python does, since flavors are written against that.
func (v Value) String() string {
	switch v.Kind {
	case Text:
		return v.text
	case Bool:
		if v.Truth() {
			return "True"
		}
		return "False"
	case Int:
		if v.text != "" {
			return v.text
		}
		return strconv.FormatInt(int64(v.Number), 10)
	case Float:
		return formatFloat(v.Number)
	case List, Map:
		return string(v.appendLiteral(nil))
	default:
		return "None"
	}
}

func formatFloat(f float64) string {
	switch size := math.Abs(f); {
	case size != 0 && size < 1e-4, size >= 1e16:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	default:
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
}

func (v Value) appendLiteral(out []byte) []byte {
	switch tree := v.tree.(type) {
	case []any:
		out = append(out, '[')
		for i, element := range tree {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = Of(element).appendLiteral(out)
		}
		return append(out, ']')
	case map[string]any:
		out = append(out, '{')
		for i, key := range slices.Sorted(maps.Keys(tree)) {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = Of(tree[key]).appendLiteral(append(OfText(key).appendLiteral(out), ": "...))
		}
		return append(out, '}')
	}
	if v.Kind == Text {
		return append(append(append(out, '\''), v.text...), '\'')
	}
	return append(out, v.String()...)
}
