package expression

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

// evaluation is a program as prepared for one request. It is also the cel.Activation
// that supplies the variables, and so is not safe for concurrent use.
type evaluation struct {
	*program
	spec *plugin.RequestSpec
	// parts holds the results of the program's requestParts. An error is a result too: it counts only on a host that needs the part.
	parts []ref.Val
	node  node
	// attributes keeps what a loop has read, so that no turn works a value out again.
	attributes map[string]ref.Val
}

// prepare takes a nil spec for a program that has no requestParts.
func (p *program) prepare(spec *plugin.RequestSpec, settings node) *evaluation {
	e := &evaluation{program: p, spec: spec, node: settings, parts: make([]ref.Val, len(p.requestParts))}
	if p.loops {
		e.attributes = map[string]ref.Val{}
	}
	for i, part := range p.requestParts {
		e.parts[i] = e.run(part)
	}
	return e
}

// ResolveName implements cel.Activation.
func (e *evaluation) ResolveName(name string) (any, bool) {
	if value, found := e.attributes[name]; found {
		return value, true
	}
	if a, found := hostAttributes[name]; found {
		return e.keep(name, a.get(&e.node)), true
	}
	if number, found := strings.CutPrefix(name, partPrefix); found {
		i, _ := strconv.Atoi(number)
		return e.parts[i], true
	}
	if a, found := requestAttributes[name]; found {
		return e.keep(name, a.get(e.spec)), true
	}
	return nil, false
}

func (e *evaluation) keep(name string, value ref.Val) ref.Val {
	if e.loops {
		e.attributes[name] = value
	}
	return value
}

// turnTo makes the variables under host those of this node.
func (e *evaluation) turnTo(h *state.HostState) {
	e.node.HostState = h
	clear(e.attributes)
}

// Parent implements cel.Activation.
func (*evaluation) Parent() cel.Activation { return nil }

func (e *evaluation) run(p cel.Program) ref.Val {
	value, details, err := p.Eval(e)
	// Only an expression with a loop counts its cost. One that reads no request has no budget to charge.
	if cost := details.ActualCost(); cost != nil && *cost > freeCost && e.spec != nil {
		e.spec.Budget.Spend(stepsPerCost * int64(min(*cost-freeCost, math.MaxInt32)))
	}
	if err != nil {
		return types.WrapErr(err)
	}
	return value
}

func (e *evaluation) on(h *state.HostState) ref.Val {
	e.turnTo(h)
	return e.run(e.perHost)
}

// key is equal for two requests only if the program gives them the same result on every node. It is never empty.
func (e *evaluation) key() string {
	key := append(make([]byte, 0, 64), '=')
	for _, part := range e.parts {
		if b, isBool := part.(types.Bool); isBool { // the commonest part is spared the formatting
			key = strconv.AppendBool(append(key, 0), bool(b))
			continue
		}
		text := types.Format(part)
		key = append(binary.AppendUvarint(key, uint64(len(text))), text...)
	}
	return string(key)
}

// steps is what each node takes of the request's budget for the size of the request's key, which
// any operator may have to search or compare. The turns of loops are charged by run, as they happen.
func (e *evaluation) steps(key string) int64 {
	if e.loops {
		return 8 * int64(len(key))
	}
	return int64(len(key)) / 4
}

// verdict is a filter's result on a node.
func (e *evaluation) verdict(h *state.HostState) (bool, error) {
	switch result := e.on(h).(type) {
	case types.Bool:
		return bool(result), nil
	case *types.Err:
		return false, result
	default:
		return false, fmt.Errorf("%s is no bool", show(result))
	}
}

// weight is a weigher's result on a node. It is 0 with an error.
func (e *evaluation) weight(h *state.HostState) (float64, error) {
	result := e.on(h)
	switch n := result.(type) {
	case types.Int:
		return float64(n), nil
	case types.Uint:
		return float64(n), nil
	case types.Double:
		if !math.IsNaN(float64(n)) && !math.IsInf(float64(n), 0) {
			return float64(n), nil
		}
	case *types.Err:
		return 0, n
	}
	return 0, fmt.Errorf("%s is no finite number", show(result))
}

// explain adds to a reason the values that the expression reads of a node and of the request.
func (e *evaluation) explain(h *state.HostState, reason string) string {
	const most = 8
	e.turnTo(h)
	var values []string
	for _, p := range e.probes[:min(most, len(e.probes))] {
		if value := e.run(p.value); types.IsError(value) || value == ref.Val(types.OptionalNone) {
			values = append(values, p.label+" is missing")
		} else {
			values = append(values, p.label+" = "+show(value))
		}
	}
	if len(e.probes) > most {
		values = append(values, fmt.Sprintf("and %d more", len(e.probes)-most))
	}
	if values == nil {
		return reason
	}
	return reason + " (" + strings.Join(values, ", ") + ")"
}

// show spells a value as CEL does. It cuts a long one, since a reason must stay short whatever it is about.
func show(value ref.Val) string {
	if optional, is := value.(*types.Optional); is && optional.HasValue() {
		value = optional.GetValue()
	}
	text := types.Format(value)
	if short := fmt.Sprintf("%.100s", text); short != text {
		return short + "..."
	}
	return text
}
