package expression

import (
	"slices"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/novasched/novasched/filters"
)

// program is a compiled expression, split in two. The parts that read the request and no host are
// evaluated once for a request, and the rest reads only their results and the host. Two requests
// with equal results therefore get equal answers on every node, whatever else they hold. That is
// what the index needs to know: for "VGPU" in request.resources there are two kinds of request.
type program struct {
	// requestParts[i] gives the value of the variable partName(i) in perHost.
	requestParts []cel.Program
	perHost      cel.Program
	// reads is the weakest promise among the host's attributes that the expression names.
	reads filters.Reads
	// failureReads is the same promise for whether it fails as a weigher, which may depend on less.
	failureReads filters.Reads
	loops        bool
	// hints are the scheduler hints that it asks for by name.
	hints []string
	// probes give the values that a reason shows.
	probes []probe
}

// probe is a place where an expression reads the host or the request.
type probe struct {
	label string
	value cel.Program
}

const partPrefix = "part#"

func partName(i int) string { return partPrefix + strconv.Itoa(i) }

// compiler turns a checked tree into a program. It keeps the first error.
type compiler struct {
	*program
	env  *cel.Env
	tree *ast.AST
	err  error
}

// compile changes the tree.
func compile(env *cel.Env, tree *ast.AST) (*program, error) {
	c := compiler{program: &program{reads: filters.ReadsKind}, env: env, tree: tree}
	root := ast.NavigateAST(tree)
	c.loops = len(ast.MatchDescendants(root, ast.KindMatcher(ast.ComprehensionKind))) > 0
	for _, e := range ast.MatchDescendants(root, ast.AllMatcher()) {
		if a, found := hostAttributes[dottedName(e)]; found {
			c.reads = min(c.reads, a.reads)
		}
		if container, key := lookup(e); key != "" && dottedName(container) == requestHints && !slices.Contains(c.hints, key) {
			c.hints = append(c.hints, key)
		}
	}
	c.failureReads = max(c.reads, failureReads(root))
	c.findProbes(root)
	c.split(root)
	c.perHost = c.plan(tree.Expr())
	return c.program, c.err
}

// plan makes a program of one branch of the tree.
func (c *compiler) plan(branch ast.Expr) cel.Program {
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	if c.loops {
		options = append(options, cel.CostTracking(searchCosts{}), cel.CostLimit(maxActualCost))
	}
	copied := ast.NewAST(ast.NewExprFactory().CopyExpr(branch), c.tree.SourceInfo())
	planned, err := c.env.PlanProgram(ast.NewCheckedAST(copied, c.tree.TypeMap(), c.tree.ReferenceMap()), options...)
	if c.err == nil {
		c.err = err
	}
	return planned
}

// split replaces each largest branch that reads only the request by a variable.
func (c *compiler) split(e ast.NavigableExpr) {
	if u := usesOf(e); !u.request || u.host || len(u.locals) > 0 {
		for _, child := range e.Children() {
			c.split(child)
		}
		return
	}
	name := partName(len(c.requestParts))
	c.requestParts = append(c.requestParts, c.plan(e))
	e.SetKindCase(ast.NewExprFactory().NewIdent(e.ID(), name))
	c.tree.SetReference(e.ID(), ast.NewIdentReference(name, nil))
}

// uses says which variables a branch reads.
type uses struct {
	host, request bool
	// locals are the variables of the loops around the branch.
	locals []string
}

func usesOf(e ast.NavigableExpr) (u uses) {
	if e.Kind() == ast.IdentKind {
		name := dottedName(e)
		if !isAttribute(name) {
			return uses{locals: []string{name}}
		}
		return uses{host: hostAttributes[name].typ != nil, request: requestAttributes[name].typ != nil}
	}
	loop := e.AsComprehension()
	for _, child := range e.Children() {
		inner := usesOf(child)
		if e.Kind() == ast.ComprehensionKind && child.ID() != loop.IterRange().ID() {
			inner.locals = slices.DeleteFunc(inner.locals, func(name string) bool { return name == loop.IterVar() || name == loop.AccuVar() })
		}
		u = uses{host: u.host || inner.host, request: u.request || inner.request, locals: append(u.locals, inner.locals...)}
	}
	return u
}

// findProbes notes each attribute with the keys that follow it, so that a reason
// shows host.metrics["load"] or "SSD" in host.traits, and not a whole map or list.
func (c *compiler) findProbes(e ast.NavigableExpr) {
	if !isReading(e) || len(usesOf(e).locals) > 0 {
		for _, child := range e.Children() {
			c.findProbes(child)
		}
		return
	}
	label, err := cel.ExprToString(e, c.tree.SourceInfo())
	if err == nil && !slices.ContainsFunc(c.probes, func(p probe) bool { return p.label == label }) {
		c.probes = append(c.probes, probe{label, c.plan(e)})
	}
}

func isReading(e ast.Expr) bool {
	if e.Kind() == ast.IdentKind {
		return isAttribute(dottedName(e))
	}
	// Of a search for a value that is not written, both sides are worth showing.
	container, key := lookup(e)
	return container != nil && (key != "" || e.AsCall().FunctionName() != operators.In) && isReading(container)
}
