package recording

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

func TestEveryFieldOfAClaimIsRecorded(t *testing.T) {
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case reflect.Map:
			v.Set(reflect.MakeMap(v.Type()))
			v.SetMapIndex(reflect.ValueOf("key"), reflect.Zero(v.Type().Elem()))
		case reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		case reflect.Bool:
			v.SetBool(true)
		default:
			v.Set(reflect.ValueOf('7').Convert(v.Type()))
		}
	}
	var want *state.Decision
	fill(reflect.ValueOf(&want).Elem())
	want.Request = nil
	text, err := messages.JSON.Marshal(newDecisionData(want))
	if err != nil {
		t.Fatal(err)
	}
	var read decisionData
	if err := new(Reader).decode(line{data: text}, &read); err != nil {
		t.Fatal(err)
	}
	if got := read.decision(); !reflect.DeepEqual(got, want) {
		t.Errorf("the decision %+v came back from %s as %+v", want, text, got)
	}
	for _, spelling := range []string{`"needs":[{"kind":55,`, `"from":"0000000000000037"`} {
		if !strings.Contains(string(text), spelling) {
			t.Errorf("%s lacks the recorded spelling %s", text, spelling)
		}
	}
}

func TestAnOperationWithoutARowIsAnError(t *testing.T) {
	type unknown struct{}
	w := newWriter(io.Discard, messages.DefaultPrefix)
	w.start(state.New(), time.Unix(0, 0))
	w.batch(&state.Record{Batch: state.Batch{Ops: []state.Op{new(unknown)}}}, make([]state.Outcome, 1))
	if w.flush() == nil {
		t.Error("a recording left out an operation in silence")
	}
	scenario := NewScenario(io.Discard, messages.DefaultPrefix, time.Unix(0, 0))
	scenario.Add(new(state.DeadNode))
	if scenario.Flush() == nil {
		t.Error("a scenario took an operation that only workers make")
	}
}

func TestEveryChangeComesBackFromARecording(t *testing.T) {
	for _, method := range messages.Methods() {
		change, isChange := method.NewPayload()
		if !isChange {
			continue
		}
		var text bytes.Buffer
		w := newWriter(&text, messages.DefaultPrefix)
		w.start(state.New(), time.Unix(0, 0))
		want := &state.Once{ID: "c", Op: change}
		w.batch(&state.Record{Seq: 1, Time: time.Unix(0, 0), Batch: state.Batch{Ops: []state.Op{want}}}, make([]state.Outcome, 1))
		if err := w.flush(); err != nil {
			t.Fatal(err)
		}
		f, err := spool("the recording", copyFrom(&text))
		if err != nil {
			t.Fatal(err)
		}
		r, err := newReader(f, nil)
		if err != nil {
			t.Fatal(err)
		}
		steps, err := r.Next()
		if err := errors.Join(err, r.Close()); err != nil || len(steps) != 2 || !reflect.DeepEqual(steps[1].Op, want) {
			t.Errorf("%s came back as %+v, %v", method, steps, err)
		}
	}
}
