package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/internal/attribute"
	"github.com/novasched/novasched/state"
)

// Holds judges a node.
func (q *Query) Holds(h *state.HostState) bool {
	result := q.root.value(h)
	if result.Kind == attribute.List {
		return slices.Contains(result.Elements(), any(true))
	}
	return result.Truth()
}

// Explain gives the node's values for the first attributes that the query names.
func (q *Query) Explain(h *state.HostState) string {
	if len(q.named) == 0 {
		return "the query is false for every node"
	}
	facts := make([]string, len(q.named))
	for i, a := range q.named {
		switch v := (&term{read: a.read}).value(h); {
		case a.read == nil:
			facts[i] = fmt.Sprintf("%.64q is no attribute", a.name)
		case v.Kind == attribute.Missing:
			facts[i] = fmt.Sprintf("%.64s is missing", a.name)
		case v.IsNumber():
			facts[i] = fmt.Sprintf("%.64s is %.64s", a.name, v)
		default:
			facts[i] = fmt.Sprintf("%.64s is %.64q", a.name, v)
		}
	}
	return "the query is false: " + strings.Join(facts, ", ")
}

// value is Missing for an argument that is to be dropped.
func (t *term) value(h *state.HostState) attribute.Value {
	switch t.operator {
	case 0:
		if t.read != nil {
			return t.read(h)
		}
		return t.constant
	case and:
		return attribute.OfBool(!t.anyIs(false, h))
	case or:
		return attribute.OfBool(t.anyIs(true, h))
	case not:
		return t.negate(h)
	default:
		return attribute.OfBool(t.compare(h))
	}
}

func (t *term) anyIs(truth bool, h *state.HostState) bool {
	for i := range t.arguments {
		if v := t.arguments[i].value(h); v.Kind != attribute.Missing && v.Truth() == truth {
			return true
		}
	}
	return false
}

func (t *term) negate(h *state.HostState) attribute.Value {
	negated := make([]any, 0, len(t.arguments))
	for i := range t.arguments {
		if v := t.arguments[i].value(h); v.Kind != attribute.Missing {
			negated = append(negated, !v.Truth())
		}
	}
	return attribute.Of(negated)
}

func (t *term) compare(h *state.HostState) bool {
	var first attribute.Value
	compared := false
	for i := range t.arguments {
		switch v := t.arguments[i].value(h); {
		case v.Kind == attribute.Missing:
		case first.Kind == attribute.Missing:
			first = v
		case t.operator == in:
			if equal.holds(first, v) {
				return true
			}
		case !t.operator.holds(first, v):
			return false
		default:
			compared = true
		}
	}
	return compared || first.Kind == attribute.Text && t.among[first.String()]
}

func (o operator) holds(a, b attribute.Value) bool {
	order, related := relate(a, b)
	switch {
	case !related:
		return false
	case order < 0:
		return o == less || o == atMost
	case order > 0:
		return o == greater || o == atLeast
	default:
		return o == equal || o == atMost || o == atLeast
	}
}

// relate orders two values. A number and a text have no order, nor have two maps that differ.
func relate(a, b attribute.Value) (order int, related bool) {
	switch {
	case a.IsNumber() && b.IsNumber():
		return cmp.Compare(a.Number, b.Number), true
	case a.Kind != b.Kind:
		return 0, false
	case a.Kind == attribute.Text:
		return strings.Compare(a.String(), b.String()), true
	case a.Kind == attribute.List:
		x, y := a.Elements(), b.Elements()
		for i := range min(len(x), len(y)) {
			if order, related = relate(attribute.Of(x[i]), attribute.Of(y[i])); order != 0 || !related {
				return order, related
			}
		}
		return cmp.Compare(len(x), len(y)), true
	default:
		return 0, a.String() == b.String()
	}
}
