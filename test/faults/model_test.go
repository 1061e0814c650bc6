package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"
)

const watchedSlots = 2

// hostModel is one host as a scheduler that does one thing at a time would hold it.
type hostModel struct {
	// reason is "" while the host is enabled.
	reason string
	// claims are the pending instances in order, with a space between them.
	claims string
}

func (m hostModel) instances() []string { return strings.Fields(m.claims) }

func (m hostModel) hasRoom() bool { return m.reason == "" && len(m.instances()) < watchedSlots }

// verb is what a caller did, together with the kind of answer that it got.
type verb string

const (
	setService verb = "set the service"
	placed     verb = "placed"
	released   verb = "released"
	sawRoom    verb = "saw room"
	sawNoRoom  verb = "saw no room"
	sawService verb = "saw the service"
	sawClaims  verb = "saw the claims"
)

// act is a call and its answer. Its text is an instance, a reason or a list of claims.
type act struct {
	verb verb
	text string
}

// step says whether the act could have happened in this state, and gives the state after it.
func (m hostModel) step(a act) (possible bool, next hostModel) {
	instances, next := m.instances(), m
	switch a.verb {
	case setService:
		next.reason = a.text
		return true, next
	case placed:
		next.claims = strings.Join(slices.Sorted(slices.Values(append(instances, a.text))), " ")
		return m.hasRoom(), next
	case released:
		next.claims = strings.Join(slices.DeleteFunc(instances, func(id string) bool { return id == a.text }), " ")
		return true, next
	case sawRoom, sawNoRoom:
		return m.hasRoom() == (a.verb == sawRoom), m
	case sawService:
		return a.text == m.reason, m
	case sawClaims:
		return a.text == m.claims, m
	}
	panic("no such verb: " + a.verb)
}

func modelFrom(first hostModel) porcupine.Model {
	return porcupine.Model{
		Init:              func() any { return first },
		Step:              func(state, input, _ any) (bool, any) { return state.(hostModel).step(input.(act)) },
		DescribeOperation: func(input, _ any) string { return fmt.Sprint(input) },
	}
}

func TestTheModelRefusesEachBrokenHistory(t *testing.T) {
	for name, acts := range map[string][]act{
		"a late try undoes a change":         {{setService, ""}, {setService, "repair"}, {sawService, ""}},
		"a listing misses a claim":           {{placed, "a"}, {sawClaims, ""}},
		"a released claim comes back":        {{placed, "a"}, {released, "a"}, {sawClaims, "a"}},
		"a decision misses a disabling":      {{setService, "repair"}, {placed, "a"}},
		"a dry run misses a claim":           {{placed, "a"}, {placed, "b"}, {sawRoom, ""}},
		"a host is overbooked":               {{placed, "a"}, {placed, "b"}, {placed, "c"}},
		"a refusal misses room that is back": {{placed, "a"}, {placed, "b"}, {released, "a"}, {sawNoRoom, ""}},
	} {
		var history []porcupine.Operation
		for i, a := range acts {
			history = append(history, porcupine.Operation{Input: a, Call: int64(2 * i), Return: int64(2*i + 1)})
		}
		if porcupine.CheckOperations(modelFrom(hostModel{}), history) {
			t.Errorf("%s, and the model allows it", name)
		}
		if !porcupine.CheckOperations(modelFrom(hostModel{}), history[:len(history)-1]) {
			t.Errorf("%s: the model refuses what came before the fault", name)
		}
	}
}
