package expression

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"github.com/agnivade/levenshtein"
)

const maxTextBytes = 4096

// Mistake is something wrong in an expression's text.
type Mistake struct {
	// Line and Column count from 1, in characters.
	Line, Column int
	Message      string
	// Warning marks what is valid, but probably not meant.
	Warning bool
}

// checker gathers the mistakes of one expression.
type checker struct {
	tree     *ast.AST
	mistakes []Mistake
}

// check parses and type-checks a text. The tree is nil if a mistake is more than a warning.
func check(env *cel.Env, kind Kind, text string) (*ast.AST, []Mistake) {
	if len(text) > maxTextBytes {
		return nil, []Mistake{{Line: 1, Column: 1, Message: fmt.Sprintf("is %d bytes long, and the most is %d", len(text), maxTextBytes)}}
	}
	c := new(checker)
	parsed, issues := env.Parse(text)
	c.take(issues)
	if c.failed() {
		return nil, c.mistakes[:1] // the parser's later complaints follow from its first
	}
	c.tree = parsed.NativeRep()
	c.checkNames(ast.NavigateAST(c.tree))
	if c.failed() {
		return nil, c.mistakes
	}
	checked, issues := env.Check(parsed)
	c.take(issues)
	if c.failed() {
		return nil, c.mistakes
	}
	c.tree = checked.NativeRep()
	c.checkResult(kind)
	c.checkOperations(kind)
	if estimate, err := env.EstimateCost(checked, typicalSizes{}); err != nil || estimate.Max > maxCost {
		c.failAtStart("costs too much: an estimated %d on each host, and the most is %d; avoid a loop inside a loop", estimate.Max, maxCost)
	}
	if c.failed() {
		return nil, c.mistakes
	}
	return c.tree, c.mistakes
}

func (c *checker) failed() bool {
	return slices.ContainsFunc(c.mistakes, func(m Mistake) bool { return !m.Warning })
}

func (c *checker) note(at common.Location, message string, warning bool) {
	c.mistakes = append(c.mistakes, Mistake{Line: max(1, at.Line()), Column: max(0, at.Column()) + 1, Message: message, Warning: warning})
}

func (c *checker) fail(e ast.Expr, format string, args ...any) {
	c.note(c.tree.SourceInfo().GetStartLocation(e.ID()), fmt.Sprintf(format, args...), false)
}

func (c *checker) failAtStart(format string, args ...any) {
	c.note(common.NewLocation(1, 0), fmt.Sprintf(format, args...), false)
}

func (c *checker) take(issues *cel.Issues) {
	if issues.Err() == nil {
		return
	}
	for _, issue := range issues.Errors() {
		message := issue.Message
		if strings.Contains(message, "'(int, double)'") || strings.Contains(message, "'(double, int)'") {
			message += "; whole numbers and fractions do not mix, so write double(x) or 2.0"
		}
		if strings.Contains(message, "'(list(string), string)'") || strings.Contains(message, "'(string, list(string))'") {
			message += `; to look for a text in a list, write "text" in list`
		}
		if strings.Contains(message, "input 'and'") || strings.Contains(message, "input 'or'") {
			message += "; write && for and, || for or, and ! for not"
		}
		if strings.Contains(message, "token recognition error") && strings.ContainsAny(message, "\u00a0“”‘’") {
			message += "; that is a no-break space or a curly quote, so type it again"
		}
		c.note(issue.Location, message, false)
	}
}

// checkNames reports each name under host or request that begins with no attribute.
func (c *checker) checkNames(e ast.NavigableExpr) {
	name := dottedName(e)
	root, _, _ := strings.Cut(name, ".")
	if root != "host" && root != "request" {
		for _, child := range e.Children() {
			c.checkNames(child)
		}
		return
	}
	first := ast.Expr(e)
	for ; first.Kind() == ast.SelectKind; first = first.AsSelect().Operand() {
		if isAttribute(dottedName(first)) {
			return
		}
	}
	known := slices.AppendSeq(slices.Collect(maps.Keys(hostAttributes)), maps.Keys(requestAttributes))
	known = slices.DeleteFunc(known, func(other string) bool { return !strings.HasPrefix(other, root+".") })
	slices.Sort(known)
	if at := slices.IndexFunc(known, func(other string) bool { return strings.HasPrefix(other, name+".") }); at >= 0 {
		c.fail(first, "%s is no value by itself; name one of its attributes, such as %s", name, known[at])
	} else {
		c.fail(first, "%s is no attribute; the nearest is %s", name, nearestAttribute(name, known))
	}
}

