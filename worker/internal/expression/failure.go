package expression

import (
	"math"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/novasched/novasched/filters"
)

// failureReads says what must change on a node before a weigher can begin or cease to fail there.
//
// Most weighers read usage, and the filter that drops the nodes on which they fail would have to run in
// every decision. But plain arithmetic on doubles fails only where a divisor is 0, and a divisor is
// mostly a total. Then the index can keep that filter's verdicts. Any other expression gets no such promise.
func failureReads(root ast.Expr) filters.Reads {
	// A term lies between 2^-63 and 2^63, or is 0, so no arithmetic on this many can overflow a double.
	const mostTerms = 15
	reads, terms := filters.ReadsKind, 0
	var isArithmetic func(e ast.Expr) bool
	isArithmetic = func(e ast.Expr) bool {
		if _, is := term(e); is {
			terms++
			return true
		}
		switch args := e.AsCall().Args(); e.AsCall().FunctionName() {
		case operators.Add, operators.Subtract, operators.Multiply:
			return isArithmetic(args[0]) && isArithmetic(args[1])
		case operators.Divide:
			divisorReads, is := term(args[1].AsCall().Args()[0])
			reads, terms = min(reads, divisorReads), terms+1
			return is && isArithmetic(args[0])
		}
		return false
	}
	if !isArithmetic(root) || terms > mostTerms {
		return filters.ReadsUsage
	}
	return reads
}

// term recognises a written double of moderate size, and double() of a whole-numbered attribute of the host.
func term(e ast.Expr) (filters.Reads, bool) {
	if written, is := e.AsLiteral().(types.Double); is {
		size := math.Abs(float64(written))
		return filters.ReadsKind, size == 0 || size >= 0x1p-63 && size <= 0x1p63
	}
	if call := e.AsCall(); call.FunctionName() == overloads.TypeConvertDouble {
		a, found := hostAttributes[dottedName(call.Args()[0])]
		return a.reads, found && a.typ.Kind() == types.IntKind
	}
	return filters.ReadsUsage, false
}
