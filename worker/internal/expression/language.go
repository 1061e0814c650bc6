package expression

import (
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/parser"
)

// language is CEL with optional values and the math and string libraries. Each attribute is a
// variable of its own, with dots in its name, and host and request alone are nothing. A checked
// expression therefore names all that it reads, and cannot reach an attribute in another way.
var language = sync.OnceValues(func() (*cel.Env, error) {
	anyType := cel.TypeParamType("T")
	options := []cel.EnvOption{
		cel.OptionalTypes(), ext.Math(), ext.Strings(),
		cel.CrossTypeNumericComparisons(true), cel.EnableMacroCallTracking(), cel.ASTValidators(cel.ValidateRegexLiterals()),
		cel.Macros(cel.GlobalMacro(operators.Has, 1, expandHas), cel.GlobalMacro(operators.Divide, 2, expandDivision)),
		cel.Function(divisor, cel.Overload("divisor", []*cel.Type{anyType}, anyType, cel.UnaryBinding(refuseZero))),
	}
	for name, a := range hostAttributes {
		options = append(options, cel.Variable(name, a.typ))
	}
	for name, a := range requestAttributes {
		options = append(options, cel.Variable(name, a.typ))
	}
	return cel.NewEnv(options...)
})

// dottedName spells a chain of selections from a variable, such as request.flavor.name. It is "" for any other node.
func dottedName(e ast.Expr) string {
	switch e.Kind() {
	case ast.IdentKind:
		return strings.TrimPrefix(e.AsIdent(), ".")
	case ast.SelectKind:
		if operand := dottedName(e.AsSelect().Operand()); operand != "" {
			return operand + "." + e.AsSelect().FieldName()
		}
	}
	return ""
}

func isAttribute(name string) bool {
	return hostAttributes[name].typ != nil || requestAttributes[name].typ != nil
}

// expandHas lets has() ask for a field of the request, as well as for a key of a map.
func expandHas(helper cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
	name := dottedName(args[0])
	switch {
	case isAttribute(presenceOf(name)):
		return helper.NewIdent(presenceOf(name)), nil
	case isAttribute(name):
		return nil, helper.NewError(args[0].ID(), name+" is always there; compare it with its empty value instead of asking has()")
	}
	return parser.MakeHas(helper, target, args)
}

// divisor is the function that expandDivision puts around each divisor. No expression can spell it.
const divisor = "@divisor"

// expandDivision makes a division by 0.0 an error, as one by 0 is. In plain CEL it is
// infinite or not a number, and a comparison with that would pass or fail in silence.
func expandDivision(helper cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
	return helper.NewCall(operators.Divide, args[0], helper.NewCall(divisor, args[1])), nil
}

func refuseZero(value ref.Val) ref.Val {
	if value == types.Double(0) {
		return types.NewErr("division by zero")
	}
	return value
}

// Costs are in CEL's units: about one for each attribute, operator and turn of a loop.
const (
	// maxCost bounds the estimate for one host, which assumes the sizes of typicalSizes.
	maxCost = 10_000
	// maxActualCost stops a loop over far more than that. Counting is slow, so only expressions with a loop count.
	maxActualCost = 50_000
	// freeCost is the part of one evaluation that no request is charged for. It covers a pass
	// over the traits of a large node, so that such an expression works on a fleet of any size.
	freeCost = 1000
	// stepsPerCost converts a unit into the steps of a request's budget.
	stepsPerCost = 32
)

// typicalSizes estimates the cost on a large node and a large request.
type typicalSizes struct{}

func (typicalSizes) EstimateSize(element cost.AstNode) *cost.SizeEstimate {
	switch path := element.Path(); {
	case element.Type().Kind() == types.StringKind:
		return &cost.SizeEstimate{Max: 64}
	case slices.Equal(path, []string{"host.traits"}):
		return &cost.SizeEstimate{Max: 200}
	default:
		return &cost.SizeEstimate{Max: 20}
	}
}

func (typicalSizes) EstimateCallCost(string, string, *cost.AstNode, []cost.AstNode) *cost.CallEstimate {
	return nil
}

// searchCosts corrects what CEL counts for "in", which is either a whole unit for each element of
// a list or, if the list's type is not known beforehand, one unit for all of them.
type searchCosts struct{}

// CallCost implements cost.ActualCostEstimator. It returns nil to leave a call's cost to CEL.
func (searchCosts) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	// So many comparisons take about as long as one operator does.
	const elementsPerUnit = 16
	if function != operators.In {
		return nil
	}
	switch list := args[1].(type) {
	case traitList:
		return new(uint64(1))
	case traits.Lister:
		return new(1 + uint64(list.Size().(types.Int))/elementsPerUnit)
	}
	return nil
}
