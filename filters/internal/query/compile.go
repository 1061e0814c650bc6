// Package query compiles and evaluates the queries of JsonFilter.
package query

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/internal/attribute"
	"github.com/novasched/novasched/filters/plugin"
)

const (
	maxDepth = 32
	// maxTerms bounds the work for one node. The texts that "in" looks among are a set, and do not count.
	maxTerms = 4096
)

type operator uint8

// The zero operator marks an attribute or a constant.
const (
	equal operator = iota + 1
	less
	greater
	atMost
	atLeast
	in
	not
	or
	and
)

// operatorNames is in the order of the constants.
var operatorNames = []string{"=", "<", ">", "<=", ">=", "in", "not", "or", "and"}

type term struct {
	operator  operator
	arguments []term
	// among holds the constant texts of an "in" that follow its first one.
	among    map[string]bool
	variable *variable
	constant attribute.Value
}

// Query is a compiled query. It is not safe for concurrent use.
type Query struct {
	// Stability is that of its least stable attribute.
	Stability attribute.Stability

	root       term
	attributes attribute.Table
	terms      int
	// variables holds the attributes that the query names, in their order and by name.
	variables []*variable
	byName    map[string]*variable

	budget *plugin.Budget
	// evaluations counts the nodes that were judged, so that a variable knows whose value it holds.
	evaluations int
}

// variable is an attribute, which is read once for a node however often the query names it.
type variable struct {
	name string
	path []string
	// read is nil if the name is no attribute.
	read   attribute.Reader
	value  attribute.Value
	readAt int
}

// Compile reads the JSON text of a query. An error says what it must be.
// The query charges its work to the budget, which may be nil.
func Compile(text string, attributes attribute.Table, budget *plugin.Budget) (*Query, error) {
	var decoded any
	if err := json.Unmarshal([]byte(text), &decoded); err != nil {
		return nil, fmt.Errorf("must be valid JSON, nested at most %d deep: %.100s", maxDepth, err.Error())
	}
	list, isList := decoded.([]any)
	if !isList {
		return nil, fmt.Errorf("must be a list such as [\">=\", \"$free_ram_mb\", 1024], not %.64q", text)
	}
	q := &Query{Stability: attribute.OfKind, attributes: attributes, byName: map[string]*variable{}, budget: budget}
	var err error
	q.root, err = q.compileList(list, 1)
	if err != nil {
		return nil, err
	}
	if q.terms > maxTerms {
		return nil, fmt.Errorf("must have at most %d arguments in all, not %d", maxTerms, q.terms)
	}
	return q, nil
}

func (q *Query) compileList(list []any, depth int) (term, error) {
	if depth > maxDepth {
		return term{}, fmt.Errorf("must be nested at most %d deep", maxDepth)
	}
	if len(list) == 0 {
		return term{constant: attribute.OfBool(true)}, nil
	}
	name, _ := list[0].(string)
	t := term{operator: operator(slices.Index(operatorNames, name) + 1)}
	if t.operator == 0 {
		return t, fmt.Errorf("must begin each list with one of %s, not %.64q", strings.Join(operatorNames, " "), attribute.Of(list[0]))
	}
	for _, given := range list[1:] {
		argument, err := q.compileArgument(given, depth)
		if err != nil {
			return t, err
		}
		if t.add(argument) {
			q.terms++
		}
	}
	return t, nil
}

// add says whether the argument will cost time for each node.
func (t *term) add(argument term) bool {
	isText := argument.constant.Kind == attribute.Text
	if t.operator == in && isText && t.among != nil {
		t.among[argument.constant.String()] = true
		return false
	}
	if t.operator == in && isText {
		// It stays in the list: if all before it are dropped, it is what "in" looks for.
		t.among = map[string]bool{}
	}
	t.arguments = append(t.arguments, argument)
	return true
}

func (q *Query) compileArgument(given any, depth int) (term, error) {
	switch v := given.(type) {
	case []any:
		return q.compileList(v, depth+1)
	case map[string]any:
		return term{}, errors.New("must have only texts, numbers, booleans and lists as arguments, not a map")
	case string:
		if path, found := strings.CutPrefix(v, "$"); found {
			return q.compileAttribute(v, path), nil
		}
		if v == "" {
			return term{}, nil
		}
	}
	return term{constant: attribute.Of(given)}, nil
}

func (q *Query) compileAttribute(name, path string) term {
	if q.byName[name] == nil {
		v := &variable{name: name, path: strings.Split(path, ".")}
		var stability attribute.Stability
		v.read, stability = q.attributes.Find(v.path)
		q.Stability = min(q.Stability, stability)
		q.variables = append(q.variables, v)
		q.byName[name] = v
	}
	return term{variable: q.byName[name]}
}