// nearestAttribute holds each known name against as many parts of the given one, since the rest
// may be keys. The right name at the wrong depth, as in request.memory_mb, counts as a slip of one letter,
// and a part of a name, as in host.vcpus, as a slip of two.
func nearestAttribute(name string, known []string) string {
	parts := strings.Split(name, ".")
	distance := func(other string) int {
		if strings.HasSuffix(other, "."+strings.Join(parts[1:], ".")) {
			return 1
		}
		depth := min(len(parts), strings.Count(other, ".")+1)
		edits := levenshtein.ComputeDistance(strings.Join(parts[:depth], "."), other)
		if last := parts[len(parts)-1]; len(last) >= 3 && strings.Contains(other[len(parts[0]):], last) && depth == len(parts) {
			return min(edits, 2)
		}
		return edits
	}
	return slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
}

func (c *checker) checkResult(kind Kind) {
	result := c.tree.GetType(c.tree.Expr().ID())
	switch is := result.Kind(); {
	case is == types.DynKind: // each result is checked as it comes
	case kind == Filter && is != types.BoolKind:
		c.failAtStart("a filter must give a bool, and this has the type %s", result)
	case kind == Weigher && is == types.BoolKind:
		c.failAtStart("a weigher must give a number, and this has the type bool; write (...) ? 1 : 0")
	case kind == Weigher && is != types.IntKind && is != types.UintKind && is != types.DoubleKind:
		c.failAtStart("a weigher must give a number, and this has the type %s", result)
	}
}

// checkOperations finds what CEL allows, but would be wrong, slow or unrepeatable here.
func (c *checker) checkOperations(kind Kind) {
	root := ast.NavigateAST(c.tree)
	writesMap := len(ast.MatchDescendants(root, ast.KindMatcher(ast.MapKind))) > 0
	for _, e := range ast.MatchDescendants(root, ast.AllMatcher()) {
		if container, key := lookup(e); key != "" && !slices.Contains(stockFields, key) {
			if outer, _ := lookup(container); outer != nil && dottedName(outer) == hostResources {
				c.fail(e, "a resource has no %s; it has %s", key, strings.Join(stockFields, ", "))
			}
		}
		switch call := e.AsCall(); {
		case call.FunctionName() == overloads.Matches && call.Args()[len(call.Args())-1].Kind() != ast.LiteralKind:
			c.fail(e, "the pattern of matches must be written in the expression")
		case call.FunctionName() == operators.Divide && kind == Weigher && e.Type().Kind() == types.IntKind && !dividesByConstant(call):
			c.note(c.tree.SourceInfo().GetStartLocation(e.ID()), "this division of whole numbers drops the fraction; for a share, write double(a) / double(b)", true)
		case writesMap && e.Kind() == ast.ComprehensionKind && e.Type().Kind() == types.ListKind &&
			c.tree.GetType(e.AsComprehension().IterRange().ID()).Kind() != types.ListKind:
			c.fail(e, "a map that is written in the expression has no order, so a replay could differ; loop over a list")
		}
	}
}

func dividesByConstant(division ast.CallExpr) bool {
	return division.Args()[1].AsCall().Args()[0].Kind() == ast.LiteralKind
}

// lookup recognises the ways to ask a map or a list for a key: m.key, m[key], their optional
// forms, has(m.key) and key in m. It returns the container, or nil, and the key if that is a written text.
func lookup(e ast.Expr) (container ast.Expr, key string) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().Operand(), e.AsSelect().FieldName()
	}
	var index ast.Expr
	switch call := e.AsCall(); call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		container, index = call.Args()[0], call.Args()[1]
	case operators.In:
		container, index = call.Args()[1], call.Args()[0]
	default:
		return nil, ""
	}
	written, _ := index.AsLiteral().(types.String)
	return container, string(written)
}
