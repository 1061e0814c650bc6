package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/internal/attribute"
	"github.com/novasched/novasched/state"
)

// What the budget is charged, in its steps.
const (
	termSteps    = 4  // looking at one argument
	elementSteps = 12 // comparing two elements of lists
	textBytes    = 64 // comparing so many bytes of two texts takes one step
	writtenSteps = 8  // each byte of a map that is written out to be compared
)

// Holds judges a node. Its answer means nothing once the budget is exhausted.
func (q *Query) Holds(h *state.HostState) bool {
	q.evaluations++
	result := q.value(&q.root, h)
	if result.Kind == attribute.List {
		return slices.Contains(result.Elements(), any(true))
	}
	return result.Truth()
}

// Explain gives the node's values for the first attributes that the query names.
func (q *Query) Explain(h *state.HostState) string {
	const mostNamed = 6
	if len(q.variables) == 0 {
		return "the query is false for every node"
	}
	q.evaluations++
	facts := make([]string, min(len(q.variables), mostNamed))
	for i := range facts {
		a := q.variables[i]
		switch v := q.valueOf(a, h); {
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

func (q *Query) valueOf(v *variable, h *state.HostState) attribute.Value {
	if v.read != nil && v.readAt != q.evaluations {
		v.value, v.readAt = v.read(h), q.evaluations
		q.budget.Spend(attribute.Steps(v.path, h))
	}
	return v.value
}

// value is Missing for an argument that is to be dropped, and for all once the budget is exhausted.
func (q *Query) value(t *term, h *state.HostState) attribute.Value {
	if !q.budget.Spend(termSteps) {
		return attribute.Value{}
	}
	switch t.operator {
	case 0:
		if t.variable != nil {
			return q.valueOf(t.variable, h)
		}
		return t.constant
	case and:
		return attribute.OfBool(!q.anyIs(false, t, h))
	case or:
		return attribute.OfBool(q.anyIs(true, t, h))
	case not:
		return q.negate(t, h)
	default:
		return attribute.OfBool(q.compare(t, h))
	}
}

func (q *Query) anyIs(truth bool, t *term, h *state.HostState) bool {
	for i := range t.arguments {
		if v := q.value(&t.arguments[i], h); v.Kind != attribute.Missing && v.Truth() == truth {
			return true
		}
	}
	return false
}

func (q *Query) negate(t *term, h *state.HostState) attribute.Value {
	q.budget.Spend(4 * termSteps) // for making the list
	negated := make([]any, 0, len(t.arguments))
	for i := range t.arguments {
		if v := q.value(&t.arguments[i], h); v.Kind != attribute.Missing {
			negated = append(negated, !v.Truth())
		}
	}
	return attribute.Of(negated)
}

func (q *Query) compare(t *term, h *state.HostState) bool {
	var first attribute.Value
	compared := false
	for i := range t.arguments {
		switch v := q.value(&t.arguments[i], h); {
		case v.Kind == attribute.Missing:
		case first.Kind == attribute.Missing:
			first = v
		case t.operator == in:
			if equal.holds(q.relate(first, v)) {
				return true
			}
		case !t.operator.holds(q.relate(first, v)):
			return false
		default:
			compared = true
		}
	}
	return compared || first.Kind == attribute.Text && t.among[first.String()]
}

// holds says whether two values that stand to each other in this way satisfy the operator.
func (o operator) holds(order int, related bool) bool {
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
func (q *Query) relate(a, b attribute.Value) (order int, related bool) {
	switch {
	case a.IsNumber() && b.IsNumber():
		return cmp.Compare(a.Number, b.Number), true
	case a.Kind != b.Kind:
		return 0, false
	case a.Kind == attribute.Text:
		x, y := a.String(), b.String()
		q.budget.Spend(int64(min(len(x), len(y)) / textBytes))
		return strings.Compare(x, y), true
	case a.Kind == attribute.List:
		return q.relateLists(a.Elements(), b.Elements())
	default:
		x, y := a.String(), b.String()
		q.budget.Spend(int64(len(x)+len(y)) * writtenSteps)
		return 0, x == y
	}
}

func (q *Query) relateLists(x, y []any) (order int, related bool) {
	if len(x) == len(y) && len(x) > 0 && &x[0] == &y[0] {
		return 0, true // one attribute, named twice
	}
	for i := range min(len(x), len(y)) {
		q.budget.Spend(elementSteps)
		order, related = q.relate(attribute.Of(x[i]), attribute.Of(y[i]))
		if order != 0 || !related {
			return order, related
		}
	}
	return cmp.Compare(len(x), len(y)), true
}
